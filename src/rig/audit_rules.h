/* The audit's rules, as judgements on one run of repeats. */
#pragma once

#include "retryd/rig/audit.h"

enum rule_id {
    RULE_UNSAFE_RETRY,
    RULE_PERMANENT_RETRY,
    RULE_NO_BACKOFF,
    RULE_NO_JITTER,
    RULE_ENDLESS_RETRY,
    RULE_IGNORED_RETRY_AFTER,
    RULE_COUNT,
};

enum { KEPT_GAPS = 4 };

/* A request that has failed, and its repeats so far. */
struct streak {
    struct observation previous; /* without its strings */
    int64_t first_unix_ms;
    int64_t retries;
    int64_t new_keys;
    int64_t gaps_ms[KEPT_GAPS]; /* the first; later ones may well sit at a cap */
    size_t gap_count;
    bool timing_is_unclear; /* the server has dictated a wait */
};

struct rule_info {
    const char *name;
    const char *fix;
    /* `retry` has been counted in `streak`, but is not `previous` yet. Writes evidence if broken.
     */
    void (*judge)(const struct streak *streak, const struct observation *retry,
                  struct buffer *evidence);
};

extern const struct rule_info audit_rules[RULE_COUNT];
