/* A request on an HTTP/2 stream, and the events of its response. */
#include "private.h"

void http2_call_fail(struct http2_call *call, struct breakdown breakdown)
{
    if (call->is_oversized && !call->heard)
        breakdown = (struct breakdown){
            breakdown.failure, .is_collateral = true,
            .why = "the request's head is larger than the upstream has said that it takes"};
    if (!call->breakdown.failure) {
        call->breakdown = breakdown;
        order_note_sent(call->order);
    }
    task_wake(call->order->owner);
}

void http2_call_fail_unprocessed(struct http2_call *call, struct breakdown breakdown)
{
    if (!call->breakdown.failure && !call->is_oversized)
        delivery_note_refused(&call->order->steering->delivery);
    http2_call_fail(call, breakdown);
}

/* ---- The request ---- */

static void let_go_of_body(struct http2_call *call)
{
    if (call->body)
        spool_stop_reading(call->body);
    call->body = NULL;
}

static ssize_t on_body_wanted(nghttp2_session *library, int32_t id, uint8_t *out, size_t room,
                              uint32_t *flags, nghttp2_data_source *source, void *session)
{
    (void)source, (void)session;
    struct http2_call *call = nghttp2_session_get_stream_user_data(library, id);
    if (!call || !call->body)
        return NGHTTP2_ERR_DEFERRED;
    struct slice piece = slice_first(spool_peek(call->body), room);
    if (piece.len) {
        memcpy(out, piece.ptr, piece.len);
        spool_advance(call->body, piece.len);
    }
    if (spool_reading(call->body) == SPOOL_ALL_READ) {
        *flags |= http2_end_body(library, id, spool_trailers(call->body));
        let_go_of_body(call);
    }
    call->awaits_body = call->body && piece.len == 0;
    return call->awaits_body ? NGHTTP2_ERR_DEFERRED : (ssize_t)piece.len;
}

/* It needs no call, which may be gone by the time that the window lets the frame out. */
static ssize_t on_empty_body_wanted(nghttp2_session *library, int32_t id, uint8_t *out, size_t room,
                                    uint32_t *flags, nghttp2_data_source *source, void *session)
{
    (void)library, (void)id, (void)out, (void)room, (void)source, (void)session;
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    return 0;
}

static void submit(struct http2_call *call, struct marks marks)
{
    struct field_block fields = {0};
    nghttp2_data_provider data = {.read_callback =
                                      call->body ? on_body_wanted : on_empty_body_wanted};
    http2_write_request(call->order->request, marks, &fields);
    call->id = nghttp2_submit_request(call->session->library, NULL, FIELD_BLOCK_ARG(&fields),
                                      order_sends_data(call->order) ? &data : NULL, call);
    call->is_open = call->id > 0;
    if (!call->is_open)
        http2_call_fail_unprocessed(
            call, (struct breakdown){FAILURE_LOCAL, .why = nghttp2_strerror(call->id)});
    field_block_fini(&fields);
}

static void follow_upload(struct http2_call *call)
{
    if (spool_reading(call->body) == SPOOL_UNREADABLE) {
        http2_call_fail(call,
                        (struct breakdown){FAILURE_LOCAL, .why = "the spool file cannot be read"});
    } else if (call->awaits_body && call->is_open &&
               (spool_peek(call->body).len || spool_reading(call->body) == SPOOL_ALL_READ)) {
        call->awaits_body = false;
        nghttp2_session_resume_data(call->session->library, call->id);
        task_wake(&call->session->task);
    }
}

/* ---- The response ---- */

static bool take_head(struct http2_call *call)
{
    if (call->heads.len == 0)
        return false;
    response_release(call->given);
    memcpy(&call->given, call->heads.memory + call->heads.start, sizeof(void *));
    buffer_drop(&call->heads, sizeof(void *));
    call->head_bytes = call->heads.len ? call->head_bytes : 0;
    return true;
}

/* Only when the taker wants more may the server send as much again. */
static void reopen_window(struct http2_call *call)
{
    if (call->is_open && !call->is_whole &&
        flow_window_reopen(&call->window, call->session->library, call->id, call->owed))
        task_wake(&call->session->task);
    call->owed = 0;
}

static struct call_event failure_if_any(const struct http2_call *call)
{
    return call->breakdown.failure
               ? (struct call_event){EVENT_FAILURE, .breakdown = &call->breakdown}
               : NO_EVENT;
}

/* A client's own connection ends with that client, and so would what is queued on it. */
static bool is_uploading(const struct http2_call *call)
{
    const struct order *order = call->order;
    return (call->is_open && call->body) ||
           (order->body && !call->was_cut_short && call->session && call->session->tie.affinity &&
            stream_has_queue(call->session->stream));
}

