#include "tie.h"

#include "retryd/http1/sniff.h"
#include "retryd/io/tls.h"

/* A client of the proxy's port may ask for any number of hosts on one connection. */
enum { MAX_IDLE_TIES = 32, MAX_SPARE_INPUT_BYTES = 16 * 1024 };

static uint64_t destination_of(const struct host_port *dial)
{
    return slice_hash(slice_of(dial->host), (uint64_t)dial->port);
}

/* ---- Ties ---- */

void tie_init(struct tie *tie, const struct tie_protocol *protocol,
              const struct itinerary *itinerary, const struct address *peer)
{
    struct affinity *affinity = itinerary->affinity;
    if (!affinity)
        return;
    *tie = (struct tie){protocol, affinity, destination_of(itinerary->dial), *peer};
    LIST_INSERT_HEAD(&affinity->ties, tie, link);
    affinity->ending = (struct rupture){RUPTURE_NONE};
}

void tie_fini(struct tie *tie)
{
    tie_note_life(tie); /* or the pong would never come */
    if (tie->affinity)
        LIST_REMOVE(tie, link);
}

void tie_note_ending(const struct tie *tie, struct rupture rupture)
{
    struct affinity *affinity = tie->affinity;
    if (!affinity || !affinity->is_exclusive ||
        (affinity->is_multiplexed && !tie->protocol->ping) || LIST_FIRST(&affinity->ties) != tie ||
        LIST_NEXT(tie, link) || affinity->ending.kind)
        return;
    affinity->ending = rupture;
    task_wake(affinity->owner);
}

void tie_note_life(const struct tie *tie)
{
    if (!tie->affinity || tie->affinity->pinged != tie)
        return;
    tie->affinity->pinged = NULL;
    task_wake(tie->affinity->owner);
}

/* ---- For an attempt ---- */

struct affinity *affinity_for(const struct order *order)
{
    struct affinity *affinity = order->caller->affinity;
    affinity->has_logged_in |=
        !order->request->is_grpc && request_authenticates_connection(order->request);
    return (affinity->is_exclusive && !order->is_fallback) ||
                   (affinity->has_logged_in && !order->request->is_grpc)
               ? affinity
               : NULL;
}

bool affinity_find_peer(const struct affinity *affinity, const struct host_port *dial,
                        struct address *peer)
{
    uint64_t destination = destination_of(dial);
    const struct tie *tie = LIST_FIRST(&affinity->ties);
    while (tie && tie->destination != destination)
        tie = LIST_NEXT(tie, link);
    *peer = tie               ? tie->peer
            : affinity->spare ? address_of_peer(affinity->spare->fd)
                              : (struct address){0};
    return address_is_set(peer);
}

static uint64_t identity_of(const struct itinerary *itinerary)
{
    return slice_hash(slice_of(itinerary->client_cert ? itinerary->client_cert : ""),
                      destination_of(itinerary->host_port));
}

void affinity_expect_spare(const struct itinerary *itinerary)
{
    itinerary->order->caller->affinity->spare_identity = identity_of(itinerary);
}

static bool suits(struct stream *spare, const struct itinerary *itinerary)
{
    struct address peer = address_of_peer(spare->fd);
    bool is_secured = stream_is_tls(spare);
    bool will_speak_http2 =
        is_secured ? stream_speaks_http2(spare) : itinerary->http2 && !itinerary->tls;
    stream_suspect_input(spare);
    stream_fill(spare, MAX_SPARE_INPUT_BYTES);
    /* Only in HTTP/2 may the server speak first. */
    if (spare->at_end || spare->error || (will_speak_http2 ? !itinerary->http2 : spare->in.len > 0))
        return false;
    if (is_secured &&
        (!itinerary->tls || identity_of(itinerary) != itinerary->affinity->spare_identity))
        return false;
    return itinerary_prefers(itinerary, &peer);
}

struct stream *affinity_take_spare(const struct itinerary *itinerary)
{
    struct stream *spare = itinerary->affinity ? affinity_give_spare(itinerary->affinity) : NULL;
    if (!spare || suits(spare, itinerary))
        return spare;
    stream_free(spare, false);
    return NULL;
}

void affinity_make_way(const struct itinerary *itinerary)
{
    uint64_t destination = destination_of(itinerary->dial);
    size_t kept = 0;
    for (struct tie *tie = LIST_FIRST(&itinerary->affinity->ties), *next = NULL; tie; tie = next) {
        next = LIST_NEXT(tie, link);
        if (tie->protocol->is_idle(tie) &&
            (tie->destination == destination || ++kept >= MAX_IDLE_TIES))
            tie->protocol->close(tie);
    }
}

/* ---- For the client ---- */

void affinity_let_go(struct affinity *affinity)
{
    while (!LIST_EMPTY(&affinity->ties))
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow LIST_REMOVE's new head
        LIST_FIRST(&affinity->ties)->protocol->close(LIST_FIRST(&affinity->ties));
    affinity->ending = (struct rupture){RUPTURE_NONE};
}

void affinity_fini(struct affinity *affinity)
{
    struct stream *spare = affinity_give_spare(affinity);
    affinity_let_go(affinity);
    if (spare && spare->layer) {
        stream_suspect_input(spare); /* or unread session tickets would make the close a reset */
        stream_read(spare, MAX_SPARE_INPUT_BYTES);
        stream_shut(spare);
    }
    stream_free(spare, false);
}

void affinity_keep_spare(struct affinity *affinity, struct stream *stream)
{
    stream_free(affinity->spare, false);
    affinity->spare = stream;
}

struct stream *affinity_give_spare(struct affinity *affinity)
{
    struct stream *spare = affinity->spare;
    affinity->spare = NULL;
    return spare;
}

bool affinity_server_speaks_first(struct affinity *affinity)
{
    struct stream *spare = affinity->spare;
    if (spare)
        stream_fill(spare, MAX_SPARE_INPUT_BYTES);
    return spare && spare->in.len && !stream_speaks_http2(spare) &&
           !sniff_http2_server(buffer_slice(&spare->in));
}

struct rupture affinity_ending(struct affinity *affinity)
{
    struct stream *spare = affinity->spare;
    if (spare)
        stream_fill(spare, MAX_SPARE_INPUT_BYTES);
    if (spare && (spare->at_end || spare->error)) {
        if (!affinity->is_multiplexed || stream_speaks_http2(spare) || !stream_is_tls(spare))
            affinity->ending.kind = spare->error ? RUPTURE_RESET : RUPTURE_CLOSE;
        stream_free(affinity_give_spare(affinity), false);
    }
    return affinity->ending;
}

void affinity_ping(struct affinity *affinity)
{
    struct tie *tie = LIST_FIRST(&affinity->ties);
    if (!affinity->pinged && tie && tie->protocol->ping && tie->protocol->ping(tie))
        affinity->pinged = tie;
}

bool affinity_awaits_pong(const struct affinity *affinity)
{
    return affinity->pinged != NULL;
}
