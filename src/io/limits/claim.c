#include "retryd/io/claim.h"

#include "retryd/base/account.h"
#include "retryd/io/idle.h"

/* Upstreams or clients that share a hash share a count, which is rare and matters only in a
 * shortage. */
enum { UPSTREAM_HASHES = 4096, CLIENT_HASHES = 1024 };

/* Request slots are in the upper half and descriptors in the lower, so one addition counts both. */
typedef _Atomic int64_t tally;
static tally totals = INT64_MAX, held, by_upstream[UPSTREAM_HASHES], by_client[CLIENT_HASHES];

/* A piece of a response may wait as a stream's body, as frames, as TLS records and as it was read.
 */
enum { FRAME_BUFFER_BYTES = 4 * PIECE_BYTES };
static _Atomic int64_t multiplexed_clients;

static int64_t pack(struct claimable amounts)
{
    return amounts.request_slots << 32 | amounts.descriptors;
}

static struct claimable unpack(int64_t packed)
{
    return (struct claimable){packed >> 32, packed & UINT32_MAX};
}

void claims_set_totals(struct claimable amounts)
{
    totals = pack(amounts);
}

struct claimable claims_totals(void)
{
    return unpack(totals);
}

struct claimable claims_held(void)
{
    return unpack(held);
}

void claim_init(struct claim *claim, const struct host_port *upstream, const struct address *client)
{
    uint64_t hash = slice_table_hash(slice_of(upstream->host), (uint64_t)upstream->port);
    *claim = (struct claim){hash % UPSTREAM_HASHES, address_hash_ip(client) % CLIENT_HASHES};
}

static struct claimable amounts_of(unsigned parts)
{
    return (struct claimable){parts & CLAIM_REQUEST_SLOT, !!(parts & CLAIM_CLIENT_SOCKET) +
                                                              !!(parts & CLAIM_UPSTREAM_SOCKET) +
                                                              !!(parts & CLAIM_SPOOL_FILE)};
}

static void count(const struct claim *claim, int64_t change)
{
    held += change;
    by_upstream[claim->upstream] += change;
    by_client[claim->client] += change;
}

struct claim_answer claim_add(struct claim *claim, unsigned parts)
{
    if ((claim->parts & parts) == parts)
        return (struct claim_answer){SHARE_GRANTED};
    struct claimable wanted = amounts_of(parts & ~claim->parts);
    struct claimable total = unpack(totals);
    struct claimable used = unpack(held);
    struct claimable upstream = unpack(by_upstream[claim->upstream]);
    struct claimable client = unpack(by_client[claim->client]);
    enum share share = SHARE_GRANTED;
    if (wanted.request_slots)
        share = share_out((struct holdings){total.request_slots, used.request_slots,
                                            upstream.request_slots, client.request_slots},
                          1);
    if (share)
        return (struct claim_answer){share, .lacks_slot = true};
    if (wanted.descriptors)
        share = share_out((struct holdings){total.descriptors, used.descriptors,
                                            upstream.descriptors, client.descriptors},
                          wanted.descriptors);
    if (!share) {
        if (parts & ~claim->parts & CLAIM_FRAME_BUFFERS)
            multiplexed_clients++;
        claim->parts |= (uint8_t)parts;
        count(claim, pack(wanted));
    }
    return (struct claim_answer){share};
}

const char *claim_answer_in_words(struct claim_answer answer)
{
    static const char *const words[][2] = {
        [SHARE_UPSTREAM_HAS_ENOUGH] =
            {"retryd is short of file descriptors, and this upstream holds its share of them",
             "retryd has room for few more requests, and this upstream has its share of them"},
        [SHARE_CLIENT_HAS_ENOUGH] =
            {"retryd is short of file descriptors, and this client holds its share of them",
             "retryd has room for few more requests, and this client has its share of them"},
        [SHARE_NONE_LEFT] = {OUT_OF_DESCRIPTORS, "retryd has no room for more requests"},
    };
    return words[answer.share][answer.lacks_slot];
}

void claim_release(struct claim *claim)
{
    if (claim->parts)
        count(claim, -pack(amounts_of(claim->parts)));
    if (claim->parts & CLAIM_FRAME_BUFFERS)
        multiplexed_clients--;
    claim->parts = 0;
}

int64_t claim_slots_of_upstream(const struct claim *claim)
{
    return unpack(by_upstream[claim->upstream]).request_slots;
}

bool memory_is_full(void)
{
    return memory_used() - claims_held().request_slots * PIECE_BYTES -
               multiplexed_clients * FRAME_BUFFER_BYTES >=
           memory_limit();
}
