/* A session as its calls and its pool see it: whether it has room, its rest and its end. */
#include "private.h"

enum { MAX_STREAMS = 256 };

void http2_session_free(struct http2_session *session)
{
    http2_origin_remove(session);
    tie_fini(&session->tie);
    idler_rise(&session->idler, session->task.loop);
    for (struct http2_call *call = LIST_FIRST(&session->calls); call;
         call = LIST_NEXT(call, link)) {
        call->session = NULL;
        call->is_open = false;
        task_wake(call->order->owner);
    }
    nghttp2_session_del(session->library);
    stream_free(session->stream, false);
    task_fini(&session->task);
    free(session);
}

void http2_session_close(struct http2_session *session)
{
    nghttp2_session_terminate_session(session->library, NGHTTP2_NO_ERROR);
    http2_send(session->library, session->stream);
    http2_session_free(session);
}

static bool evict(struct idler *idler)
{
    http2_session_close(CONTAINER_OF(idler, struct http2_session, idler));
    return true;
}

void http2_session_rest(struct http2_session *session)
{
    session->idle_since_ms = clock_now_ms();
    session->is_retired |= !http2_origin_note_idle(session, true);
    idler_rest(&session->idler, session->task.loop, IDLER_UPSTREAM, evict);
}

/* RFC 9113 6.5.2. Some servers end the whole connection for such a head. */
static bool is_oversized(struct http2_session *session, const struct request *request)
{
    enum { FIELD_OVERHEAD_BYTES = 32, OUR_FIELDS_BYTES = 512 };
    size_t size = OUR_FIELDS_BYTES + request->url.path.len;
    FOR_EACH_FIELD (field, &request->head)
        size += field->name.len + field->value.len + FIELD_OVERHEAD_BYTES;
    return size > nghttp2_session_get_remote_settings(session->library,
                                                      NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE);
}

void http2_session_take_settings(struct http2_session *session)
{
    session->has_settings = true;
    for (struct http2_call *call = LIST_FIRST(&session->calls); call;
         call = LIST_NEXT(call, link)) {
        call->is_oversized = is_oversized(session, call->order->request);
        session->is_retired |= call->is_oversized;
        task_wake(call->order->owner);
    }
    http2_origin_note_settings(session);
}

bool http2_session_has_room(struct http2_session *session, const struct itinerary *itinerary)
{
    const struct stream *stream = session->stream;
    nghttp2_session *library = session->library;
    size_t most =
        nghttp2_session_get_remote_settings(library, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
    /* An idle one is safe for any request, since a server says GOAWAY before it closes. */
    if (itinerary->freshness >= CONNECTION_UNUSED &&
        clock_now_ms() - session->opened_ms >= YOUNG_MS)
        return false;
    /* Another client's upload, which the server does not read, can use up the shared window. */
    if (order_sends_data(itinerary->order) && nghttp2_session_get_remote_window_size(library) <= 0)
        return false;
    /* Without a ping to spare, the request would not learn that the connection is dead. */
    if (session->strikes >= MAX_STRIKES && !session->tie.affinity)
        return false;
    return session->has_settings && !session->is_retired && !stream->hung_up &&
           !stream->write_failed && session->call_count < MIN(most, MAX_STREAMS) &&
           nghttp2_session_check_request_allowed(library) &&
           !is_oversized(session, itinerary->order->request);
}
