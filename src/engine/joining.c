/* How a later answer continues the one that the client has begun to get. */
#include "exchange.h"

#include "retryd/policy/backoff.h"

static bool is_event_stream(const struct response *response)
{
    struct slice type = head_value(&response->head, HEADER_CONTENT_TYPE);
    return slice_is_nocase(slice_trim(slice_first(type, slice_find(type, ";"))),
                           "text/event-stream");
}

void prepare_to_resume(struct exchange *exchange)
{
    const struct order *order = exchange->order;
    const struct attempt *attempt = exchange->attempt;
    const struct response *response = attempt->response;
    exchange->relay = xmalloc(sizeof *exchange->relay);
    *exchange->relay = (struct relay){.source = attempt->steering.peer, .resumed_at = -1};
    exchange->has_length = response->framing.kind == FRAMING_LENGTH;
    if (attempt->state == ATTEMPT_WHOLE || !framing_has_content(response->framing))
        return;
    exchange->is_live = order->traits.grpc || is_event_stream(response);
    if (!order->policy->retry.resume || exchange->retry_state.fell_back || order->traits.grpc)
        return;
    bool takes_range = request_method_is(order->request, "GET") && !exchange->is_live;
    bool may_go_again = traits_allow_repeat(&order->traits) && order->traits.max_retries;
    resume_init(&exchange->relay->resume, response,
                (unsigned)takes_range << RESUME_BY_ETAG |
                    (unsigned)(takes_range && address_is_set(&exchange->relay->source))
                        << RESUME_BY_DATE |
                    (unsigned)may_go_again << RESUME_BY_PREFIX);
}

static bool accept_head(struct exchange *exchange, struct attempt *attempt)
{
    const char *why = NULL;
    enum resume_fit fit =
        resume_accept(&exchange->relay->resume, &attempt->rejoin, attempt->response, &why);
    if (fit != RESUME_FITS)
        attempt_fail(attempt, fit == RESUME_ASK_AGAIN ? FAILURE_CUT : FAILURE_NOT_RESUMED, why);
    return fit == RESUME_FITS;
}

/* A copy that races a stall has had no failure, so its window counts from its own start. */
static bool is_too_late(struct exchange *exchange, const struct attempt *attempt)
{
    const struct order *order = exchange->order;
    int64_t until_ms = attempt->record.kind == ATTEMPT_HEDGE
                           ? attempt->started_ms +
                                 retry_window_ms(order->policy, traits_are_patient(&order->traits))
                           : order->started_ms + exchange->retry_state.retry_by_ms;
    return exchange->relay->resume.way == RESUME_BY_PREFIX && exchange_is_due(exchange, until_ms);
}

bool catch_up(struct exchange *exchange, struct attempt *attempt)
{
    struct rejoin *rejoin = &attempt->rejoin;
    bool is_by_prefix = exchange->relay->resume.way == RESUME_BY_PREFIX;
    if (!rejoin->fits && !accept_head(exchange, attempt))
        return false;
    if (rejoin->skip == 0)
        return true;
    if (attempt->state == ATTEMPT_RECEIVING)
        attempt_run(attempt, (struct demand){0}, 0);
    struct slice again = slice_first(buffer_slice(&attempt->body), (size_t)rejoin->skip);
    /* It takes one piece a turn, so that a fast copy holds nobody up. */
    if (again.len || attempt->filler.len)
        task_wake(exchange->order->owner);
    attempt->was_paused = false;
    buffer_clear(&attempt->filler);
    if (!resume_skip(&exchange->relay->resume, rejoin, again)) {
        attempt_fail(attempt, FAILURE_NOT_RESUMED,
                     is_by_prefix ? "a new copy did not start the same"
                                  : "the upstream sent other bytes for the same range");
        return false;
    }
    buffer_drop(&attempt->body, again.len);
    if (rejoin->skip && attempt->state == ATTEMPT_WHOLE)
        attempt_fail(attempt, is_by_prefix ? FAILURE_NOT_RESUMED : FAILURE_CUT,
                     is_by_prefix ? "a new copy was shorter"
                                  : "the upstream sent only a part of the rest");
    else if (rejoin->skip && attempt->state != ATTEMPT_FAILED && is_too_late(exchange, attempt))
        attempt_fail(attempt, FAILURE_CUT,
                     "a new copy had not caught up when the retry window ended");
    return rejoin->skip == 0;
}
