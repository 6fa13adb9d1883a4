/* Shared by the networks and their shapers. */
#pragma once

#include "retryd/rig/networks.h"

struct phase {
    char name[MAX_NAME_LENGTH + 1];
    struct conditions conditions;
    int64_t ms;
};

/* A network in force. It has its own copy of everything, and so outlives a reload. */
struct active_network {
    char *name;
    enum side side;
    char *listener, *match_text, *shard;
    char *shown_match; /* without its credentials; it names the network too */
    struct pattern_list match;
    struct phase *phases;
    size_t phase_count, current;
    bool repeats;
    int64_t phase_ends_ms;
    double busy_until_ms[DIRECTION_COUNT];
    LIST_ENTRY(active_network) link;
};

/* Finds the shaper's networks afresh, and notes an outage. Call this with the lock held. */
void shaper_update(struct shaper *shaper);
