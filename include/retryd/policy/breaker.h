/* A circuit breaker. It counts requests by how they ended, after their retries. A zeroed breaker is
 * closed. Each permit that it grants must be settled exactly once. */
#pragma once

#include "retryd/policy/policy.h"
#include "retryd/policy/window.h"

/* The values are those of the retryd_breaker_state metric. */
enum breaker_state { BREAKER_CLOSED, BREAKER_OPEN, BREAKER_HALF_OPEN, BREAKER_STATE_COUNT };

/* What a request has shown about its upstream. */
enum health { HEALTH_UNKNOWN, HEALTH_GOOD, HEALTH_BAD };

enum breaker_mode { BREAKER_AUTO, BREAKER_FORCED_OPEN, BREAKER_FORCED_CLOSED, BREAKER_MODE_COUNT };

struct breaker {
    enum breaker_mode mode;
    enum breaker_state state;
    uint64_t generation; /* counts state changes */
    int64_t changed_ms;
    int64_t open_for_ms;
    int64_t failures_in_a_row;
    struct window window; /* marked: failures */
    int64_t probes_out;
    int64_t last_probe_ms;
    int64_t released; /* waiting requests let go since it closed */
};

struct permit {
    bool held;
    bool probe;
    uint64_t generation;
};

const char *breaker_state_name(enum breaker_state state);

const char *breaker_mode_name(enum breaker_mode mode);

/* Forced, it keeps its state whatever happens. BREAKER_AUTO closes it and starts afresh. */
void breaker_force(struct breaker *breaker, enum breaker_mode mode, int64_t now_ms);

/* Lets time pass: an open breaker whose time is up becomes half-open. */
void breaker_tick(struct breaker *breaker, int64_t now_ms);

/* The earliest time for a permit, unless a probe is settled before. A request that `waited` in a
 * queue is paced after a recovery, so that the queue does not land on the upstream at once. */
int64_t breaker_next_permit_ms(const struct breaker *breaker, const struct breaker_policy *policy,
                               bool waited);

/* The permit is not `held` if the breaker refuses. */
struct permit breaker_ask(struct breaker *breaker, const struct breaker_policy *policy, bool waited,
                          int64_t now_ms);

/* HEALTH_UNKNOWN abandons the permit. Does nothing with one that is not held. */
void breaker_settle(struct breaker *breaker, const struct breaker_policy *policy,
                    struct permit *permit, enum health health, int64_t now_ms);