static struct call_event find_event(struct http2_call *call, bool paused)
{
    const struct http2_session *session = call->session;
    if (call->last == EVENT_NONE)
        return session && !session->was_agreed && !session->has_settings
                   ? NO_EVENT
                   : (struct call_event){EVENT_CONNECTED};
    if (call->last == EVENT_END)
        return is_uploading(call) && !call->breakdown.failure ? NO_EVENT
                                                              : (struct call_event){EVENT_CLOSED};
    /* Only END_STREAM makes it whole, but an HTTP/1 client would go by the length. */
    bool looks_whole = !call->is_whole && call->delivered + (int64_t)call->data.len >= call->length;
    if (looks_whole)
        return failure_if_any(call);
    if (paused && (call->heads.len || call->data.len))
        return NO_EVENT;
    if (take_head(call))
        return (struct call_event){call->given->head.status < 200 ? EVENT_INTERIM : EVENT_HEAD,
                                   .response = call->given};
    if (call->data.len) {
        call->delivered += (int64_t)call->data.len;
        call->owed += call->data.len;
        return (struct call_event){EVENT_DATA, .data = &call->data};
    }
    if (call->is_whole)
        return (struct call_event){EVENT_END, .trailers = &call->trailers};
    return failure_if_any(call);
}

static struct call_event next(struct call *public, struct demand demand)
{
    struct http2_call *call = CONTAINER_OF(public, struct http2_call, call);
    if (demand.stops_upload && call->body) {
        call->was_cut_short = true;
        let_go_of_body(call);
    }
    if (call->body)
        follow_upload(call);
    if (call->owed && !demand.paused)
        reopen_window(call);
    call->order->steering->has_unsent = call->session && stream_has_queue(call->session->stream);
    struct call_event event = find_event(call, demand.paused);
    if (event.kind == EVENT_CONNECTED)
        order_note_sent(call->order);
    call->last = event.kind ? event.kind : call->last;
    return event;
}

/* ---- Its life ---- */

/* A call that is given up in silence may have met a dead connection, which no other client is to
 * inherit. */
static bool casts_doubt(const struct http2_call *call)
{
    const struct http2_session *session = call->session;
    return call->is_open && call->has_left && !call->is_whole && !session->tie.affinity &&
           (call->heard ? clock_now_ms() - session->answered_ms >= YOUNG_MS
                        : session->answered_ms <= call->began_ms);
}

static void leave_session(struct http2_call *call, enum disposal disposal)
{
    struct http2_session *session = call->session;
    if (call->is_open) {
        nghttp2_session_set_stream_user_data(session->library, call->id, NULL);
        if (!call->is_whole || call->body || call->was_cut_short)
            nghttp2_submit_rst_stream(session->library, NGHTTP2_FLAG_NONE, call->id,
                                      NGHTTP2_CANCEL);
    }
    LIST_REMOVE(call, link);
    session->is_retired |=
        disposal == DISPOSAL_REPLACE || disposal == DISPOSAL_SHUN || casts_doubt(call);
    if (--session->call_count == 0)
        http2_session_rest(session);
    if (call->is_open || session->call_count == 0)
        task_wake(&session->task);
}

static void free_call(struct call *public, struct parting parting)
{
    struct http2_call *call = CONTAINER_OF(public, struct http2_call, call);
    if (call->session)
        leave_session(call, parting.disposal);
    let_go_of_body(call);
    while (take_head(call))
        continue;
    flow_window_fini(&call->window);
    response_release(call->given);
    field_list_clear(&call->fields);
    buffer_clear(&call->data);
    fields_clear(&call->trailers);
    recycle(call);
}

struct call *http2_call_new(struct http2_session *session, const struct itinerary *itinerary)
{
    struct http2_call *call = xmalloc(sizeof *call);
    *call = (struct http2_call){{next, free_call},
                                itinerary->order,
                                session,
                                .body = itinerary->order->body,
                                .began_ms = clock_now_ms(),
                                .reused = session->has_settings,
                                .window = {FIRST_WINDOW_BYTES},
                                .length = INT64_MAX};
    call->check.kind = request_method_is(call->order->request, "HEAD") ? MESSAGE_RESPONSE_TO_HEAD
                                                                       : MESSAGE_RESPONSE;
    call->order->steering->reused = call->reused;
    call->order->steering->peer = session->peer;
    LIST_INSERT_HEAD(&session->calls, call, link);
    session->calls_ever++;
    if (session->call_count++ == 0) {
        session->busy_since_ms = clock_now_ms();
        idler_rise(&session->idler, session->task.loop);
        http2_origin_note_idle(session, false);
    }
    if (call->body)
        spool_start_reading(call->body);
    submit(call, itinerary->marks);
    task_wake(&session->task);
    return &call->call;
}
