#include "private.h"

#include "parent/tunnel.h"
#include "retryd/http1/tidy.h"

static struct call_event fail(struct http1_call *call, enum failure failure, const char *why)
{
    bool has_died = failure == FAILURE_CLOSED || failure == FAILURE_RESET;
    call->breakdown = (struct breakdown){
        failure, .dead_keepalive = has_died && call->order->steering->reused && !call->heard,
        .why = why};
    if (has_died || failure == FAILURE_CUT)
        call->breakdown.rupture =
            (struct rupture){failure == FAILURE_RESET ? RUPTURE_RESET : RUPTURE_CLOSE, call->heard};
    return (struct call_event){EVENT_FAILURE, .breakdown = &call->breakdown};
}

static struct call_event fail_if_ended(struct http1_call *call, enum failure if_closed,
                                       const char *why)
{
    if (!call->has_ended)
        return NO_EVENT;
    return call->breakdown.failure ? fail(call, call->breakdown.failure, call->breakdown.why)
                                   : fail(call, if_closed, why);
}

/* In a tunnel, what to make of a switch that it has not asked for is the client's business. */
static bool may_switch(const struct request *request, const struct head *head)
{
    return (request->is_upgrade && head_find(head, HEADER_UPGRADE)) ||
           (request->scope && request->scope->kind == SCOPE_TUNNEL && !request->head.is_http2);
}

NEVER_INLINE static struct call_event take_head(struct http1_call *call, size_t length)
{
    const struct request *request = call->order->request;
    struct buffer *inbox = &call->inbox;
    response_release(call->response);
    call->response = response_new(0);
    struct head *head = &call->response->head;
    struct flaw flaw = response_head_parse(head, &call->response->framing,
                                           slice_first(buffer_slice(inbox), length),
                                           request_method_is(request, "HEAD"));
    buffer_drop(inbox, length);
    call->is_untidy |= head->is_tidied;
    if (flaw.status)
        return fail(call, flaw.status == 431 ? FAILURE_HEAD_TOO_LARGE : FAILURE_MALFORMED,
                    flaw.why);
    if (head->status == 407 && call->is_forwarded)
        return fail(call, FAILURE_PARENT_REFUSED, PARENT_WANTS_CREDENTIALS);
    if (head->status == 101 && !may_switch(request, head))
        return fail(call, FAILURE_MALFORMED, "the upstream switched protocols unasked");
    if (head->status >= 200 || head->status == 101) {
        body_decoder_init(&call->decoder, head, call->response->framing);
        call->state = READING_BODY;
        return (struct call_event){EVENT_HEAD, .response = call->response};
    }
    if (++call->interims > MAX_INTERIM_RESPONSES)
        return fail(call, FAILURE_MALFORMED, "there were more than 100 interim responses");
    return (struct call_event){EVENT_INTERIM, .response = call->response};
}

static struct call_event read_head(struct http1_call *call)
{
    struct slice input = buffer_slice(&call->inbox);
    size_t limit = (size_t)call->order->config->limits.max_header_bytes;
    call->heard |= input.len > 0;
    size_t length =
        input.len ? response_head_measure(slice_first(input, limit), &call->scanned) : 0;
    if (length)
        return take_head(call, length);
    if (input.len && !could_be_a_response(input))
        return fail(call, FAILURE_MALFORMED, "the answer is not HTTP/1.0 or HTTP/1.1");
    if (input.len >= limit)
        return fail(call, FAILURE_HEAD_TOO_LARGE,
                    "the response head is larger than limits.max_header_size");
    return fail_if_ended(call, FAILURE_CLOSED,
                         "the upstream closed the connection before it had answered");
}

static struct call_event read_body(struct http1_call *call, bool paused)
{
    struct body_decoder *decoder = &call->decoder;
    if (!paused)
        body_decode(decoder, &call->inbox, &call->data);
    if (call->data.len)
        return (struct call_event){EVENT_DATA, .data = &call->data};
    bool has_closed =
        !paused && decoder->kind == FRAMING_CLOSE && call->has_ended && !call->breakdown.failure;
    bool is_abrupt = has_closed && call->stream->layer && call->stream->layer->ended_abruptly;
    /* Whether the upstream's own TLS has ended too early is for the client to judge. It knows
     * nothing of a parent's. */
    if (decoder->state == BODY_WHOLE ||
        (has_closed && (!is_abrupt || call->order->request->url.tls))) {
        call->state = FINISHING;
        return (struct call_event){EVENT_END, .trailers = &decoder->trailers,
                                   .is_abrupt = is_abrupt};
    }
    if (decoder->state == BODY_BAD)
        return fail(call, FAILURE_MALFORMED, decoder->why);
    return paused ? NO_EVENT
                  : fail_if_ended(call, FAILURE_CUT,
                                  "the upstream closed the connection before the end of the body");
}

struct call_event response_read(struct http1_call *call, bool paused)
{
    if (call->state == READING_BODY)
        return read_body(call, paused);
    return paused ? NO_EVENT : read_head(call);
}
