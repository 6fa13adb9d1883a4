/* What connections must have in common to serve the same requests. Its first `size` bytes are the
 * key. */
#pragma once

#include "transfer.h"

struct place {
    uint64_t identity; /* 0 in the clear, and else odd: a hash of the client certificate's path */
    struct address address;
    char host[MAX_HOST_LENGTH + 1];
    unsigned size, hash;
};

void place_init(struct place *place, const struct transfer_order *order,
                const struct address *address);
