/* The verdict. Every send after a request's first, be it a retry, a resume, a hedge or a fallback,
 * is allowed by decide() and by nothing else. */
#pragma once

#include "retryd/policy/breaker.h"
#include "retryd/policy/failure.h"
#include "retryd/policy/policy.h"

/* What its protocol says of a POST. */
enum protocol_post {
    POST_UNKNOWN,
    POST_REPEATABLE, /* a second copy does no harm */
    POST_READ,
    POST_READ_IF_DOWNLOAD, /* repeatable, and its body says whether it only reads */
};

/* What a request is. Only a nonce in its body can change this once an attempt has begun. */
struct traits {
    bool read;        /* its method is safe (RFC 9110 9.2.1) */
    bool keyed;       /* it carries an idempotency key that the policy honours */
    bool needs_key;   /* retryd is to add such a key */
    bool appends;     /* a PUT that is a write like a POST */
    bool repeatable;  /* keyed, or by retry.methods, grpc_codes or safe_posts */
    bool conditional; /* a write with a precondition */
    bool single_use;  /* signed with a nonce, so that a second copy would be refused */
    bool hedgeable;
    bool names_download, fetches_pack; /* as in classify/downloads.h */
    bool is_wrapped;                   /* it is part of a job under `retryd run` */
    bool has_open_count; /* nobody has limited its retries, so a long window may hold more */
    bool is_retry_by_sdk;
    bool may_be_looping;     /* it gets one attempt, and no copy */
    bool is_safe_post;       /* it only reads, by its protocol or its body */
    bool grpc;               /* a call, whose deadline is declared and never moves */
    bool opens_for_requests; /* a CONNECT whose requests will each meet the breaker themselves */
    bool is_for_local_port;  /* where a refusal is the answer, unless the port has been up */
    enum protocol_post post;
    /* The policy's max_retries, or less if the client has asked for less. */
    int64_t max_retries;
    int64_t total_ms;   /* no wait or attempt begins after this long */
    int64_t cutoff_ms;  /* an attempt under way is ended after this long */
    int64_t connect_ms; /* for the DNS, TCP and TLS of one attempt */
};

enum { NO_RETRY_AFTER = -1 };

/* How one try ended. */
struct result {
    enum failure failure;
    int status; /* 0 if no final head came */
    int64_t retry_after_ms;
    int64_t duration_ms;
    enum grpc_code grpc_code; /* of a call that has ended */
    bool forbids_retry;       /* the upstream has asked for no retry */
    bool invites_retry;       /* the upstream has asked for a retry */
    bool is_throttled;        /* a 403 that is a rate limit */
    bool sent;                /* some of the request may have reached the upstream */
    bool dead_keepalive;      /* a kept-alive connection died before any of the answer came */
    bool unprocessed;         /* the upstream has said that it did nothing with what was sent */
    bool is_collateral;       /* it fell with a shared connection, whose loss counts once */
    bool probe;
    struct rupture rupture;
};

/* What has happened to a request so far. Starts zeroed; only this module changes it. */
struct retry_state {
    int64_t retries;
    int64_t step;     /* of the schedule; ahead of `retries` if quick steps were left out */
    int64_t requeues; /* after a 429, by retry.pace; they are not among the retries */
    double previous_delay_ms;
    bool has_failed, is_connecting;     /* the second, while it waits for a connection */
    int64_t retry_by_ms, connect_by_ms; /* ages, which hold once those are set */
    bool sent;
    bool resent;
    bool name_was_missing;
    int copies; /* that have raced another */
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

/* Returns the verdict that gives up on a retry which is still under way at `answer_by_ms`. */
struct verdict verdict_on_leaving_app(void);

/* Whether giving up on this result would lead to the fallback. */
bool may_fall_back(const struct situation *situation, const struct retry_state *retry_state);
/* Whether the try failed, or has an error status or gRPC code. */
bool result_is_error(const struct result *result);
/* Whether a client would have had an error in place of a response, had it made this try itself.
 * What only retryd or a parent objects to does not count. */
bool result_is_network_failure(const struct result *result);
bool result_lost_the_answer(const struct result *result);
/* Returns the HTTP status; but 503 for gRPC's UNAVAILABLE, and 429 for a rate-limiting 403. */
int result_status(const struct result *result);
/* Whether another replica may well do better: after 502, 503, 504, a reset or a timeout. */
bool result_blames_replica(const struct result *result);
/* Whether any result could lead to a second copy of the request, so its body is worth keeping. */
bool traits_may_need_replay(const struct traits *traits, const struct retry_policy *policy);
/* Whether a request may go out again whatever becomes of a copy that has been sent. */
bool traits_allow_repeat(const struct traits *traits);

bool traits_are_of_download(const struct traits *traits);
/* Whether the request waits out an outage behind a few probes, with no breaker and no budget. */
bool traits_ride_outages(const struct traits *traits, const struct retry_policy *policy);

/* Whether it gets the long window of policy/backoff.h. */
bool traits_are_patient(const struct traits *traits);
bool traits_hold_packs(const struct traits *traits, const struct retry_policy *policy);

/* Returns the longest Retry-After that is waited for, if time is left; or FOREVER_MS. */
int64_t longest_asked_wait_ms(const struct retry_policy *policy, const struct traits *traits);

enum { MAX_COPIES = 3 }; /* of one request at a time, the first among them */
/* Returns how long the upstream may be silent before a copy races the try, or FOREVER_MS. It is
 * SETTING_AUTO where the user's own hedge_after decides. */
int64_t silence_before_copy_ms(const struct situation *situation,
                               const struct retry_state *retry_state);
/* Call this when a resume has made progress: the next cut starts with all its retries again. */
void retry_state_renew(struct retry_state *retry_state);

/* Returns what a result says of the upstream's health, which is separate from whether to retry. */
struct evidence result_evidence(const struct result *result, const struct breaker_policy *policy);
