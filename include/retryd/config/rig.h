/* The test rig's part of the configuration. Included by config.h. */
#pragma once

#include "retryd/config/pattern.h"
#include "retryd/policy/policy.h"

/* The first member of every section that has a name, such as [route payments]. */
struct named {
    char *name;
};

enum side { SIDE_UPSTREAM, SIDE_CLIENT, SIDE_COUNT };

extern const char *const side_names[SIDE_COUNT + 1];

struct rig_config {
    bool enabled;
    int64_t seed; /* or SETTING_OFF */
    char *network;
    enum side side;
};

enum fault_kind {
    FAULT_NONE,
    FAULT_STATUS,
    FAULT_REFUSE,
    FAULT_RESET,
    FAULT_HANG,
    FAULT_DNS,
    FAULT_CUT,
    FAULT_DELAY,
    FAULT_LOSE_RESPONSE,
    FAULT_KIND_COUNT,
};

const char *fault_kind_name(enum fault_kind kind);

struct fault_action {
    enum fault_kind kind;
    int64_t amount; /* the status, the bytes before the cut, or the delay in ms */
};

struct fault {
    struct named named;
    struct pattern_list match;
    struct method_set methods; /* empty: all */
    char *listener;
    enum side side;
    struct fault_action action;
    int64_t retry_after_ms; /* FOREVER_MS: none */
    int64_t first;          /* or SETTING_OFF */
    int64_t rate_per_mille;
    int64_t for_ms;
};

enum direction { DOWN, UP, DIRECTION_COUNT };

enum reach {
    REACH_OPEN,
    REACH_BLOCKED, /* nothing new can be reached; what is under way goes on */
    REACH_OFFLINE,
};

struct conditions {
    int64_t bits_per_second[DIRECTION_COUNT]; /* or SETTING_OFF */
    int64_t latency_ms, jitter_ms;
    enum reach reach;
};

enum { MAX_TIMELINE_STEPS = 64, MAX_NAME_LENGTH = 64 };

struct timeline {
    struct timeline_step {
        const char *network;
        int64_t ms;
    } * steps;
    size_t count;
    bool repeats;
};

struct network {
    struct named named;
    struct conditions conditions;
    struct timeline timeline; /* if it has steps, they replace the conditions */
};

/* Ends with a NULL name. */
extern const struct network builtin_networks[];
