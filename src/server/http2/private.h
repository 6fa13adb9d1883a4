/* Shared by the parts of the HTTP/2 server:
 *   connection.c   the connection's bytes, its limits and its end; runs in the client's task
 *   frames.c       nghttp2's callbacks, which only store what has come and wake a stream
 *   stream.c       one request, in a task of its own
 *   reply.c        its call's events, as frames */
#pragma once

#include "client.h"
#include "retryd/http2/session.h"

enum { MAX_CLIENT_STREAMS = 1000 };

struct http2_connection {
    struct client *client;
    nghttp2_session *library;
    LIST_HEAD(, http2_stream) streams; /* newest first */
    enum {
        HTTP2_SERVING,
        HTTP2_WARNING,  /* a first GOAWAY has asked for no more streams */
        HTTP2_LEAVING,  /* a second has named the last one */
        HTTP2_FINISHED, /* nothing more is read or written */
    } state;
    bool warning_was_heard;
    int64_t since_ms;  /* of the warning; before that, of the last stream's end */
    int continuations; /* of the latest head */
    int64_t credit;    /* for frames that bring no request forward */
    int64_t credited_ms;
    struct buffer pings;  /* the data of those that have no answer yet */
    uint32_t server_code; /* of the GOAWAY by which its own server has ended their connection */
};

struct http2_reply {
    struct response *head; /* until it is clear whether a body follows */
    struct buffer body;
    struct fields trailers;
    bool committed, continued;
    bool is_whole, is_cut;
    uint32_t cut_code; /* for the reset that follows a cut body */
    bool awaits_body;  /* nghttp2 has deferred the stream */
    bool head_is_sent, end_is_sent, is_reset;
    int64_t moved_ms;
};

struct http2_stream {
    struct task task;
    struct http2_connection *connection;
    int32_t id;
    enum { STREAM_ARRIVING, STREAM_ARRIVED, STREAM_SERVED, STREAM_CLOSING } state;

    /* From the callbacks. */
    struct message_check check;
    struct field_list fields;
    bool head_is_too_large;
    struct buffer content; /* not yet in the spool */
    struct fields trailers;
    int64_t received;
    bool has_ended; /* the client has sent END_STREAM */
    bool is_closed; /* nghttp2 has let go of it */
    bool is_orphan; /* its connection has ended after the whole request, and with no reset */
    const char *why_left, *why_malformed;

    struct config *config;
    struct caller caller;
    struct claim claim;
    struct request request;
    struct transaction *transaction;
    struct flow_window window;
    size_t owed; /* in the spool, and not yet asked for again */
    int64_t idle_ms;
    struct http2_reply reply;
    LIST_ENTRY(http2_stream) link;
};

/* frames.c */
void http2_set_request_callbacks(nghttp2_session_callbacks *callbacks);

/* stream.c */
struct http2_stream *http2_stream_new(struct http2_connection *connection, int32_t id);
/* Ends a request under way with `problem`, or if its response has begun, with a reset. */
void http2_stream_abort(struct http2_stream *stream, const struct problem *problem);
/* It must have no request under way. */
void http2_stream_free(struct http2_stream *stream);

/* reply.c. These wake the connection, and do nothing on a closed stream. */
struct demand http2_reply_demand(const struct http2_stream *stream);
/* As reply_write(). Call it with no event too, or a head is not sent. */
void http2_reply_write(struct http2_stream *stream, struct call_event event);
void http2_reply_reset(struct http2_stream *stream, uint32_t code);
void http2_reply_fini(struct http2_reply *reply);
void http2_set_reply_callbacks(nghttp2_session_callbacks *callbacks);
