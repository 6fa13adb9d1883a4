#include "attempt.h"

#include "retryd/classify/hints.h"
#include "retryd/http/grpc.h"

static void end_call(struct attempt *attempt, enum disposal disposal)
{
    call_free(attempt->call, disposal);
    if (attempt->rewritten)
        request_fini(attempt->rewritten);
    recycle(attempt->rewritten);
}

void attempt_start(struct attempt *attempt, struct service *service, const struct request *request,
                   const struct rewrite *rewrite)
{
    end_call(attempt, MAX(attempt->disposal, DISPOSAL_CLOSE));
    attempt->rewritten = request_rewrite(request, rewrite);
    attempt->order.request = attempt->rewritten ? attempt->rewritten : request;
    attempt->disposal = DISPOSAL_KEEP;
    attempt->state = ATTEMPT_CONNECTING;
    attempt->result = (struct result){.retry_after_ms = NO_RETRY_AFTER};
    attempt->why = NULL;
    attempt->uploaded = 0;
    attempt->started_ms = attempt->progress_ms = clock_now_ms();
    attempt->steering.delivery = (struct delivery){0};
    attempt->steering.reused = false;
    attempt->order.steering = &attempt->steering;
    attempt->call = call_start(service, &attempt->order);
}

void attempt_free(struct attempt *attempt)
{
    end_call(attempt, attempt->disposal);
    response_release(attempt->response);
    recycle(attempt->steering.avoided);
    recycle(attempt->steering.injected);
    buffer_clear(&attempt->body);
    buffer_clear(&attempt->filler);
    rejoin_fini(&attempt->rejoin);
    fields_clear(&attempt->trailers);
    recycle_sized(attempt, sizeof *attempt);
}

void attempt_fail(struct attempt *attempt, enum failure failure, const char *why)
{
    bool is_cut = attempt->response && failure == FAILURE_RESET;
    attempt->state = ATTEMPT_FAILED;
    attempt->result.failure = is_cut ? FAILURE_CUT : failure;
    attempt->result.duration_ms = clock_now_ms() - attempt->started_ms;
    attempt->why = why;
}

void attempt_time_out(struct attempt *attempt, const char *why)
{
    static const enum failure by_state[] = {
        [ATTEMPT_CONNECTING] = FAILURE_CONNECT_TIMEOUT,
        [ATTEMPT_AWAITING] = FAILURE_RESPONSE_TIMEOUT,
        [ATTEMPT_RECEIVING] = FAILURE_STALLED,
    };
    bool is_resolving = attempt->state == ATTEMPT_CONNECTING && attempt->steering.is_resolving;
    attempt_fail(attempt, is_resolving ? FAILURE_DNS_TIMEOUT : by_state[attempt->state], why);
}

bool attempt_uploads(const struct attempt *attempt)
{
    return attempt->order.body && attempt->result.sent && !attempt->stops_upload &&
           spool_reading(attempt->order.body) < SPOOL_ALL_READ;
}

bool attempt_awaits_client(const struct attempt *attempt)
{
    if (!attempt_uploads(attempt) || spool_reading(attempt->order.body) != SPOOL_AWAITS_CLIENT)
        return false;
    /* A client that has sent Expect is itself waiting, for the upstream's 100. */
    return !attempt->order.request->expects_continue || attempt->told_to_continue ||
           attempt->uploaded > 0;
}

struct call *attempt_take_answer(struct attempt *attempt)
{
    return canned_call_new(response_hold(attempt->response), &attempt->body,
                           attempt->state == ATTEMPT_WHOLE ? &attempt->trailers : NULL,
                           attempt->ended_abruptly);
}

static void take_head(struct attempt *attempt, struct response *response)
{
    attempt->state = ATTEMPT_RECEIVING;
    attempt->response = response_hold(response);
    attempt->result.status = response->head.status;
    attempt->result.duration_ms = clock_now_ms() - attempt->started_ms;
    if (response->head.status >= FIRST_ERROR_STATUS)
        hints_read_result(&response->head, clock_unix_ms(), &attempt->result);
    else if (attempt->order.traits.grpc && response->is_head_only)
        grpc_read_result(&response->head, &attempt->result);
}

/* RFC 9112 9.5: a refusal ends the upload. So does any end of a gRPC call. A form's success is
 * often a 302 or a 303, and that server may read on. */
static bool answer_ends_upload(const struct attempt *attempt)
{
    int status = attempt->result.status;
    if (status == 302 || status == 303)
        return attempt->order.traits.grpc || response_ends_connection(attempt->response) ||
               (attempt->order.request->expects_continue && !attempt->told_to_continue);
    return status >= 300 || attempt->order.traits.grpc;
}

