/* Writes a call's events onto an HTTP/1 client's stream, framed so that this client can tell a
 * whole response from a cut one. */
#pragma once

#include "retryd/call/call.h"
#include "retryd/io/stream.h"

/* What the connection's owner is to do once the stream has drained. */
enum reply_end {
    REPLY_KEEP_OPEN,
    REPLY_CLOSE,
    REPLY_CLOSE_ABRUPTLY, /* with no close_notify, as the upstream has */
    REPLY_RESET,          /* a close would look like the end of the body */
};

struct reply {
    struct stream *stream;
    const struct request *request;
    const char *pseudonym;
    bool request_is_read; /* to its last byte; the owner sets this */
    bool mirrors_server;  /* the connection stands for the server's, and so ends as that does */
    bool committed;
    bool continued, must_close;
    enum framing_kind framing;
    enum reply_end end;
};

void reply_init(struct reply *reply, struct stream *stream, const struct request *request,
                const char *pseudonym);

/* What the client can take now. */
struct demand reply_demand(const struct reply *reply);
/* A head is only queued, so that it can share a write with the body. The record has what goes into
 * Retryd-Attempts and Retryd-Reason. */
void reply_write(struct reply *reply, struct call_event event, const struct record *record);

/* Ends it so that the client sees that it is not whole. */
void reply_cut(struct reply *reply);
