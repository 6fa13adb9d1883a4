#include "private.h"

#include "retryd/base/account.h"
#include "retryd/http1/request.h"

/* What the socket refuses of a piece is copied, so a piece is kept small. */
enum { UPLOAD_PIECE_BYTES = 128 * 1024 };

/* RFC 9112 3.2.2, and 3.2.4 for an OPTIONS that asks about the whole server. */
static void write_full_url(const struct request *request, struct buffer *out)
{
    buffer_add_text(out, "http://");
    buffer_add(out, request->url.authority);
    if (request->url.path.len || !request_method_is(request, "OPTIONS"))
        request_write_target(request, out);
}

void request_begin(struct http1_call *call, const struct itinerary *itinerary)
{
    const struct request *request = call->order->request;
    struct buffer *head = &call->head;
    call->body = call->order->body;
    if (call->body)
        spool_start_reading(call->body);
    buffer_add(head, request->head.method);
    buffer_add_text(head, " ");
    (call->is_forwarded ? write_full_url : request_write_target)(request, head);
    buffer_add_text(head, " HTTP/1.1\r\n");
    request_write_fields(request, itinerary->marks, head);
    if (call->is_forwarded && itinerary->parent->authorization)
        field_write(head, SLICE("Proxy-Authorization"), slice_of(itinerary->parent->authorization));
    buffer_add_text(head, "\r\n");
}

static void let_go_of_body(struct http1_call *call)
{
    spool_stop_reading(call->body);
    call->body = NULL;
}

/* Sends one piece. Taking it from the spool wakes the owner for the next. */
static void send_body(struct http1_call *call)
{
    struct stream *stream = call->stream;
    struct spool *body = call->body;
    bool is_chunked = call->order->request->framing.kind == FRAMING_CHUNKED;
    if (spool_reading(body) == SPOOL_UNREADABLE) {
        call->has_ended = true;
        call->breakdown = (struct breakdown){FAILURE_LOCAL, .why = "the spool file cannot be read"};
        return;
    }
    struct slice piece = slice_first(spool_peek(body), memory_fit(UPLOAD_PIECE_BYTES));
    if (is_chunked)
        chunk_write(&stream->out, piece);
    else
        stream_send(stream, piece);
    if (piece.len)
        spool_advance(body, piece.len);
    if (spool_reading(body) != SPOOL_ALL_READ)
        return;
    if (is_chunked)
        chunk_write_last(&stream->out, spool_trailers(body));
    let_go_of_body(call);
}

void request_send(struct http1_call *call)
{
    struct stream *stream = call->stream;
    bool has_room =
        call->body && stream_flush(stream) && !stream->write_failed && stream_has_room(stream);
    if (call->head.len) {
        order_note_sent(call->order);
        buffer_move(&stream->out, &call->head, call->head.len);
    }
    if (has_room)
        send_body(call);
    call->order->steering->has_unsent = !stream_flush(stream);
}

void request_stop_upload(struct http1_call *call)
{
    if (!call->body)
        return;
    call->upload_was_stopped = true;
    let_go_of_body(call);
}

bool request_is_sent(const struct http1_call *call)
{
    return !call->body && !call->upload_was_stopped && call->stream->out.len == 0;
}