/* Applies an event to the attempt. Returns false if the exchange needs to see the event too. */
static bool take_event(struct attempt *attempt, struct call_event event)
{
    if (event.kind != EVENT_INTERIM)
        attempt->progress_ms = clock_now_ms();
    switch (event.kind) {
    case EVENT_CONNECTED:
        attempt->state = ATTEMPT_AWAITING;
        attempt->result.sent = !attempt->order.request->is_connect;
        return false;
    case EVENT_INTERIM:
        attempt->told_to_continue |= event.response->head.status == 100;
        return false;
    case EVENT_HEAD:
        take_head(attempt, event.response);
        return false;
    case EVENT_DATA:
        attempt->spliced += event.spliced;
        buffer_move(&attempt->body, event.data, event.data->len);
        return true;
    case EVENT_FILLER:
        attempt->held += event.held;
        buffer_move(&attempt->filler, event.data, event.data->len);
        /* The taker must get its turn back, though there may be nothing for it. */
        task_wake(attempt->order.owner);
        return false;
    case EVENT_END:
        attempt->state = ATTEMPT_WHOLE;
        attempt->ended_abruptly = event.is_abrupt;
        fields_add_packed(&attempt->trailers, fields_packed(event.trailers));
        if (attempt->order.traits.grpc)
            grpc_code_in_trailers(event.trailers, &attempt->result.grpc_code);
        attempt->stops_upload |= answer_ends_upload(attempt);
        return true;
    case EVENT_FAILURE:
        attempt_fail(attempt, event.breakdown->failure, event.breakdown->why);
        attempt->result.sent = attempt->response && !attempt->order.request->is_connect;
        attempt->result.unprocessed = delivery_was_refused(&attempt->steering.delivery);
        attempt->result.dead_keepalive = event.breakdown->dead_keepalive;
        attempt->result.rupture = event.breakdown->rupture;
        attempt->result.is_collateral = event.breakdown->is_collateral;
        return true;
    default:
        return false;
    }
}

static void follow_upload(struct attempt *attempt)
{
    struct progress *progress = attempt->order.progress;
    if (!attempt->order.body || !attempt->result.sent || attempt->stops_upload)
        return;
    int64_t uploaded = spool_read_offset(attempt->order.body);
    if (uploaded != attempt->uploaded || attempt->awaited_client) {
        attempt->upload_ms += clock_now_ms() - attempt->progress_ms;
        attempt->progress_ms = clock_now_ms();
    }
    if (uploaded != attempt->uploaded)
        progress->upload_moved_ms = clock_now_ms();
    attempt->uploaded = uploaded;
    attempt->awaited_client = attempt_awaits_client(attempt);
    progress->needs_more_body =
        spool_reading(attempt->order.body) == SPOOL_AWAITS_CLIENT && !attempt->steering.has_unsent;
    if (attempt->state == ATTEMPT_RECEIVING)
        progress->is_going_out = attempt_uploads(attempt) || attempt->steering.has_unsent;
}

static bool is_silent_for(struct attempt *attempt, int64_t ms)
{
    return task_timed_out(attempt->order.owner, attempt->progress_ms, ms);
}

bool attempt_flushes(struct attempt *attempt)
{
    return attempt->steering.has_unsent && !attempt->stops_upload &&
           !is_silent_for(attempt, idle_timeout_ms(&attempt->order.policy->timeouts));
}

static void check_timeouts(struct attempt *attempt)
{
    const struct order *order = &attempt->order;
    const struct timeouts *timeouts = &order->policy->timeouts;
    if (attempt->was_paused || attempt_awaits_client(attempt))
        return;
    if (attempt->state == ATTEMPT_RECEIVING) {
        bool has_length = attempt->response->framing.kind == FRAMING_LENGTH;
        if (is_silent_for(attempt, response_idle_timeout_ms(timeouts, has_length)))
            attempt_time_out(attempt, "the body was silent for timeouts.idle");
    } else if (attempt->state == ATTEMPT_AWAITING) {
        if (is_silent_for(attempt, response_timeout_ms(timeouts, order->traits.repeatable)))
            attempt_time_out(attempt, "no response within timeouts.response");
        else if (attempt_uploads(attempt) && spool_reading(order->body) == SPOOL_HAS_MORE &&
                 is_silent_for(attempt, idle_timeout_ms(timeouts)))
            attempt_time_out(attempt, "the upstream took none of the body for timeouts.idle");
    }
}

struct call_event attempt_run(struct attempt *attempt, struct demand demand, int64_t limit)
{
    struct call_event event = NO_EVENT;
    /* While the client is the slow one, the upstream's silence means nothing. */
    if (attempt->was_paused)
        attempt->progress_ms = clock_now_ms();
    attempt->has_paused |=
        attempt->state == ATTEMPT_RECEIVING && clock_now_ms() - attempt->progress_ms >= SECOND_MS;
    for (bool goes_on = attempt->state != ATTEMPT_FAILED; goes_on;) {
        demand.paused |=
            (int64_t)attempt->body.len > limit || attempt->spliced || attempt->filler.len;
        demand.stops_upload = attempt->stops_upload;
        event = call_next(attempt->call, demand);
        if (!event.kind || !take_event(attempt, event))
            break;
        event = NO_EVENT;
        goes_on = attempt->state < ATTEMPT_WHOLE;
    }
    attempt->result.sent |= delivery_may_have_left(&attempt->steering.delivery);
    attempt->was_paused = demand.paused && attempt->state < ATTEMPT_WHOLE;
    follow_upload(attempt);
    if (!event.kind)
        check_timeouts(attempt);
    return event;
}
