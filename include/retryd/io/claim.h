/* The process's one account of what requests may use. Any thread may use it.
 *
 * A request claims a request slot, which stands for its fixed cost in memory, and the descriptors
 * that it will need. Claims never exceed what there is, and whatever is open without one is idle
 * and can be closed (see idle.h). So a request that has been let in can always finish. */
#pragma once

#include "retryd/base/address.h"
#include "retryd/http/target.h"
#include "retryd/policy/share.h"

enum claim_part {
    CLAIM_REQUEST_SLOT = 1,
    CLAIM_CLIENT_SOCKET = 2,
    CLAIM_UPSTREAM_SOCKET = 4,
    CLAIM_SPOOL_FILE = 8,
    CLAIM_FRAME_BUFFERS = 16, /* of an HTTP/2 client with streams under way; it is always granted */
};

/* A zeroed claim holds nothing. */
struct claim {
    uint16_t upstream, client; /* hashes */
    uint8_t parts;
};

struct claimable {
    int64_t request_slots, descriptors;
};

void claims_set_totals(struct claimable totals);
struct claimable claims_totals(void);
struct claimable claims_held(void);

/* Starts an empty claim, on behalf of one upstream and one client. */
void claim_init(struct claim *claim, const struct host_port *upstream,
                const struct address *client);

struct claim_answer {
    enum share share; /* 0 if it is granted */
    bool lacks_slot;  /* what is short is a request slot, and not descriptors */
};

/* Claims all of `parts` that the claim does not hold yet, or else none of them. */
struct claim_answer claim_add(struct claim *claim, unsigned parts);
const char *claim_answer_in_words(struct claim_answer answer);
void claim_release(struct claim *claim);
/* Returns how many request slots the claim's upstream holds. */
int64_t claim_slots_of_upstream(const struct claim *claim);

/* Whether buffers exceed limits.memory plus PIECE_BYTES for each request, and a few more for each
 * HTTP/2 client. Slow readers alone do not get them there. */
bool memory_is_full(void);
