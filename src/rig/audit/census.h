/* Counts the calls of each kind, and the writes that the server has had. */
#pragma once

#include "retryd/rig/audit.h"

struct census {
    json_t *kinds;  /* each as the API lists it */
    json_t *hashes; /* of the latest requests and keys, oldest first */
};

void census_init(struct census *census);
void census_fini(struct census *census);
void census_add(struct census *census, const struct observation *seen);
/* Adds the counts to `sums`, an object with a member for each kind. */
void census_sum(const struct census *census, json_t *sums);
