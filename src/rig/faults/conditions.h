/* Which requests a fault applies to. */
#pragma once

#include "retryd/rig/faults.h"

/* Only these strike a CONNECT's dial. Other kinds wait for the requests inside, or the relay. */
#define DIAL_KINDS (KIND(FAULT_REFUSE) | KIND(FAULT_DNS))
/* These take the place of the server, and so read the request body themselves. */
#define ANSWER_KINDS (KIND(FAULT_STATUS) | KIND(FAULT_GRPC))
#define STAND_IN_KINDS (ANSWER_KINDS | KIND(FAULT_RESET) | KIND(FAULT_HANG))

/* A request that is held against many faults. What their conditions ask about is worked out when
 * the first one asks, and only once. */
struct candidate {
    const struct subject *subject;
    /* In these lists, a NUL stands before each item. They are empty until they are needed. */
    struct buffer parameters, parameter_names, operations;
    char *endpoint, *kind;
};

void candidate_fini(struct candidate *candidate);

bool fault_fits_head(const struct fault *fault, struct candidate *candidate);
bool fault_fits_content(const struct fault *fault, struct candidate *candidate);

/* Whether `fault` takes every request from `other` for good, if it is tried first. */
bool fault_hides(const struct fault *fault, const struct fault *other);
