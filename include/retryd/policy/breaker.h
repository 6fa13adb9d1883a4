/* A circuit breaker, of a host or of one of its endpoints. It counts requests by how they ended,
 * after their retries. A zeroed breaker is a host's, and closed. Each permit that it grants must be
 * settled exactly once. */
#pragma once

#include "retryd/policy/policy.h"
#include "retryd/policy/streak.h"

/* The values are those of the retryd_breaker_state metric. */
enum breaker_state { BREAKER_CLOSED, BREAKER_OPEN, BREAKER_HALF_OPEN, BREAKER_STATE_COUNT };

enum breaker_mode { BREAKER_AUTO, BREAKER_FORCED_OPEN, BREAKER_FORCED_CLOSED, BREAKER_MODE_COUNT };

enum health { HEALTH_UNKNOWN, HEALTH_GOOD, HEALTH_BAD, HEALTH_UNREACHABLE };

/* What a request has shown about its upstream's health. Zeroed evidence shows nothing. */
struct evidence {
    enum health health;
    int64_t duration_ms; /* of the attempt that showed it */
    bool had_no_answer;
    uint32_t identity; /* of the request, as in policy/streak.h */
};

struct breaker {
    bool is_endpoint;
    enum breaker_mode mode;
    enum breaker_state state;
    uint64_t generation; /* counts state changes */
    int64_t changed_ms;
    int64_t open_for_ms;
    struct evidence latest_failure;
    struct streak streak;
    struct window window; /* marked: failures */
    int64_t probes_out;
    int64_t last_probe_ms;
    int64_t released; /* waiting requests let go since it closed */
    /* Early probes are those of requests that have not failed, and need not wait for half-open. */
    struct early_probes {
        uint64_t outage; /* counts the closings, after which such a probe is out of date */
        int64_t out;
        int64_t full_ms; /* when their bucket will be full again */
    } early;
};

/* A request, as a breaker sees it. */
struct applicant {
    uint32_t
        subject; /* a hash: of its endpoint for a host's breaker, or else of its whole target */
    bool waited; /* in a queue; it is paced, so that the queue does not land all at once */
    uint32_t identity; /* as in policy/streak.h; 0 if it is not to be an early probe */
};

struct permit {
    bool held;
    bool probe, is_early;
    uint32_t subject;
    uint64_t generation; /* for an early probe, the outage */
};

const char *breaker_state_name(enum breaker_state state);

const char *breaker_mode_name(enum breaker_mode mode);

/* A forced breaker keeps its state whatever happens. BREAKER_AUTO closes it and starts afresh. */
void breaker_force(struct breaker *breaker, enum breaker_mode mode, int64_t now_ms);

/* Lets time pass: an open breaker whose time is up becomes half-open. */
void breaker_tick(struct breaker *breaker, int64_t now_ms);
/* Makes an open breaker half-open at once, unless it is forced. */
void breaker_invite_probe(struct breaker *breaker, int64_t now_ms);
/* Returns how long until an open breaker becomes half-open, or -1 if it is forced or not open. */
int64_t breaker_probe_in_ms(const struct breaker *breaker, int64_t now_ms);

/* Returns the earliest time for a permit. Settling a probe may bring that time forward. */
int64_t breaker_next_permit_ms(const struct breaker *breaker, const struct breaker_policy *policy,
                               struct applicant applicant);

/* Whether a request that is refused does well to wait a moment, since a probe is in flight. */
bool breaker_awaits_news(const struct breaker *breaker, const struct breaker_policy *policy);
/* The permit is not `held` if the breaker refuses. */
struct permit breaker_ask(struct breaker *breaker, const struct breaker_policy *policy,
                          struct applicant applicant, int64_t now_ms);
/* Like breaker_ask(), for a request that waited for the host and has just got a connection. It goes
 * ahead whatever the breaker says, so with failure_threshold = auto it may as well probe. */
struct permit breaker_ask_connected(struct breaker *breaker, const struct breaker_policy *policy,
                                    struct applicant applicant, int64_t now_ms);

/* Gives a permit back with the request's evidence; HEALTH_UNKNOWN abandons the permit. Does nothing
 * if the permit is not held. */
void breaker_settle(struct breaker *breaker, const struct breaker_policy *policy,
                    struct permit *permit, struct evidence evidence, int64_t now_ms);

/* Returns what the probe of an endpoint shows about the host. `host` is its permit at the host. */
struct evidence endpoint_probe_on_host(struct evidence evidence, const struct permit *host);
