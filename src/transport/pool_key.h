/* What connections must have in common to serve the same requests. Its first `size` bytes are the
 * key. */
#pragma once

#include "itinerary.h"

struct pool_key {
    uint64_t identity; /* of the protocols, the client certificate and the parent */
    const struct affinity *affinity;
    struct address address;
    char host[MAX_HOST_LENGTH + 1];
    unsigned size, hash;
};

void pool_key_init(struct pool_key *key, const struct itinerary *itinerary,
                   const struct address *address);
