/* How one try ended, and what that shows. */
#pragma once

#include "retryd/policy/breaker.h"
#include "retryd/policy/failure.h"
#include "retryd/policy/policy.h"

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
/* The status of a refusal or a redirect is the answer, whatever became of the body. */
bool result_is_told_by_status(const struct result *result);

/* Returns what a result says of the upstream's health, which is separate from whether to retry. */
struct evidence result_evidence(const struct result *result, const struct breaker_policy *policy);
