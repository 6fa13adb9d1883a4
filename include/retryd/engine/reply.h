/* Writes the answer to one request onto a client's stream, framed so that this client can tell a
 * whole response from a cut one. */
#pragma once

#include "retryd/http/request.h"
#include "retryd/io/stream.h"
#include "retryd/policy/failure.h"

/* What the connection's owner is to do once the stream has drained. */
enum reply_end {
    REPLY_KEEP_OPEN,
    REPLY_CLOSE,
    REPLY_RESET, /* a close would look like the end of the body */
};

struct reply {
    struct stream *stream;
    const struct request *request;
    const char *pseudonym;
    bool request_is_read; /* to its last byte; the owner sets this */
    bool committed;
    bool continued;
    bool is_cut;
    int64_t retry_after_ms; /* what an error response has told the client, or negative */
    enum framing_kind framing;
    enum reply_end end;
};

/* For the Retryd-Attempts and Retryd-Reason headers. */
struct stamp {
    int64_t attempts;
    enum reason reason;
};

/* A response that retryd makes itself. */
struct problem {
    int status;
    const char *phrase;
    const char *proxy_error;
    const char *explanation;
    int64_t retry_after_ms; /* 0: no Retry-After */
};

void reply_init(struct reply *reply, struct stream *stream, const struct request *request,
                const char *pseudonym);

void reply_interim(struct reply *reply, const struct head *head);

/* Commits. Nothing is written to the socket until reply_body() or reply_finish(). */
void reply_begin(struct reply *reply, const struct head *head, struct framing framing,
                 struct stamp stamp);
/* Whether the client has taken everything so far. */
bool reply_has_room(const struct reply *reply);
void reply_body(struct reply *reply, struct slice bytes);
void reply_finish(struct reply *reply, struct slice trailers);
/* All three at once. */
void reply_whole(struct reply *reply, const struct head *head, struct framing framing,
                 struct slice body, struct slice trailers, struct stamp stamp);
/* Ends a committed response so that the client sees that it is not whole. */
void reply_cut(struct reply *reply);

void reply_problem(struct reply *reply, const struct problem *problem, struct stamp stamp);
void reply_tunnel_established(struct reply *reply);
void reply_switching_protocols(struct reply *reply, const struct head *head, struct stamp stamp);
