/* Shared by the parts of the HTTP/2 client. nghttp2's callbacks run in the session's task, and only
 * store what has come and wake a call's owner. */
#pragma once

#include "http2/pool.h"
#include "retryd/base/account.h"
#include "retryd/http2/session.h"
#include "retryd/io/idle.h"
#include "tie.h"

#include <uthash.h>

/* What any stream may hold. Most get more at once, in a frame behind their HEADERS. */
enum { FIRST_WINDOW_BYTES = PIECE_BYTES };

/* Whether DATA frames end the request. grpc-go's server never notices an end on HEADERS, so a call
 * with no message gets an empty one. */
static inline bool order_sends_data(const struct order *order)
{
    return order->body || order->traits.grpc;
}

enum { MAX_REFUSALS = 64 };

/* The sessions for one name, port, client certificate and affinity. It lives as long as any of
 * them, or a pending dial. */
struct http2_origin {
    struct http2_pool *pool;
    LIST_HEAD(, http2_session) sessions; /* newest first */
    LIST_HEAD(, pending_dial) dials;
    const void *leader;     /* the dial that others wait for, and then its session until SETTINGS */
    bool has_disappointed;  /* a leader has brought no connection to share */
    uint64_t digest;        /* of its key, but for the affinity */
    size_t quota;           /* of streams in a connection's life, as nginx has one */
    int64_t quota_until_ms; /* brief, since a restart looks the same */
    UT_hash_handle hh;
    char key[];
};

struct http2_pool {
    struct loop *loop;
    const struct transport_options *options;
    struct http2_origin *origins;
    int64_t idle_count;
    struct {
        uint64_t digest;
        int64_t until_ms;
    } refusals[MAX_REFUSALS]; /* origins that want HTTP/1.1; a ring */
    size_t refusal_count;
};

struct http2_session {
    struct task task;
    struct http2_origin *origin;
    struct stream *stream;
    nghttp2_session *library;
    struct address peer;
    LIST_HEAD(, http2_call) calls;
    size_t call_count, calls_ever;
    bool was_agreed; /* by ALPN; otherwise only its SETTINGS show that the server speaks HTTP/2 */
    bool has_settings, is_retired;
    int64_t opened_ms, idle_since_ms, busy_since_ms, pinged_ms;
    int64_t answered_ms; /* when a frame of any response last came */
    int unanswered_pings;
    int strikes; /* the pings that a gRPC server may hold against it */
    struct idler idler;
    struct tie tie;
    LIST_ENTRY(http2_session) link;
};

struct http2_call {
    struct call call;
    const struct order *order;
    struct http2_session *session; /* NULL once that has ended */
    int32_t id;
    bool is_open;       /* its stream, in nghttp2 */
    bool has_left;      /* its HEADERS have been written */
    struct spool *body; /* NULL once all of it is sent, or the upload is stopped */
    bool awaits_body, was_cut_short;
    bool is_oversized;    /* its head, by the server's SETTINGS */
    enum event_kind last; /* the latest event that it has given */

    struct message_check check;
    struct field_list fields; /* of the head that is coming */
    struct buffer heads;      /* pointers to responses that have yet to be given */
    size_t head_bytes;        /* the size of those responses */
    struct response *given;
    int interims;
    int64_t began_ms;
    bool reused, heard, has_final_head, is_whole;
    struct buffer data;
    struct fields trailers;
    int64_t delivered;
    size_t owed; /* delivered, and not yet asked for again */
    struct flow_window window;
    int64_t length; /* that its final head declares, or INT64_MAX */
    struct breakdown breakdown;
    char why[64];
    LIST_ENTRY(http2_call) link;
};

/* origin.c */
struct http2_origin *http2_origin_find(struct http2_pool *pool, const struct itinerary *itinerary,
                                       bool may_create);
bool http2_origin_has_quota(const struct http2_session *session);
void http2_origin_note_settings(struct http2_session *session);
/* Returns whether the pool has room for the session. */
bool http2_origin_note_idle(struct http2_session *session, bool is_idle);
/* Requests to that origin are to use HTTP/1.1 for a while. */
void http2_origin_note_refusal(struct http2_session *session);
/* The server has gone away after that many streams, and has left others unprocessed. */
void http2_origin_note_quota(struct http2_session *session, size_t streams);
void http2_origin_remove(struct http2_session *session);

/* session.c */
void http2_session_free(struct http2_session *session);
/* Says goodbye, and frees a session that has no call. */
void http2_session_close(struct http2_session *session);
/* Makes a session idle once its last call has ended. */
void http2_session_rest(struct http2_session *session);
/* A gRPC server hangs up at the third ping that it finds too early since its last HEADERS or DATA
 * (gRFC A8). What is too early depends on its settings, on the connection's age and on whether it
 * has a call open, so there is never a third. */
enum { MAX_STRIKES = 2 };
bool http2_session_has_room(struct http2_session *session, const struct itinerary *itinerary);
void http2_session_take_settings(struct http2_session *session);

/* call.c */
struct call *http2_call_new(struct http2_session *session, const struct itinerary *itinerary);
/* Only the first failure of a call is reported. */
void http2_call_fail(struct http2_call *call, struct breakdown breakdown);
/* Fails a call that the upstream is known not to have processed, so any method may go again. */
void http2_call_fail_unprocessed(struct http2_call *call, struct breakdown breakdown);

/* response.c */
void http2_set_response_callbacks(nghttp2_session_callbacks *callbacks);

/* connection.c */
struct http2_session *http2_session_new(struct loop *loop, const struct itinerary *itinerary,
                                        struct stream *stream, const struct address *peer);
