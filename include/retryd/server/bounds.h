/* How near the daemon is to each of its bounds. For the main thread. */
#pragma once

#include <stdint.h>

struct shared;

enum bound {
    BOUND_MEMORY,
    BOUND_DESCRIPTORS,
    BOUND_REQUESTS,
    BOUND_CONNECTIONS,
    BOUND_SPOOL,
    BOUND_UPSTREAMS,
    BOUND_STALE,
    BOUND_COUNT,
};

struct usage {
    int64_t used, limit;
};

const char *bound_name(enum bound bound);
struct usage bound_usage(struct shared *shared, enum bound bound);
void bounds_set_gauges(struct shared *shared);
