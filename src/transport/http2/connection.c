/* One HTTP/2 connection: its bytes, its pings and its end. */
#include "private.h"

#include "retryd/io/tls.h"
#include "retryd/io/tls_client.h"

#include <ctype.h>

enum {
    /* With calls under way, this much silence brings a ping, and as much again is the end. */
    PING_AFTER_MS = 10000,
    /* This is safely more than the 5 minutes that a gRPC server asks for by default. */
    PING_AGAIN_MS = 330000,
    LIVELY_MS = 500,
};

static void end(struct http2_session *session, enum failure failure, const char *why)
{
    const struct stream *stream = session->stream;
    struct rupture rupture = {stream->error ? RUPTURE_RESET : RUPTURE_CLOSE};
    bool is_counted = false;
    for (struct http2_call *call = LIST_FIRST(&session->calls); call;
         call = LIST_NEXT(call, link)) {
        (call->has_left ? http2_call_fail : http2_call_fail_unprocessed)(
            call, (struct breakdown){failure, .dead_keepalive = call->reused && !call->heard,
                                     .is_collateral = is_counted, .why = why, .rupture = rupture});
        is_counted |= !call->is_whole;
    }
    if (!session->is_retired && session->has_settings)
        tie_note_ending(&session->tie, rupture);
    http2_session_free(session);
}

/* A server that is only busy answers no ping either. So what could not simply go again waits on, as
 * it would directly, and is left to TCP. */
static void presume_dead(struct http2_session *session)
{
    session->is_retired = true;
    for (struct http2_call *call = LIST_FIRST(&session->calls); call; call = LIST_NEXT(call, link))
        if (!call->heard && call->order->steering->freshness == CONNECTION_ANY)
            http2_call_fail(call,
                            (struct breakdown){
                                FAILURE_RESET, .dead_keepalive = call->reused,
                                .why = "the upstream has not answered an HTTP/2 ping within 10 s"});
}

static void ping(struct http2_session *session)
{
    nghttp2_submit_ping(session->library, NGHTTP2_FLAG_NONE, NULL);
    session->pinged_ms = clock_now_ms();
    session->unanswered_pings++;
    session->strikes++;
    task_wake(&session->task);
}

static void ping_if_silent(struct http2_session *session)
{
    const struct stream *stream = session->stream;
    int64_t since_ms = MAX(stream->read_ms, session->busy_since_ms);
    int64_t earliest_ms = session->strikes ? session->pinged_ms + PING_AGAIN_MS : 0;
    if (session->pinged_ms > stream->read_ms) {
        /* The ping may be queued behind an upload that still moves. */
        if (task_timed_out(&session->task,
                           MAX(session->pinged_ms, stream->out.len ? stream->written_ms : 0),
                           PING_AFTER_MS))
            presume_dead(session);
    } else if (session->strikes < MAX_STRIKES &&
               task_due(&session->task, MAX(since_ms + PING_AFTER_MS, earliest_ms))) {
        ping(session);
    }
}

/* An HTTP/2 server's first byte is the zero that begins a short frame's length. */
static bool hears_another_protocol(struct stream *stream)
{
    stream_fill(stream, 1);
    return stream->in.len && isprint((unsigned char)buffer_slice(&stream->in).ptr[0]);
}

/* A call whose client has left is waiting for the last of its request to leave the queue. */
static bool send_frames(struct http2_session *session)
{
    bool had_queue = stream_has_queue(session->stream);
    bool is_sound = http2_send(session->library, session->stream);
    bool has_emptied = had_queue && !stream_has_queue(session->stream);
    for (struct http2_call *call = LIST_FIRST(&session->calls); call && has_emptied;
         call = LIST_NEXT(call, link))
        if (call->order->steering->has_unsent)
            task_wake(call->order->owner);
    return is_sound;
}

static void run(struct task *task)
{
    struct http2_session *session = CONTAINER_OF(task, struct http2_session, task);
    struct stream *stream = session->stream;
    if (!session->was_agreed && !session->has_settings && hears_another_protocol(stream)) {
        http2_origin_note_refusal(session);
        for (struct http2_call *call = LIST_FIRST(&session->calls); call;
             call = LIST_NEXT(call, link))
            if (call->order->traits.grpc)
                http2_call_fail_unprocessed(
                    call, (struct breakdown){
                              FAILURE_MALFORMED,
                              .why = "gRPC needs HTTP/2, which the upstream does not speak"});
        end(session, FAILURE_CLOSED, "the upstream does not speak HTTP/2");
        return;
    }
    bool is_sound = http2_receive(session->library, stream) == 0;
    bool is_spent = session->call_count == 0 &&
                    (session->is_retired ||
                     (!session->tie.affinity &&
                      task_due(task, session->idle_since_ms + MAX_IDLE_SECONDS * SECOND_MS)));
    if (is_spent)
        nghttp2_session_terminate_session(session->library, NGHTTP2_NO_ERROR);
    if (stream->error && session->was_agreed && stream_why_we_were_refused(stream))
        end(session, FAILURE_CERTIFICATE, stream_why_we_were_refused(stream));
    else if (stream->error || stream->at_end)
        end(session, stream->error ? FAILURE_RESET : FAILURE_CLOSED,
            "the upstream closed the HTTP/2 connection");
    else if (!is_sound || !send_frames(session) || is_spent || http2_is_over(session->library))
        end(session, FAILURE_RESET, "the HTTP/2 connection has ended with a protocol error");
    else if (session->call_count)
        ping_if_silent(session);
}

/* ---- As a client's own connection ---- */

static bool is_idle(const struct tie *tie)
{
    return CONTAINER_OF(tie, struct http2_session, tie)->call_count == 0;
}

static void close_tied(struct tie *tie)
{
    http2_session_close(CONTAINER_OF(tie, struct http2_session, tie));
}

/* The server gets no more pings than it would have had from the client. Those that follow data only
 * measure the bandwidth, which is ours to answer for. */
static bool pass_ping_on(struct tie *tie)
{
    struct http2_session *session = CONTAINER_OF(tie, struct http2_session, tie);
    if (clock_now_ms() - session->stream->read_ms < LIVELY_MS)
        return false;
    if (session->unanswered_pings == 0)
        ping(session);
    return true;
}

struct http2_session *http2_session_new(struct loop *loop, const struct itinerary *itinerary,
                                        struct stream *stream, const struct address *peer)
{
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, FIRST_WINDOW_BYTES},
    };
    static const struct tie_protocol http2 = {is_idle, close_tied, pass_ping_on};
    struct http2_session *session = xmalloc(sizeof *session);
    *session = (struct http2_session){.stream = stream,
                                      .peer = *peer,
                                      .was_agreed = stream_speaks_http2(stream),
                                      .opened_ms = clock_now_ms()};
    task_init(&session->task, loop, run);
    stream->owner = &session->task;
    tie_init(&session->tie, &http2, itinerary, peer);
    nghttp2_option *options = http2_options_new();
    /* No request leaves until SETTINGS show that it is not an HTTP/1 server that would get it. */
    if (!session->was_agreed)
        nghttp2_option_set_peer_max_concurrent_streams(options, 0);
    session->library = http2_library_new((struct http2_role){nghttp2_session_client_new3,
                                                             http2_set_response_callbacks, settings,
                                                             COUNT_OF(settings)},
                                         options, session);
    return session;
}
