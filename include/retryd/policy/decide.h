/* The verdict. Every send after a request's first, be it a retry, a resume, a hedge or a fallback,
 * is allowed by decide() and by nothing else. */
#pragma once

#include "retryd/policy/result.h"
#include "retryd/policy/traits.h"

/* What has happened to a request so far. Starts zeroed; only this module changes it. */
struct retry_state {
    int64_t retries;
    int64_t step;     /* of the schedule; ahead of `retries` if quick steps were left out */
    int64_t requeues; /* after a 429, by retry.pace; they are not among the retries */
    double previous_delay_ms;
    int64_t retry_by_ms, connect_by_ms; /* ages, which hold once the next two are set */
    int copies;                         /* that have raced another */
    bool has_failed, is_connecting;     /* the second, while it waits for a connection */
    bool sent;
    bool resent;
    bool name_was_missing;
    bool fell_back;
};

/* What dials have shown of an upstream. */
enum reachability {
    NEVER_REACHED,
    REACHED,
    DOWN_FOR_LONG, /* it has taken no connection for a whole wait, and none since */
};

struct situation {
    const struct policy *policy;
    struct traits traits;
    const struct result *result; /* NULL while a try is still running: may a copy race it? */
    bool replayable;             /* the whole body can be sent again */
    bool committed;              /* the client has the start of a response */
    bool resumable;              /* the rest of that response can be asked for */
    bool has_length;             /* that response declares one */
    bool is_live;                /* it is a live stream */
    bool could_have_held;        /* a larger hold_response would have hidden its cut */
    bool lacks_percentile;       /* too few answers have been timed for hedge_after */
    bool has_fallback;
    bool budget_has_room;
    bool upstream_mostly_fails;
    enum reachability reachability;
    bool is_paced;        /* it is in a retry.pace queue that has lately had acceptances */
    int64_t age_ms;       /* of the request */
    int64_t answer_by_ms; /* the age at which its app is known to leave, less a margin; or 0 */
    int64_t time_left_ms; /* of traits.total_ms */
    int64_t outage_ms;    /* for how long the upstream has failed with no success; only if it rides
                             outages */
    double random;        /* in [0, 1) */
};

enum action {
    ACTION_PROCEED,   /* take the answer, or go on waiting for it */
    ACTION_RETRY,     /* after delay_ms */
    ACTION_REDIAL,    /* once the upstream takes connections again, within delay_ms */
    ACTION_RESEND,    /* at once, on a fresh connection; counts as no attempt */
    ACTION_HEDGE,     /* beside the try that is running */
    ACTION_FALL_BACK, /* at once, to the route's fallback */
    ACTION_GIVE_UP,
};

/* What has left no time for another try. */
enum time_limit { LIMIT_TOTAL, LIMIT_WINDOW, LIMIT_PATIENCE };

struct verdict {
    enum action action;
    enum reason reason; /* for GIVE_UP and FALL_BACK */
    const char *why;    /* the reason as a clause; may be more exact than reason_in_words() */
    int64_t delay_ms;
    enum delay_cause delay_cause;
    enum time_limit limit; /* with REASON_DEADLINE and REASON_RETRY_AFTER_TOO_LONG */
    bool draws_budget;
    bool spares_breaker;     /* the failure is no evidence against the upstream */
    bool has_waited_in_vain; /* it gives up after a whole wait for a connection */
};

struct verdict decide(const struct situation *situation, struct retry_state *retry_state);
/* If not, the verdict on the result is the same whatever is known of the upstream. */
bool worth_another_try(const struct situation *s, const struct retry_state *retry_state);

/* Returns the verdict that gives up on a retry which is still under way at `answer_by_ms`. */
struct verdict verdict_on_leaving_app(void);

/* Whether giving up on this result would lead to the fallback. */
bool may_fall_back(const struct situation *situation, const struct retry_state *retry_state);

/* Returns the longest Retry-After that is waited for, if time is left; or FOREVER_MS. */
int64_t longest_asked_wait_ms(const struct retry_policy *policy, const struct traits *traits);

enum { MAX_COPIES = 3 }; /* of one request at a time, the first among them */
/* Whether the user's own hedge_after decides on a copy. Otherwise a download is raced as ever. */
bool is_hedged(const struct situation *situation);
/* Returns how long the upstream may be silent before a copy races the try, or FOREVER_MS. It is
 * SETTING_AUTO if the request is hedged. */
int64_t silence_before_copy_ms(const struct situation *situation,
                               const struct retry_state *retry_state);
/* Call this when a resume has made progress: the next cut starts with all its retries again. */
void retry_state_renew(struct retry_state *retry_state);
