/* What nghttp2 has read, checked and stored in the calls. */
#include "private.h"

/* NULL if nobody wants what comes on that stream any more. */
static struct http2_call *call_of(nghttp2_session *library, int32_t id)
{
    struct http2_call *call = nghttp2_session_get_stream_user_data(library, id);
    return call && !call->breakdown.failure ? call : NULL;
}

static int refuse(struct http2_call *call, enum failure failure, const char *why)
{
    http2_call_fail(call, (struct breakdown){failure, .why = why});
    return 0;
}

static int on_field(nghttp2_session *library, const nghttp2_frame *frame, const uint8_t *name,
                    size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
                    void *session)
{
    (void)flags, (void)session;
    struct http2_call *call = call_of(library, frame->hd.stream_id);
    if (!call)
        return 0;
    call->heard = true;
    struct field field = {{(const char *)name, name_length}, {(const char *)value, value_length}};
    const char *why = http2_check_field(&call->check, field.name, field.value);
    if (!why && call->has_final_head)
        why = http2_read_trailer(&call->trailers, field.name, field.value);
    if (why || call->has_final_head)
        return why ? refuse(call, FAILURE_MALFORMED, why) : 0;
    field_list_add(&call->fields, field.name, field.value);
    if ((int64_t)call->fields.size > call->order->config->limits.max_header_bytes)
        return refuse(call, FAILURE_HEAD_TOO_LARGE,
                      "the response head is larger than limits.max_header_size");
    return call->fields.count > MAX_FIELDS + 1
               ? refuse(call, FAILURE_HEAD_TOO_LARGE, "there are more than 1000 headers")
               : 0;
}

static void end_head(struct http2_call *call, bool has_ended)
{
    size_t size = call->fields.size;
    struct response *response =
        http2_read_response(&call->fields, call->check.kind == MESSAGE_RESPONSE_TO_HEAD, has_ended);
    call->has_final_head = response->head.status >= 200;
    if (response->framing.kind == FRAMING_LENGTH)
        call->length = response->framing.length;
    if (!call->has_final_head && ++call->interims > MAX_INTERIM_RESPONSES)
        refuse(call, FAILURE_MALFORMED, "there were more than 100 interim responses");
    /* No window holds back heads, so hints for a client that does not read are dropped. */
    if (response->head.status > 100 && !call->has_final_head &&
        (int64_t)call->head_bytes > call->order->config->limits.max_header_bytes) {
        response_release(response);
        return;
    }
    call->head_bytes += size;
    buffer_add(&call->heads, (struct slice){(const char *)&response, sizeof(void *)});
}

static int on_frame(nghttp2_session *library, const nghttp2_frame *frame, void *context)
{
    struct http2_session *session = context;
    tie_note_life(&session->tie);
    if (frame->hd.type == NGHTTP2_SETTINGS && !session->has_settings)
        http2_session_take_settings(session);
    if (frame->hd.type == NGHTTP2_GOAWAY) {
        size_t served = ((size_t)frame->goaway.last_stream_id + 1) / 2;
        if (!session->is_retired)
            tie_note_ending(&session->tie,
                            (struct rupture){RUPTURE_CLOSE, .code = frame->goaway.error_code});
        session->is_retired = true;
        if (served && served < session->calls_ever)
            http2_origin_note_quota(session, served);
    }
    if (frame->hd.type == NGHTTP2_PING && (frame->hd.flags & NGHTTP2_FLAG_ACK))
        session->unanswered_pings = MAX(session->unanswered_pings - 1, 0);
    if (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA)
        return 0;
    /* The server has cleared its count, but a ping that crossed this frame is on the new one. */
    session->strikes = session->unanswered_pings;
    session->answered_ms = clock_now_ms();
    struct http2_call *call = call_of(library, frame->hd.stream_id);
    if (!call)
        return 0;
    bool has_fields = frame->hd.type == NGHTTP2_HEADERS;
    bool has_ended = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    const char *why = has_fields ? http2_check_fields_end(&call->check, has_ended)
                                 : http2_check_data(&call->check, 0, has_ended);
    if (why)
        return refuse(call, has_fields ? FAILURE_MALFORMED : FAILURE_RESET, why);
    if (has_fields && !call->has_final_head)
        end_head(call, has_ended);
    call->is_whole = has_ended && !call->breakdown.failure;
    task_wake(call->order->owner);
    return 0;
}

