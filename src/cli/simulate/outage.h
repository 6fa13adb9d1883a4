/* A model of one outage, run on the real policy code in virtual time.
 *
 * Each client has one GET to make, within the first slot. Breakers and budgets play no part. The
 * server answers 503 until the outage is over. From then on it serves its capacity in each slot,
 * and answers 503 to the rest. */
#pragma once

#include "retryd/base/buffer.h"
#include "retryd/policy/policy.h"

enum { SLOT_MS = 100 };

struct outage {
    int64_t clients;
    int64_t down_ms;
    int64_t capacity; /* requests a second */
    uint64_t seed;
};

struct slot {
    int32_t served;
    int32_t refused;
};

struct outage_run {
    const char *name;
    int64_t successes;
    int64_t calls;
    int64_t peak_per_second; /* of retries, in the busiest slot */
    int64_t finish_ms;
    struct slot *slots; /* the caller frees them */
    size_t slot_count;
};

/* With `share_retryd`, the clients share one retryd, which learns from all of their attempts. */
void outage_simulate(const struct outage *outage, const struct policy *policy, bool share_retryd,
                     struct outage_run *run);

/* Draws one chart of load over time for each run. */
void outage_draw(const struct outage *outage, const struct outage_run *runs, size_t count,
                 struct buffer *svg);
