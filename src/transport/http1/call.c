#include "private.h"

#include "retryd/io/tls_client.h"
#include "retryd/os/sockets.h"

/* Returns how many bytes have gone straight to the sink. */
static int64_t receive(struct http1_call *call, struct stream *sink)
{
    struct stream *stream = call->stream;
    int64_t spliced = 0;
    if (sink && call->inbox.len == 0 && call->decoder.kind == FRAMING_LENGTH &&
        stream_can_splice(stream, sink))
        spliced = stream_splice(stream, sink, call->decoder.remaining);
    else
        stream_read(stream, 1);
    buffer_move(&call->inbox, &stream->in, stream->in.len);
    call->has_ended = stream->at_end || stream->error;
    if (stream->error) {
        const char *refusal = stream_why_we_were_refused(stream);
        call->breakdown = (struct breakdown){refusal ? FAILURE_CERTIFICATE : FAILURE_RESET,
                                             .why = refusal ? refusal : strerror(stream->error)};
    }
    return spliced;
}

/* The answer is whole, and the call ends when the upload has. A 101 holds only once the upstream
 * has had all of the request. */
static struct call_event finish(struct http1_call *call)
{
    struct stream *stream = call->stream;
    call->may_be_unread |=
        call->order->body && (!request_is_sent(call) || os_has_unacknowledged(stream->fd));
    if (!call->has_ended && !request_is_sent(call))
        request_send(call);
    if (!call->has_ended && !request_is_sent(call) && !call->upload_was_stopped &&
        !stream->write_failed)
        return NO_EVENT;
    if (call->response->head.status != 101 || call->breakdown.failure || call->body ||
        call->upload_was_stopped)
        return (struct call_event){EVENT_CLOSED};
    /* What has come behind the head is the tunnel's first input. */
    buffer_move(&call->inbox, &stream->in, stream->in.len);
    buffer_move(&stream->in, &call->inbox, call->inbox.len);
    if (call->connection)
        connection_detach(call->connection);
    call->stream = NULL;
    call->connection = NULL;
    return (struct call_event){EVENT_TUNNEL, .stream = stream};
}

static struct call_event next(struct call *public, struct demand demand)
{
    struct http1_call *call = CONTAINER_OF(public, struct http1_call, call);
    if (demand.stops_upload)
        request_stop_upload(call);
    if (call->state == FINISHING)
        return finish(call);
    if (call->state == UNSENT) {
        request_send(call);
        call->state = READING_HEAD;
        return (struct call_event){EVENT_CONNECTED};
    }
    struct call_event event = response_read(call, demand.paused);
    if (event.kind || call->has_ended)
        return event;

    size_t before = call->inbox.len;
    if (!request_is_sent(call))
        request_send(call);
    int64_t spliced = demand.paused || call->has_ended ? 0 : receive(call, demand.sink);
    if (spliced) {
        body_decoder_skip(&call->decoder, spliced);
        return (struct call_event){EVENT_DATA, .data = &call->data, .spliced = spliced};
    }
    bool has_read = call->inbox.len > before;
    event = has_read || call->has_ended ? response_read(call, demand.paused) : NO_EVENT;
    if (!event.kind && has_read)
        task_wake(call->order->owner);
    return event;
}

/* Whether the upstream will read another request on the connection (RFC 9112 9.3), and can be
 * trusted to be in step. */
static bool is_reusable(const struct http1_call *call)
{
    if (call->state != FINISHING || call->inbox.len || call->is_untidy || call->decoder.is_untidy ||
        !request_is_sent(call))
        return false;
    return !call->asks_to_close && !response_ends_connection(call->response);
}

static void free_call(struct call *public, struct parting parting)
{
    struct http1_call *call = CONTAINER_OF(public, struct http1_call, call);
    if (call->connection) {
        /* Only the client that has sent a body is to wait behind it. */
        connection_reserve(call->connection,
                           call->may_be_unread ? call->order->caller->affinity : NULL);
        connection_release(call->connection, is_reusable(call) ? parting.disposal : DISPOSAL_CLOSE);
    } else {
        stream_free(call->stream, false);
    }
    request_stop_upload(call);
    body_decoder_fini(&call->decoder);
    response_release(call->response);
    buffer_clear(&call->head);
    buffer_clear(&call->inbox);
    buffer_clear(&call->data);
    recycle_sized(call, sizeof *call);
}

struct call *http1_call_new(const struct itinerary *itinerary, struct stream *stream,
                            struct connection *connection)
{
    struct http1_call *call = xmalloc(sizeof *call);
    *call = (struct http1_call){
        {next, free_call},
        itinerary->order,
        stream,
        connection,
        .is_forwarded = itinerary->is_forwarded,
        .asks_to_close = itinerary->marks.keeps_connection &&
                         head_lists(&itinerary->order->request->head, HEADER_CONNECTION, "close")};
    request_begin(call, itinerary);
    return &call->call;
}
