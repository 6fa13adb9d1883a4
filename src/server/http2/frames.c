#include "private.h"

/* A head this many times too large is not even decoded: one byte of HPACK can stand for 4 KiB. */
enum { HOPELESS_HEAD_FACTOR = 4 };

static struct http2_stream *stream_of(nghttp2_session *library, const nghttp2_frame *frame)
{
    return nghttp2_session_get_stream_user_data(library, frame->hd.stream_id);
}

static int refuse(struct http2_stream *stream, uint32_t code, const char *why)
{
    stream->why_malformed = stream->why_malformed ? stream->why_malformed : why;
    http2_reply_reset(stream, code);
    return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

/* Takes the result of a check. Once a stream has failed one, nothing more on it is taken. */
static bool passes(struct http2_stream *stream, const char *why)
{
    if (why)
        refuse(stream, NGHTTP2_PROTOCOL_ERROR, why);
    return !stream->why_malformed;
}

/* Whether the frame can carry a request or a response forward. */
static bool is_useful(const nghttp2_frame_hd *frame)
{
    return frame->type == NGHTTP2_HEADERS || frame->type == NGHTTP2_CONTINUATION ||
           frame->type == NGHTTP2_WINDOW_UPDATE ||
           (frame->type == NGHTTP2_DATA &&
            (frame->length || (frame->flags & NGHTTP2_FLAG_END_STREAM)));
}

static int on_frame_begun(nghttp2_session *library, const nghttp2_frame_hd *frame, void *context)
{
    (void)library;
    struct http2_connection *connection = context;
    connection->credit -= !is_useful(frame);
    if (frame->type == NGHTTP2_HEADERS)
        connection->continuations = 0;
    connection->continuations += frame->type == NGHTTP2_CONTINUATION;
    return 0;
}

static int on_head_begun(nghttp2_session *library, const nghttp2_frame *frame, void *context)
{
    struct http2_connection *connection = context;
    if (frame->headers.cat == NGHTTP2_HCAT_REQUEST)
        nghttp2_session_set_stream_user_data(library, frame->hd.stream_id,
                                             http2_stream_new(connection, frame->hd.stream_id));
    return 0;
}

static int on_field(nghttp2_session *library, const nghttp2_frame *frame, const uint8_t *name,
                    size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
                    void *connection)
{
    (void)flags, (void)connection;
    struct http2_stream *stream = stream_of(library, frame);
    struct field field = {{(const char *)name, name_length}, {(const char *)value, value_length}};
    bool is_trailer = stream->state != STREAM_ARRIVING;
    const char *why = http2_check_field(&stream->check, field.name, field.value);
    if (!why && is_trailer)
        why = http2_read_trailer(&stream->trailers, field.name, field.value);
    if (why || is_trailer)
        return why ? refuse(stream, NGHTTP2_PROTOCOL_ERROR, why) : 0;
    struct field_list *fields = &stream->fields;
    size_t limit = (size_t)stream->config->limits.max_header_bytes;
    stream->head_is_too_large |=
        fields->count >= MAX_FIELDS + 4 || fields->size + name_length + value_length > limit;
    if (stream->head_is_too_large)
        fields->size += name_length + value_length;
    else
        field_list_add(fields, field.name, field.value);
    return fields->size > HOPELESS_HEAD_FACTOR * limit
               ? refuse(stream, NGHTTP2_ENHANCE_YOUR_CALM,
                        "the head is larger than limits.max_header_size")
               : 0;
}

static int on_data(nghttp2_session *library, uint8_t flags, int32_t id, const uint8_t *bytes,
                   size_t count, void *connection)
{
    (void)flags, (void)connection;
    struct http2_stream *stream = nghttp2_session_get_stream_user_data(library, id);
    nghttp2_session_consume_connection(library, count);
    if (stream && passes(stream, http2_check_data(&stream->check, count, false))) {
        buffer_add(&stream->content, (struct slice){(const char *)bytes, count});
        stream->received += (int64_t)count;
        task_wake(&stream->task);
    }
    return 0;
}

static int on_frame(nghttp2_session *library, const nghttp2_frame *frame, void *context)
{
    struct http2_connection *connection = context;
    struct http2_stream *stream = stream_of(library, frame);
    connection->warning_was_heard |= frame->hd.type == NGHTTP2_PING &&
                                     (frame->hd.flags & NGHTTP2_FLAG_ACK) &&
                                     connection->state == HTTP2_WARNING;
    if (frame->hd.type == NGHTTP2_PING && !(frame->hd.flags & NGHTTP2_FLAG_ACK))
        buffer_add(&connection->pings, (struct slice){(const char *)frame->ping.opaque_data,
                                                      sizeof frame->ping.opaque_data});
    if (stream && frame->hd.type == NGHTTP2_RST_STREAM)
        stream->why_left = "the client reset the stream";
    if (!stream || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    bool has_ended = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    if (!passes(stream, frame->hd.type == NGHTTP2_HEADERS
                            ? http2_check_fields_end(&stream->check, has_ended)
                            : http2_check_data(&stream->check, 0, has_ended)))
        return 0;
    stream->has_ended = has_ended;
    stream->state = MAX(stream->state, STREAM_ARRIVED);
    task_wake(&stream->task);
    return 0;
}

static int on_invalid_frame(nghttp2_session *library, const nghttp2_frame *frame, int error,
                            void *connection)
{
    (void)connection;
    struct http2_stream *stream = stream_of(library, frame);
    if (stream)
        stream->why_malformed = nghttp2_strerror(error);
    return 0;
}

static void log_error(const struct http2_connection *connection, const nghttp2_goaway *goaway)
{
    const struct client *client = connection->client;
    log_message(
        client->worker->shared->log, LOG_LEVEL_WARNING,
        "an HTTP/2 connection from %s is closed with %s%s%.*s",
        address_format_host(&client->caller.address).text,
        nghttp2_http2_strerror(goaway->error_code), goaway->opaque_data_len ? ": " : "",
        SLICE_ARG(((struct slice){(const char *)goaway->opaque_data, goaway->opaque_data_len})));
}

static int on_frame_sent(nghttp2_session *library, const nghttp2_frame *frame, void *context)
{
    struct http2_connection *connection = context;
    struct http2_stream *stream = stream_of(library, frame);
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code)
        log_error(connection, &frame->goaway);
    else if (frame->hd.type == NGHTTP2_GOAWAY && connection->state == HTTP2_WARNING)
        nghttp2_submit_ping(library, NGHTTP2_FLAG_NONE, NULL);
    /* A reset that the client provokes costs as much as one that it sends. */
    if (frame->hd.type == NGHTTP2_RST_STREAM &&
        (!stream || !stream->reply.is_reset || stream->why_malformed))
        connection->credit--;
    if (!stream || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    /* Each frame earns credit: gRPC clients ping after data, and many reset what they have read. */
    connection->credit++;
    struct http2_reply *reply = &stream->reply;
    reply->head_is_sent |= reply->committed && !reply->head;
    reply->end_is_sent = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    reply->moved_ms = clock_now_ms();
    if (reply->body.len == 0)
        task_wake(&stream->task);
    return 0;
}

static int on_stream_closed(nghttp2_session *library, int32_t id, uint32_t code, void *connection)
{
    (void)connection;
    struct http2_stream *stream = nghttp2_session_get_stream_user_data(library, id);
    if (!stream)
        return 0;
    if (code && !stream->why_left && !stream->why_malformed && !stream->reply.is_reset)
        stream->why_malformed = code == NGHTTP2_FLOW_CONTROL_ERROR
                                    ? "the stream has overrun a window"
                                    : "a frame comes out of turn";
    stream->is_closed = true;
    task_wake(&stream->task);
    return 0;
}

void http2_set_request_callbacks(nghttp2_session_callbacks *callbacks)
{
    nghttp2_session_callbacks_set_on_begin_frame_callback(callbacks, on_frame_begun);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_head_begun);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_field);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
}
