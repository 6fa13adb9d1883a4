#include "exchange.h"

#include <inttypes.h>

enum step step_open(struct exchange *exchange)
{
    static const struct problem table_full = {
        503,
        "Too Many Upstreams",
        "connection_limit_reached",
        "requests to limits.max_upstreams other upstreams are under way",
        ADVICE_ROOM,
        SECOND_MS};
    const struct order *order = exchange->order;
    const struct request *request = order->request;
    const struct route *route = order->route;
    const struct url *url = exchange->retry_state.fell_back ? &route->fallback.url : &request->url;
    const char *partition = order->partition ? order->partition : "";
    const char *own_route = route && route->overrides[PART_BREAKER] ? route->named.name : "";
    char scope[3 * MAX_NAME_LENGTH];
    bool has_scope = *partition || *own_route;
    if (has_scope)
        stpcpy(stpcpy(stpcpy(scope, partition), *partition && *own_route ? "/" : ""), own_route);
    const struct breaker_policy *breaker = &order->policy->breaker;
    bool rides_outages = traits_ride_outages(&order->traits, &order->policy->retry);
    exchange->opened_ms = clock_now_ms();
    exchange->lease = (struct lease){
        .policy = order->policy,
        .owner = order->owner,
        .seniority = order->record->id,
        .has_own_budget = *partition,
        .method = request->is_connect ? SLICE("") : request->head.method,
        .path = request->url.path,
        .rides_outages = rides_outages,
        .is_for_download = traits_are_of_download(&order->traits),
        /* A breaker that the user has shaped, or that leads to a fallback, still has its say. */
        .heeds_only_force = rides_outages && breaker->failure_threshold == SETTING_AUTO &&
                            breaker->failure_rate_per_mille == SETTING_OFF &&
                            breaker->when_open == WHEN_OPEN_REJECT &&
                            !(route && route->fallback.text),
        .is_unlike_others = order->traits.opens_for_requests,
        .is_paced = order->policy->retry.pace && !request->is_connect,
        .body = order->body,
    };
    enum admission admission = lease_open(
        &exchange->lease, exchange->engine->upstreams, host_port_format(&url->host_port).text,
        has_scope ? scope : NULL, order->config->limits.max_upstreams);
    if (admission == REFUSED) {
        record_set_detail(order->record, table_full.explanation);
        return exchange_fail(exchange, OUTCOME_REJECTED, &table_full);
    }
    if (exchange->lease.is_paced)
        lease_join_pace(&exchange->lease,
                        slice_hash(slice_of(route ? route->named.name : ""),
                                   slice_hash(slice_of(partition),
                                              request_credentials_hash(
                                                  request, &order->config->proxy.secret_names))));
    return admission == ADMITTED ? STEP_SEND : STEP_ADMIT;
}

/* Books the time in a queue as a wait before the next attempt. */
static enum step queue_for(struct exchange *exchange, enum admission admission,
                           enum delay_cause cause)
{
    static const enum failure refusals[] = {
        [DELAY_BREAKER] = FAILURE_BREAKER_OPEN, [DELAY_PACE] = FAILURE_PACED};
    if (exchange->queued_ms)
        exchange->next_delay_ms += clock_now_ms() - exchange->queued_ms;
    exchange->queued_ms = admission == WAITING ? clock_now_ms() : 0;
    if (admission == WAITING)
        exchange->next_delay_cause = cause;
    exchange->order->progress->has_waited |= admission == WAITING;
    if (admission != REFUSED)
        return admission == WAITING ? STEP_ADMIT : STEP_SEND;
    exchange->last = (struct result){refusals[cause], .retry_after_ms = NO_RETRY_AFTER};
    return STEP_JUDGE;
}

static enum admission ask_breakers(struct exchange *exchange)
{
    enum { NEWS_PATIENCE_MS = 1000 };
    static const struct result refused = {FAILURE_BREAKER_OPEN, .retry_after_ms = NO_RETRY_AFTER};
    const struct order *order = exchange->order;
    struct application application = {.may_queue = true};
    if (order->route) {
        struct situation if_refused = situation_of(exchange, &refused);
        application.may_queue = !may_fall_back(&if_refused, &exchange->retry_state);
    }
    bool is_new = exchange->next_kind == ATTEMPT_FIRST || exchange->next_kind == ATTEMPT_FALLBACK;
    int64_t until_ms = MIN(exchange->opened_ms + NEWS_PATIENCE_MS, exchange->deadline_ms);
    bool awaits_body = order->body && !spool_has_digest(order->body) &&
                       !order->request->expects_continue && clock_now_ms() < until_ms;
    application.news_until_ms = is_new && application.may_queue ? until_ms : 0;
    application.is_untried = is_new && !awaits_body;
    enum admission admission = lease_ask(&exchange->lease, application);
    /* The rest of the body may show that this request has not failed yet. */
    if (admission == REFUSED && is_new && awaits_body &&
        order->policy->breaker.failure_threshold == SETTING_AUTO &&
        !exchange_is_due(exchange, until_ms))
        return WAITING;
    return admission == WAITING && exchange_is_due(exchange, exchange->deadline_ms) ? REFUSED
                                                                                    : admission;
}

enum step step_admit(struct exchange *exchange)
{
    if (exchange->lease.pacer && !exchange->has_turn) {
        enum step next = queue_for(
            exchange, lease_ask_pace(&exchange->lease, exchange->deadline_ms), DELAY_PACE);
        if (next != STEP_SEND)
            return next;
    }
    enum step next = queue_for(exchange, ask_breakers(exchange), DELAY_BREAKER);
    exchange->has_turn = next == STEP_ADMIT;
    return next;
}

enum step step_send(struct exchange *exchange)
{
    exchange->evidence = (struct evidence){0};
    if (!exchange->attempt) {
        exchange->attempt = begin_attempt(exchange, exchange->next_kind);
        return STEP_AWAIT;
    }
    log_message(
        exchange->engine->log, LOG_LEVEL_DEBUG, "#%" PRIu64 " %s", exchange->order->record->id,
        exchange->last.dead_keepalive ? "met a dead kept-alive connection and takes a new one"
                                      : "was not processed, and goes again at once");
    send_attempt(exchange, exchange->attempt);
    return STEP_AWAIT;
}

enum step step_await(struct exchange *exchange)
{
    await_head(exchange, exchange->attempt);
    if (!exchange->event.kind && race(exchange))
        task_wake(exchange->order->owner);
    struct attempt *attempt = exchange->attempt;
    exchange->order->progress->is_going_out = attempt->state == ATTEMPT_CONNECTING ||
                                              attempt_uploads(attempt) || attempt_flushes(attempt);
    if (exchange->event.kind)
        return STEP_AWAIT;
    if (attempt_has_result(attempt))
        return STEP_JUDGE;
    if (app_is_about_to_leave(exchange)) {
        exchange->evidence = result_evidence(&exchange->cause, &exchange->order->policy->breaker);
        exchange->verdict = verdict_on_leaving_app();
        return STEP_GIVE_UP;
    }
    if (attempt_awaits_client(attempt) || !exchange_is_due(exchange, exchange_cutoff_ms(exchange)))
        return STEP_AWAIT;
    attempt_time_out(attempt, !client_set_the_deadline(exchange)
                                  ? "no response within timeouts.total"
                              : exchange->order->traits.grpc ? "no response within grpc-timeout"
                                                             : "no response within Retryd-Timeout");
    return STEP_JUDGE;
}
