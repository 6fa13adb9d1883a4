/* One try: a call to the next service, what it has brought so far, and the timeouts that hold once
 * it has a connection. It decides nothing about what comes after it. */
#pragma once

#include "retryd/call/canned.h"
#include "retryd/upstream/upstream.h"
#include "rewrite.h"

enum attempt_state {
    ATTEMPT_CONNECTING,
    ATTEMPT_AWAITING, /* sending, or waiting for the final head */
    ATTEMPT_RECEIVING,
    ATTEMPT_WHOLE,
    ATTEMPT_FAILED,
};

struct attempt {
    /* The exchange sets the members of this first group. */
    struct order order;
    struct steering steering;
    struct attempt_record record;
    int64_t waiting_since_ms; /* when it began; for a hedge, when the first copy did */
    struct report report;     /* on its answer, while that waits for the exchange's conclusion */
    enum disposal disposal;
    bool stops_upload;
    bool gives_hints; /* its interim responses are those that the client gets */

    enum attempt_state state;
    struct result result;
    const char *why;           /* the failure, in words */
    struct response *response; /* from the final head on, even if it fails later */
    struct buffer body;
    struct buffer filler; /* at most one of the two holds anything while the limit is 0 */
    int64_t held;         /* bytes of the body that have come, and wait behind filler */
    struct rejoin rejoin; /* after the exchange has committed */
    bool has_paused;      /* its body has been silent for a second */
    struct fields trailers;
    bool ended_abruptly;
    int64_t spliced;   /* bytes before `body` that went to the sink; the owner may reset it */
    int64_t upload_ms; /* time in which the upload flowed; the owner may reset it */

    struct request *rewritten; /* the rewritten request, or NULL if nothing was changed */
    struct call *call;
    int64_t started_ms, progress_ms, uploaded;
    bool was_paused, awaited_client, told_to_continue;
};

/* Starts the attempt's call. May be called again, to start over. */
void attempt_start(struct attempt *attempt, struct service *service, const struct request *request,
                   const struct rewrite *rewrite);
void attempt_free(struct attempt *attempt);

/* Takes events while `body` holds no more than `limit` bytes. Stops at CONNECTED, INTERIM or HEAD
 * and returns that event, or CLOSED or TUNNEL once the response is whole. Otherwise gives none. */
struct call_event attempt_run(struct attempt *attempt, struct demand demand, int64_t limit);
void attempt_fail(struct attempt *attempt, enum failure failure, const char *why);
/* Fails the attempt with the kind of timeout that fits its state. */
void attempt_time_out(struct attempt *attempt, const char *why);

/* Whether it has a final head, or has failed. */
static inline bool attempt_has_result(const struct attempt *attempt)
{
    return attempt->state > ATTEMPT_AWAITING;
}
/* Whether the attempt is held up by a client that has yet to send more of the body. */
bool attempt_awaits_client(const struct attempt *attempt);
/* Whether the upstream is still owed some of the body. */
bool attempt_uploads(const struct attempt *attempt);
/* Whether the end of the request is still queued for the socket, and has not been for
 * timeouts.idle. */
bool attempt_flushes(struct attempt *attempt);
/* Moves the response and the body so far into a canned call. */
struct call *attempt_take_answer(struct attempt *attempt);
