/* The vocabulary of "why": how a try can fail, and why retrying can stop. Headers, the log and the
 * metrics all take their words from here. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum failure {
    FAILURE_NONE,
    FAILURE_DNS,
    FAILURE_NO_SUCH_HOST,
    FAILURE_DNS_TIMEOUT,
    FAILURE_REFUSED,
    FAILURE_UNREACHABLE,
    FAILURE_CONNECT_TIMEOUT,
    FAILURE_TLS,
    FAILURE_CERTIFICATE,
    FAILURE_RESET,
    FAILURE_CLOSED,
    FAILURE_RESPONSE_TIMEOUT,
    FAILURE_CUT,
    FAILURE_STALLED,
    FAILURE_MALFORMED,
    FAILURE_HEAD_TOO_LARGE,
    FAILURE_NOT_RESUMED,
    FAILURE_PARENT_FAILED,
    FAILURE_PARENT_REFUSED,
    FAILURE_DENIED,
    FAILURE_BREAKER_OPEN,
    FAILURE_NOT_RECORDED, /* in rig.replay */
    FAILURE_PACED,        /* its turn in the queue of retry.pace would come too late */
    FAILURE_LOCAL,
    FAILURE_COUNT,
};

struct failure_info {
    const char *name;        /* in the log and in metric labels */
    int status;              /* of the response that retryd makes when it has no real one */
    const char *phrase;      /* its reason phrase */
    const char *proxy_error; /* its Proxy-Status error type (RFC 9209 2.3) */
    bool transient;          /* another try may do better */
    bool network;            /* a sign that the upstream is sick */
};

const struct failure_info *failure_info(enum failure failure);

/* How an upstream has ended a connection or a stream, so that the client's can end the same way. */
struct rupture {
    enum { RUPTURE_NONE, RUPTURE_CLOSE, RUPTURE_RESET, RUPTURE_STREAM } kind;
    bool follows_answer; /* some of an HTTP/1 response had come */
    uint32_t code;       /* HTTP/2's, of the stream's reset or of a GOAWAY */
};

enum reason {
    REASON_NONE,
    REASON_EXHAUSTED,
    REASON_DEADLINE,
    REASON_BUDGET,
    REASON_BREAKER_OPEN,
    REASON_UNSAFE_METHOD,
    REASON_BODY_TOO_LARGE,
    REASON_RETRY_AFTER_TOO_LONG,
    REASON_PERMANENT_ERROR,
    REASON_COUNT,
};

enum delay_cause {
    DELAY_NONE,
    DELAY_BACKOFF,
    DELAY_RETRY_AFTER,
    DELAY_BREAKER,
    DELAY_CONNECT,
    DELAY_PACE
};

/* The names of DELAY_NONE and REASON_NONE are NULL. */
const char *delay_cause_name(enum delay_cause cause);
const char *reason_name(enum reason reason);
/* A clause that completes "Not retried further, because ...". */
const char *reason_in_words(enum reason reason);
