/* What a fault on the upstream side does to one attempt. It stands where the resolver and the
 * transport do, so the engine above it cannot tell it from the real thing. */
#include "attempt.h"

#include <inttypes.h>

bool injection_swallow_body(const struct request *request, struct spool *body)
{
    for (struct slice bytes; body && (bytes = spool_peek(body)).len;)
        spool_advance(body, bytes.len);
    /* Such a client sends nothing until it hears from us. */
    return !body || spool_reading(body) >= SPOOL_ALL_READ ||
           (request->expects_continue && spool_read_offset(body) == 0);
}

struct response *injection_response(const struct injection *injection,
                                    const struct request *request)
{
    struct response *response = xcalloc(sizeof *response);
    struct buffer head = {0};
    buffer_printf(&response->body, "retryd: injected by the fault %s\n", injection->name);
    buffer_printf(&head,
                  "HTTP/1.1 %" PRId64
                  " Injected\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
                  "Retryd-Injected: %s\r\n",
                  injection->action.amount, response->body.len, injection->name);
    if (injection->retry_after_ms != FOREVER_MS)
        buffer_printf(&head, "Retry-After: %" PRId64 "\r\n",
                      (injection->retry_after_ms + 999) / 1000);
    buffer_add_text(&head, "\r\n");
    head_parse(&response->head, HEAD_RESPONSE, buffer_slice(&head));
    framing_of_response(&response->head, request_method_is(request, "HEAD"), &response->framing);
    if (response->framing.kind == FRAMING_NONE)
        buffer_clear(&response->body);
    buffer_clear(&head);
    return response;
}

static void begin_pretending(struct attempt *attempt)
{
    enum fault_kind kind = attempt->order.injection.action.kind;
    bool stands_for_upstream = kind == FAULT_STATUS || kind == FAULT_RESET || kind == FAULT_HANG;
    attempt->state =
        stands_for_upstream || kind == FAULT_DELAY ? ATTEMPT_AWAITING : ATTEMPT_CONNECTING;
    attempt->result.sent = attempt->state == ATTEMPT_AWAITING;
    if (stands_for_upstream && attempt->order.body)
        spool_start_reading(attempt->order.body);
}

/* Does what a fault does in place of the upstream, or else lets the real attempt begin. */
static void strike(struct attempt *attempt)
{
    const struct injection *injection = &attempt->order.injection;
    const struct request *request = attempt->order.outbound.request;
    switch (injection->action.kind) {
    case FAULT_REFUSE:
        attempt_fail(attempt, attempt->order.offline ? FAILURE_UNREACHABLE : FAILURE_REFUSED,
                     "injected by the test rig");
        break;
    case FAULT_DNS:
        attempt_fail(attempt, FAILURE_DNS, "injected by the test rig");
        break;
    case FAULT_RESET:
        if (injection_swallow_body(request, attempt->order.body))
            attempt_fail(attempt, FAILURE_RESET, "injected by the test rig");
        break;
    case FAULT_HANG:
        injection_swallow_body(request, attempt->order.body);
        break;
    case FAULT_STATUS:
        if (injection_swallow_body(request, attempt->order.body)) {
            attempt_take_response(attempt, injection_response(injection, request));
            attempt->state = ATTEMPT_WHOLE;
        }
        break;
    default:
        attempt->is_held = false;
        attempt->result.sent = false;
        attempt_start_resolving(attempt);
    }
}

void injection_hold(struct attempt *attempt)
{
    const struct fault_action *action = &attempt->order.injection.action;
    int64_t wait_ms =
        attempt->order.latency_ms + (action->kind == FAULT_DELAY ? action->amount : 0);
    if (attempt->state == ATTEMPT_RESOLVING)
        begin_pretending(attempt);
    if (attempt->state < ATTEMPT_RECEIVING &&
        task_due(attempt->owner, attempt->started_ms + wait_ms))
        strike(attempt);
}

void injection_tamper(struct attempt *attempt)
{
    const struct fault_action *action = &attempt->order.injection.action;
    if (!attempt->response || (attempt->state == ATTEMPT_FAILED && action->kind != FAULT_CUT))
        return;
    if (action->kind == FAULT_LOSE_RESPONSE) {
        response_free(attempt->response);
        attempt->response = NULL;
        attempt->result.status = 0;
        attempt->result.retry_after_ms = NO_RETRY_AFTER;
        attempt_fail(attempt, FAILURE_RESET, "the test rig lost the response");
    } else if (action->kind == FAULT_CUT && attempt->received > action->amount) {
        attempt->response->body.len -= (size_t)(attempt->received - action->amount);
        attempt->received = action->amount;
        attempt_fail(attempt, FAILURE_CUT, "injected by the test rig");
    }
}