static int on_data(nghttp2_session *library, uint8_t flags, int32_t id, const uint8_t *bytes,
                   size_t count, void *session)
{
    (void)flags, (void)session;
    struct http2_call *call = call_of(library, id);
    nghttp2_session_consume_connection(library, count);
    if (!call)
        return 0;
    const char *why = http2_check_data(&call->check, count, false);
    if (why)
        return refuse(call, FAILURE_RESET, why);
    buffer_add(&call->data, (struct slice){(const char *)bytes, count});
    task_wake(call->order->owner);
    return 0;
}

static int on_frame_sent(nghttp2_session *library, const nghttp2_frame *frame, void *session)
{
    (void)session;
    struct http2_call *call = nghttp2_session_get_stream_user_data(library, frame->hd.stream_id);
    if (call && !call->has_left) {
        call->has_left = true;
        order_note_sent(call->order);
        flow_window_open(&call->window, library, call->id);
    }
    return 0;
}

static int on_invalid_frame(nghttp2_session *library, const nghttp2_frame *frame, int error,
                            void *session)
{
    (void)session;
    struct http2_call *call = call_of(library, frame->hd.stream_id);
    return call && frame->hd.type == NGHTTP2_HEADERS
               ? refuse(call, FAILURE_MALFORMED, nghttp2_strerror(error))
               : 0;
}

static struct breakdown explain_reset(struct http2_call *call, uint32_t code)
{
    if (code == NGHTTP2_HTTP_1_1_REQUIRED) {
        http2_origin_note_refusal(call->session);
        return (struct breakdown){
            FAILURE_RESET, .why = "the upstream requires HTTP/1.1, which further requests will use",
            .rupture = {RUPTURE_STREAM, .code = code}};
    }
    snprintf(call->why, sizeof call->why, "the HTTP/2 stream ended with %s",
             nghttp2_http2_strerror(code));
    return (struct breakdown){FAILURE_RESET, .why = call->why,
                              .rupture = {RUPTURE_STREAM, .code = code}};
}

/* To gRPC a reset is a status like any other (PROTOCOL-HTTP2.md, "Errors"). */
static void take_as_status(struct http2_call *call, uint32_t code)
{
    enum grpc_code status = code == NGHTTP2_CANCEL                ? GRPC_CANCELLED
                            : code == NGHTTP2_ENHANCE_YOUR_CALM   ? GRPC_RESOURCE_EXHAUSTED
                            : code == NGHTTP2_INADEQUATE_SECURITY ? GRPC_PERMISSION_DENIED
                                                                  : GRPC_INTERNAL;
    char digits[MAX_DIGITS + 1];
    char *message = xformat("retryd: %s", explain_reset(call, code).why);
    digits_write(digits, status);
    field_list_add(&call->fields, SLICE(":status"), SLICE("200"));
    field_list_add(&call->fields, SLICE("content-type"), SLICE("application/grpc"));
    field_list_add(&call->fields, SLICE("grpc-status"), slice_of(digits));
    field_list_add(&call->fields, SLICE("grpc-message"), slice_of(message));
    free(message);
    end_head(call, true);
    call->is_whole = true;
}

static int on_stream_end(nghttp2_session *library, int32_t id, uint32_t code, void *session)
{
    (void)session;
    struct http2_call *call = nghttp2_session_get_stream_user_data(library, id);
    if (!call)
        return 0;
    call->is_open = false;
    if (call->order->traits.grpc && !call->heard && !call->breakdown.failure &&
        code != NGHTTP2_REFUSED_STREAM)
        take_as_status(call, code);
    /* nghttp2 also says REFUSED_STREAM for a stream above a GOAWAY's last (RFC 9113 8.7). */
    if (code == NGHTTP2_REFUSED_STREAM && !call->heard)
        http2_call_fail_unprocessed(
            call, (struct breakdown){FAILURE_RESET,
                                     .why = "the upstream refused the HTTP/2 stream unprocessed"});
    else if (!call->is_whole)
        http2_call_fail(call, explain_reset(call, code));
    task_wake(call->order->owner);
    return 0;
}

void http2_set_response_callbacks(nghttp2_session_callbacks *callbacks)
{
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_field);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_before_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_end);
}
