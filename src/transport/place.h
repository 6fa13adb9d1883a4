/* What connections must have in common to serve the same requests. Its first `size` bytes are the
 * key. */
#pragma once

#include "transfer.h"

struct place {
    uint64_t identity; /* odd with TLS; a hash of the client certificate's path and the tunnel */
    struct address address;
    char host[MAX_HOST_LENGTH + 1];
    unsigned size, hash;
};

void place_init(struct place *place, const struct transfer_order *order,
                const struct address *address);
