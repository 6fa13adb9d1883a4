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
    stpcpy(stpcpy(stpcpy(scope, partition), *partition && *own_route ? "/" : ""), own_route);
    exchange->opened_ms = clock_now_ms();
    exchange->lease = (struct lease){
        .policy = order->policy,
        .owner = order->owner,
        .seniority = order->record->id,
        .has_own_budget = *partition,
        .method = request->is_connect ? SLICE("") : request->head.method,
        .path = request->url.path,
        .is_unlike_others = order->traits.opens_for_requests,
        .body = order->body,
    };
    if (!lease_open(&exchange->lease, exchange->engine->upstreams,
                    host_port_format(&url->host_port).text, *scope ? scope : NULL,
                    order->config->limits.max_upstreams)) {
        record_set_detail(order->record, table_full.explanation);
        return exchange_fail(exchange, OUTCOME_REJECTED, &table_full);
    }
    if (order->policy->retry.pace && !request->is_connect)
        lease_join_pace(&exchange->lease,
                        slice_hash(slice_of(route ? route->named.name : ""),
                                   slice_hash(slice_of(partition),
                                              request_credentials_hash(
                                                  request, &order->config->proxy.secret_names))));
    return STEP_ADMIT;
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

static bool has_result(const struct attempt *attempt)
{
    return attempt && attempt->state > ATTEMPT_AWAITING;
}

/* The client gets the hints of only one attempt. It may be waiting for a 100 from any. */
static bool passes_on(struct exchange *exchange, struct attempt *attempt,
                      const struct response *interim)
{
    bool is_hint = interim->head.status != 100;
    if (is_hint && !exchange->has_given_hints)
        exchange->has_given_hints = attempt->gives_hints = true;
    return !exchange->committed && (!is_hint || attempt->gives_hints);
}

/* Runs the attempt until it has a result, has an interim response to give, or must wait. */
static void await(struct exchange *exchange, struct attempt *attempt)
{
    struct demand demand = {.paused = exchange->demand.paused && !exchange->committed};
    for (bool goes_on = true; goes_on && !has_result(attempt) && !exchange->event.kind;) {
        struct call_event event = attempt_run(attempt, demand, 0);
        if (event.kind == EVENT_CONNECTED)
            steering_note_connected(exchange, attempt);
        else if (event.kind == EVENT_INTERIM && passes_on(exchange, attempt, event.response))
            exchange->event = event;
        goes_on = event.kind != EVENT_NONE;
    }
    /* timeouts.total stands still while an upload flows. */
    exchange->deadline_ms += exchange->order->traits.grpc ? 0 : attempt->upload_ms;
    attempt->upload_ms = 0;
}

static void consider_hedge(struct exchange *exchange)
{
    struct lease *lease = &exchange->lease;
    int64_t since_ms = exchange->attempt->waiting_since_ms;
    if (!exchange->may_hedge || exchange->retry_state.hedged || exchange->committed ||
        lease_is_probe(lease) || !exchange_is_due(exchange, since_ms + lease_hedge_after_ms(lease)))
        return;
    exchange->may_hedge = lease_ask(lease, (struct application){0}) == ADMITTED;
    if (!exchange->may_hedge)
        return;
    struct verdict verdict = get_verdict(exchange, NULL);
    if (verdict.action != ACTION_HEDGE)
        return;
    exchange->verdict = verdict;
    exchange->hedge = begin_attempt(exchange, ATTEMPT_HEDGE);
    exchange->hedge->waiting_since_ms = since_ms;
    task_wake(exchange->order->owner);
}

static bool is_good_answer(const struct exchange *exchange, const struct attempt *attempt)
{
    return attempt->state != ATTEMPT_FAILED &&
           !status_set_has(&exchange->order->policy->retry.statuses,
                           result_status(&attempt->result));
}

/* The first good answer wins. A copy that fails drops out, and the other goes on alone. */
static void settle_race(struct exchange *exchange)
{
    struct attempt *first = exchange->attempt;
    struct attempt *second = exchange->hedge;
    bool first_stays =
        has_result(first) ? is_good_answer(exchange, first) : !is_good_answer(exchange, second);
    exchange->attempt = first_stays ? first : second;
    exchange->hedge = first_stays ? second : first;
    keep_response(exchange, exchange->hedge);
    end_attempt(exchange, &exchange->hedge);
}

/* Whether to give the kept response now. Only an attempt that is safe to repeat is abandoned. */
static bool app_is_about_to_leave(struct exchange *exchange)
{
    return exchange->answer_by_ms && exchange->kept && !exchange->committed &&
           traits_allow_repeat(&exchange->order->traits) &&
           exchange_is_due(exchange, exchange->order->started_ms + exchange->answer_by_ms);
}

enum step step_await(struct exchange *exchange)
{
    await(exchange, exchange->attempt);
    if (exchange->hedge)
        await(exchange, exchange->hedge);
    exchange->order->progress->is_going_out =
        exchange->attempt->state == ATTEMPT_CONNECTING || attempt_uploads(exchange->attempt);
    if (exchange->event.kind)
        return STEP_AWAIT;
    if (exchange->hedge && (has_result(exchange->attempt) || has_result(exchange->hedge)))
        settle_race(exchange);
    struct attempt *attempt = exchange->attempt;
    if (attempt->response)
        lease_note_latency(&exchange->lease, clock_now_ms() - attempt->waiting_since_ms);
    if (has_result(attempt))
        return STEP_JUDGE;
    if (app_is_about_to_leave(exchange)) {
        exchange->evidence = result_evidence(&exchange->cause, &exchange->order->policy->breaker);
        exchange->verdict = verdict_on_leaving_app();
        return STEP_GIVE_UP;
    }
    if (attempt_awaits_client(attempt) ||
        !exchange_is_due(exchange, exchange_cutoff_ms(exchange))) {
        consider_hedge(exchange);
        return STEP_AWAIT;
    }
    end_attempt(exchange, &exchange->hedge);
    attempt_time_out(attempt, !client_set_the_deadline(exchange)
                                  ? "no response within timeouts.total"
                              : exchange->order->traits.grpc ? "no response within grpc-timeout"
                                                             : "no response within Retryd-Timeout");
    return STEP_JUDGE;
}
