/* What nghttp2 has read, stored in the calls. It has checked names, values and lengths. */
#include "http2_private.h"

enum { MAX_INTERIM_RESPONSES = 100, MAX_TRAILER_BYTES = 32 * 1024 };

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

static int take_trailer(struct http2_call *call, struct slice name, struct slice value)
{
    enum header header = header_named(name);
    if (call->trailers.len + name.len + value.len > MAX_TRAILER_BYTES)
        return refuse(call, FAILURE_MALFORMED, "the trailers are larger than 32KiB");
    if (header_may_trail(header))
        field_write(&call->trailers, name, slice_trim(value));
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
    if (call->has_final_head)
        return take_trailer(call, (struct slice){(const char *)name, name_length},
                            (struct slice){(const char *)value, value_length});
    if ((int64_t)(call->lines.len + name_length + value_length) >
        call->order->config->limits.max_header_bytes)
        return refuse(call, FAILURE_HEAD_TOO_LARGE,
                      "the response head is larger than limits.max_header_size");
    /* Both come with a NUL. */
    buffer_add(&call->lines, (struct slice){(const char *)name, name_length + 1});
    buffer_add(&call->lines, (struct slice){(const char *)value, value_length + 1});
    return 0;
}

/* NULL if it has too many fields. */
static struct response *make_response(struct http2_call *call)
{
    struct response *response = response_new(0);
    struct head *head = &response->head;
    head->bytes = xmemdup(buffer_slice(&call->lines).ptr, call->lines.len);
    struct slice rest = {head->bytes, call->lines.len};
    int64_t number = 0;
    response->framing.kind = FRAMING_CHUNKED;
    for (struct slice name, value; slice_cut(&rest, '\0', &name) &&
                                   slice_cut(&rest, '\0', &value) &&
                                   head->field_count <= MAX_FIELDS;) {
        enum header header = header_named(name);
        if (slice_is(name, ":status") && slice_to_number(value, &number))
            head->status = (int)number;
        else
            head_add(head,
                     (struct field){name, slice_trim(value), header, header_is_hop_by_hop(header)});
        if (header == HEADER_CONTENT_LENGTH && slice_to_number(value, &number))
            response->framing = (struct framing){FRAMING_LENGTH, number};
    }
    if (head->status < 200 || head->status == 204 || head->status == 304 ||
        request_method_is(call->order->request, "HEAD"))
        response->framing = (struct framing){FRAMING_NONE};
    if (head->field_count <= MAX_FIELDS)
        return response;
    response_release(response);
    return NULL;
}

static void end_head(struct http2_call *call)
{
    struct response *response = make_response(call);
    size_t size = call->lines.len;
    buffer_clear(&call->lines);
    if (!response) {
        refuse(call, FAILURE_HEAD_TOO_LARGE, "there are more than 1000 headers");
        return;
    }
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
    if (frame->hd.type == NGHTTP2_SETTINGS && !session->has_settings) {
        session->has_settings = true;
        http2_origin_note_settings(session);
    }
    session->is_retired |= frame->hd.type == NGHTTP2_GOAWAY;
    if (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA)
        return 0;
    session->next_ping_ms = 0;
    struct http2_call *call = call_of(library, frame->hd.stream_id);
    if (!call)
        return 0;
    if (frame->hd.type == NGHTTP2_HEADERS && !call->has_final_head)
        end_head(call);
    call->is_whole = (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) && !call->breakdown.failure;
    task_wake(call->order->owner);
    return 0;
}

static int on_data(nghttp2_session *library, uint8_t flags, int32_t id, const uint8_t *bytes,
                   size_t count, void *session)
{
    (void)flags, (void)session;
    struct http2_call *call = call_of(library, id);
    nghttp2_session_consume_connection(library, count);
    if (call) {
        buffer_add(&call->data, (struct slice){(const char *)bytes, count});
        task_wake(call->order->owner);
    }
    return 0;
}

static int on_frame_sent(nghttp2_session *library, const nghttp2_frame *frame, void *session)
{
    (void)session;
    struct http2_call *call = nghttp2_session_get_stream_user_data(library, frame->hd.stream_id);
    if (call)
        call->has_left = true;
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

/* nghttp2 also says REFUSED_STREAM for a stream above a GOAWAY's last (RFC 9113 8.7). */
static struct breakdown explain_reset(struct http2_call *call, uint32_t code)
{
    if (code == NGHTTP2_REFUSED_STREAM && !call->heard)
        return (struct breakdown){FAILURE_RESET, .unprocessed = true,
                                  .why = "the upstream refused the HTTP/2 stream unprocessed"};
    if (code == NGHTTP2_HTTP_1_1_REQUIRED)
        return (struct breakdown){FAILURE_MALFORMED,
                                  .why = "the upstream requires HTTP/1.1; set tls.http2 = off"};
    snprintf(call->why, sizeof call->why, "the HTTP/2 stream ended with %s",
             nghttp2_http2_strerror(code));
    return (struct breakdown){FAILURE_RESET, .why = call->why};
}

static int on_stream_end(nghttp2_session *library, int32_t id, uint32_t code, void *context)
{
    struct http2_session *session = context;
    struct http2_call *call = nghttp2_session_get_stream_user_data(library, id);
    if (!call)
        return 0;
    call->is_open = false;
    if (!call->is_whole)
        http2_call_fail(call, explain_reset(call, code));
    /* The request goes again on a new connection, which takes this one's place. */
    session->is_retired |= call->breakdown.unprocessed;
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
