/* The test rig's part of the configuration. Included by config.h. */
#pragma once

#include "retryd/base/blob.h"
#include "retryd/config/pattern.h"
#include "retryd/policy/policy.h"

/* The first member of every section that has a name, such as [route payments]. */
struct named {
    char *name;
};

enum side { SIDE_UPSTREAM, SIDE_CLIENT, SIDE_COUNT };

extern const char *const side_names[SIDE_COUNT + 1];

struct text_list {
    char **items;
    size_t count;
};

void text_list_add(struct text_list *list, struct slice text);
void text_list_clear(void *field);

enum audit_rule {
    RULE_UNSAFE_RETRY,
    RULE_PERMANENT_RETRY,
    RULE_NO_BACKOFF,
    RULE_NO_JITTER,
    RULE_ENDLESS_RETRY,
    RULE_IGNORED_RETRY_AFTER,
    RULE_DUPLICATE_WRITE,
    RULE_COUNT,
};

extern const char *const audit_rule_names[RULE_COUNT];

struct rig_config {
    bool enabled;
    int64_t seed; /* or SETTING_OFF */
    char *network;
    enum side side;
    bool record;
    char *replay;
    struct text_list replay_ignore;
    struct pattern_list audit_ignore[RULE_COUNT];
    struct recording *recording; /* what `replay` holds, once it has been read */
    void (*free_recording)(struct recording *recording); /* set with `recording` */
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
    FAULT_DELAY_RESPONSE,
    FAULT_DRIP,
    FAULT_CUT_UPLOAD,
    FAULT_GRPC,
    FAULT_PASS, /* a step of a sequence */
    FAULT_KIND_COUNT,
};

const char *fault_kind_name(enum fault_kind kind);

struct fault_action {
    enum fault_kind kind;
    int64_t amount; /* the status, the bytes before a cut, a delay in ms, or bits a second */
};

struct fault_sequence {
    struct fault_action *steps;
    size_t count;
};

struct fault {
    struct named named;
    struct pattern_list match;
    struct method_set methods; /* empty: all */
    char *listener, *shard;
    char *endpoint, *call, *when_header, *when_query, *when_body, *operation;
    enum side side;
    struct fault_action action; /* a fault has this or a `sequence` */
    bool ahead;
    struct fault_sequence sequence;
    struct blob *body, *file_body; /* or NULL; `file_body` is read from `body_file` */
    char *body_file;
    struct text_list headers;
    int64_t retry_after_ms; /* FOREVER_MS: none */
    int64_t after;
    int64_t first; /* or SETTING_OFF */
    int64_t rate_per_mille;
    int64_t for_ms;
};

/* Reads the fault's `body_file`, if it has one. Returns false with the cause in `why`. */
bool fault_read_body(struct fault *fault, struct buffer *why);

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
    char *shard;
};

/* The list of built-in networks ends with a NULL name. */
extern const struct network builtin_networks[];
