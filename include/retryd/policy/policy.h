/* The settings that decide a request's fate: [retry], [timeouts] and [breaker]. Plain values, so a
 * route starts as a copy. Nothing in this layer does I/O, reads a clock or allocates: time and
 * randomness are arguments, and tests and `retryd simulate` run it in virtual time. */
#pragma once

#include "retryd/base/slice.h"
#include "retryd/base/units.h"
#include "retryd/policy/grpc_code.h"

enum auto_switch { SWITCH_OFF, SWITCH_ON, SWITCH_AUTO };
enum strategy { STRATEGY_FIXED, STRATEGY_LINEAR, STRATEGY_EXPONENTIAL, STRATEGY_AUTO };
enum jitter { JITTER_PROPORTIONAL, JITTER_NONE, JITTER_FULL, JITTER_EQUAL, JITTER_DECORRELATED };
enum key_policy { KEY_HONOR, KEY_IGNORE, KEY_ADD };
enum when_open { WHEN_OPEN_REJECT, WHEN_OPEN_WAIT };

/* These stand for a number set to `off` or `auto`. A duration that is `off` is FOREVER_MS. */
enum { SETTING_OFF = -1, SETTING_AUTO = -2 };

enum { FIRST_ERROR_STATUS = 400, LAST_STATUS = 599 };

struct status_set {
    bool has[LAST_STATUS - FIRST_ERROR_STATUS + 1];
    bool is_auto; /* it has the usual statuses, and lets a 500 have the quick retries */
};

struct method_set {
    char names[256]; /* separated by spaces */
};

struct safe_posts {
    bool ignores_protocols; /* `none` */
    bool graphql;
    char jsonrpc[1024]; /* patterns of methods, each followed by a space */
};

struct duration_range {
    int64_t min_ms;
    int64_t max_ms;
};

struct hedge_policy {
    int64_t after_ms;  /* FOREVER_MS when off, or when a percentile decides; or SETTING_AUTO */
    int64_t per_mille; /* the percentile, or 0 */
};

struct retry_policy {
    int64_t max_retries; /* or SETTING_AUTO */
    enum strategy strategy;
    bool strategy_is_written;
    enum jitter jitter;
    int64_t base_delay_ms;
    int64_t multiplier_per_mille;
    int64_t max_delay_ms;
    int64_t max_retry_after_ms; /* or SETTING_AUTO */
    struct status_set statuses;
    struct status_set any_method_statuses;
    struct method_set methods;
    grpc_code_set grpc_codes;
    struct safe_posts safe_posts;
    bool pace;
    int64_t stale_ms; /* FOREVER_MS when off */
    enum key_policy idempotency_key;
    bool resume;
    int64_t budget_per_mille; /* or SETTING_OFF */
    int64_t budget_reserve;
    int64_t hold_response_bytes;
    struct hedge_policy hedge;
    enum auto_switch hold_packs;
    int64_t window_ms; /* or SETTING_AUTO */
};

/* With timeouts.connect = auto, a dial is slow after the first time, and ends after the second. */
enum { SLOW_DIAL_MS = 5000, LONGEST_DIAL_MS = 120000 };

struct timeouts {
    int64_t connect_ms, response_ms, total_ms, idle_ms; /* or SETTING_AUTO */
    bool response_is_written;
    bool total_spares_attempts; /* as with `auto`, one that is under way goes on */
    int64_t tunnel_idle_ms;
    int64_t client_header_ms;
};

struct breaker_policy {
    bool enabled;
    enum when_open when_open;
    int64_t failure_threshold;      /* or SETTING_OFF, or SETTING_AUTO */
    int64_t failure_rate_per_mille; /* or SETTING_OFF */
    int64_t window_ms;
    int64_t min_requests;
    struct status_set statuses;
    struct duration_range open_timeout;
    int64_t probes;
};

struct policy {
    struct retry_policy retry;
    struct timeouts timeouts;
    struct breaker_policy breaker;
};

bool status_set_has(const struct status_set *set, int status);
bool method_set_has(const struct method_set *set, struct slice method);

/* Each of these returns the value of the key that it is named after, with `auto` resolved. */
int64_t max_retries(const struct retry_policy *retry);
int64_t max_retry_after_ms(const struct retry_policy *retry);
int64_t response_timeout_ms(const struct timeouts *timeouts, bool repeatable);
int64_t connect_timeout_ms(const struct timeouts *timeouts, bool has_alternative);
int64_t total_timeout_ms(const struct timeouts *timeouts);
int64_t idle_timeout_ms(const struct timeouts *timeouts);

/* Returns `timeouts.total` as it applies to an attempt that is under way. */
int64_t cutoff_ms(const struct timeouts *timeouts);
/* Returns `timeouts.idle` for a response body, which may be an event stream if it has no length. */
int64_t response_idle_timeout_ms(const struct timeouts *timeouts, bool length_is_declared);
/* Returns when to end an attempt that the test rig has made hang, since nothing else would. */
int64_t hang_timeout_ms(const struct timeouts *timeouts, bool repeatable);
