/* One try: resolve, connect, send, and read the answer. It keeps its own timeouts, is never
 * reused, and decides nothing about what comes after it. */
#pragma once

#include "path.h"
#include "retryd/engine/engine.h"
#include "retryd/engine/reply.h"
#include "retryd/engine/session.h"
#include "retryd/policy/decide.h"
#include "retryd/policy/replicas.h"

struct response {
    struct head head;
    struct framing framing;
    struct buffer body; /* decoded, and not yet taken */
    struct body_decoder decoder;
};

void response_free(struct response *response);

/* What the pointers lead to must outlive the attempt. */
struct attempt_order {
    struct outbound outbound;
    const struct config *config;
    const struct timeouts *timeouts;
    int64_t response_timeout_ms;
    struct spool *body;
    enum freshness freshness;
    struct avoided avoided;
    const struct address *favourite; /* to try before any other, or NULL */
    bool takes_only_favourite;
    struct session *session;
    const struct route *identity; /* whose client certificate to show, or NULL */
    struct reply *reply;          /* for 1xx responses */
    /* From the test rig. */
    struct injection injection;
    int64_t latency_ms;
    bool offline;
};

enum attempt_state {
    ATTEMPT_RESOLVING,
    ATTEMPT_CONNECTING,
    ATTEMPT_AWAITING, /* sending, or waiting for the final head */
    ATTEMPT_RECEIVING,
    ATTEMPT_WHOLE, /* or connected, or switched */
    ATTEMPT_FAILED,
};

struct attempt {
    enum attempt_state state;
    struct response *response; /* from the final head on, even if the attempt fails later */
    struct result result;
    const char *why;    /* with a failure */
    int64_t body_limit; /* reading pauses while the response holds more; the owner may raise it */
    int64_t upload_ms;  /* time during which the upload flowed; the owner may reset it */
    /* If the owner sets this, a body of declared length may go straight there, past `response`. */
    struct stream *bypass;
    int64_t bypassed;                         /* such bytes; the owner may reset it */
    enum disposal disposal;                   /* of its connection; the owner may make it worse */
    bool is_redial, is_known_to_be_connected; /* the owner's */
    struct attempt_record record;             /* the owner's, as is... */
    int64_t started_waiting_ms; /* ...the start, or for a hedge that of the copy before it */

    /* Its own. */
    struct engine *engine;
    struct task *owner;
    struct attempt_order order;
    struct path path;
    struct lookup lookup;
    size_t preferred; /* of the addresses */
    struct transfer *transfer;
    int64_t started_ms, progress_ms;
    int64_t uploaded, received;
    bool is_held; /* by the test rig, before or in place of the real thing */
    bool had_spare, awaited_client;
    size_t scanned;
    int interims;
    bool heard, told_to_continue, keeps_alive;
};

struct attempt *attempt_new(struct engine *engine, const struct attempt_order *order,
                            struct task *owner);
void attempt_free(struct attempt *attempt);

/* Does what can be done now. Call it on each wake. */
void attempt_run(struct attempt *attempt);
/* Ends it with the timeout that fits how far it has come. */
void attempt_time_out(struct attempt *attempt, const char *why);
void attempt_fail(struct attempt *attempt, enum failure failure, const char *why);
void attempt_stop_upload(struct attempt *attempt);

/* After a CONNECT or a 101, once it has settled. The caller owns it. NULL if the upstream has not
 * had all of the request. */
struct stream *attempt_take_stream(struct attempt *attempt);

bool attempt_has_connected(const struct attempt *attempt);
/* The address of the upstream that it has reached directly, or NULL. */
const struct address *attempt_peer(const struct attempt *attempt);
/* The address that it wanted a new connection to, if it got one to another instead; or NULL. */
const struct address *attempt_passed_over(const struct attempt *attempt);

/* Whether it is held up by a client that has yet to send more of the body. */
bool attempt_awaits_client(const struct attempt *attempt);
/* Whether the transport has finished too, so that the connection can serve again. */
bool attempt_has_settled(const struct attempt *attempt);

/* Between the attempt's own files. */
void attempt_start_resolving(struct attempt *attempt);
void attempt_fail_as_transfer_ended(struct attempt *attempt, enum failure if_closed,
                                    const char *why);
void attempt_read_heads(struct attempt *attempt);
void attempt_read_body(struct attempt *attempt);
void attempt_run_transfer(struct attempt *attempt);
void attempt_take_response(struct attempt *attempt, struct response *response);
void injection_hold(struct attempt *attempt);
void injection_tamper(struct attempt *attempt);

/* Reads and drops a body whose reading has been started. Returns whether there is no more to wait
 * for. */
bool injection_swallow_body(const struct request *request, struct spool *body);
struct response *injection_response(const struct injection *injection,
                                    const struct request *request);
