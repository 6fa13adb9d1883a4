#include "exchange.h"

void count_for_upstream(struct exchange *exchange, enum metric metric, const char *value)
{
    struct labels labels = {.upstream = lease_upstream_name(&exchange->lease), .value = value};
    metrics_add(exchange->engine->metrics, metric, labels, 1);
}

static void count_attempt(struct exchange *exchange, enum attempt_kind kind)
{
    const struct result *cause = &exchange->cause;
    exchange->order->record->attempt_count = ++exchange->order->progress->attempts_begun;
    count_for_upstream(exchange, METRIC_ATTEMPTS, NULL);
    if (kind == ATTEMPT_HEDGE)
        count_for_upstream(exchange, METRIC_HEDGES, NULL);
    if (kind != ATTEMPT_RETRY && kind != ATTEMPT_RESUME)
        return;
    lease_count_retry(&exchange->lease);
    recent_count_retry(exchange->engine->recent);
    char status[MAX_DIGITS + 1];
    digits_write(status, cause->status);
    count_for_upstream(exchange, METRIC_RETRIES,
                       cause->failure     ? failure_info(cause->failure)->name
                       : cause->grpc_code ? grpc_code_names[cause->grpc_code]
                                          : status);
    metrics_observe(exchange->engine->metrics, METRIC_RETRY_DELAY, exchange->next_delay_ms);
}

void send_attempt(struct exchange *exchange, struct attempt *attempt)
{
    const struct order *order = &attempt->order;
    struct rewrite rewrite = {order->is_fallback ? &order->route->fallback : NULL,
                              order->is_anonymous ? &order->config->proxy.secret_names : NULL,
                              exchange->added_key,
                              exchange->committed ? &exchange->relay->resume : NULL,
                              exchange_age_ms(exchange),
                              exchange->retry_state.retries};
    order->progress->was_answered = false;
    steer(exchange, &attempt->steering);
    attempt_start(attempt, exchange->engine->next, exchange->order->request, &rewrite);
}

struct attempt *begin_attempt(struct exchange *exchange, enum attempt_kind kind)
{
    struct attempt *attempt = xcalloc(sizeof *attempt);
    struct order *order = &attempt->order;
    *order = *exchange->order;
    order->deadline_ms = exchange->deadline_ms;
    order->is_fallback = exchange->retry_state.fell_back;
    order->is_anonymous = order->is_fallback && !order->route->fallback_credentials;
    if (order->is_fallback)
        order->traits.connect_ms = connect_timeout_ms(&order->policy->timeouts, false);
    count_attempt(exchange, kind);
    attempt->record.kind = kind;
    attempt->record.start_ms = exchange_age_ms(exchange);
    attempt->record.delay_ms = exchange->next_delay_ms;
    attempt->record.delay_cause = exchange->next_delay_cause;
    exchange->next_delay_cause = DELAY_NONE;
    attempt->waiting_since_ms = clock_now_ms();
    exchange->next_kind = ATTEMPT_RETRY;
    exchange->next_delay_ms = 0;
    send_attempt(exchange, attempt);
    return attempt;
}

static void list_attempt(struct exchange *exchange, struct attempt *attempt)
{
    struct attempt_record *entry = &attempt->record;
    entry->status = attempt->result.status;
    entry->grpc_code = attempt->result.grpc_code;
    entry->failure = attempt->result.failure;
    entry->duration_ms = exchange_age_ms(exchange) - entry->start_ms;
    entry->injected = attempt->steering.injected;
    exchange->order->progress->attempts_ended++;
    if (attempt->rejoin.fits && entry->kind == ATTEMPT_RESUME &&
        entry->failure != FAILURE_NOT_RESUMED)
        count_for_upstream(exchange, METRIC_RESUMES, NULL);
    exchange->has_met_refusal |= status_is_refusal(entry->status);
    record_add_attempt(exchange->order->record, entry);
}

void end_attempt(struct exchange *exchange, struct attempt **attempt)
{
    if (!*attempt)
        return;
    list_attempt(exchange, *attempt);
    attempt_free(*attempt);
    *attempt = NULL;
}

void settle_permit(struct exchange *exchange)
{
    lease_settle(&exchange->lease, exchange->evidence);
}

void finish(struct exchange *exchange, enum outcome outcome)
{
    struct record *record = exchange->order->record;
    struct conclusion conclusion = {
        .evidence = exchange->evidence,
        .outcome = outcome,
        .gave_up_waiting = record->gave_up_waiting,
        .keeps_lease = exchange->order->request->is_connect && outcome <= OUTCOME_RECOVERED,
    };
    record->last_wait = exchange->next_delay_cause;
    end_race(exchange);
    /* An attempt that has been relayed may still be uploading, so it is not freed yet. */
    if (exchange->step == STEP_RELAY) {
        conclusion.report = exchange->attempt->report;
        list_attempt(exchange, exchange->attempt);
    } else {
        end_attempt(exchange, &exchange->attempt);
    }
    lease_conclude(&exchange->lease, conclusion);
    exchange->outcome = outcome;
    exchange->is_finished = true;
}

enum step exchange_fail(struct exchange *exchange, enum outcome outcome,
                        const struct problem *problem)
{
    call_free(exchange->kept, DISPOSAL_KEEP);
    exchange->kept = failed_call_new(
        outcome, (struct breakdown){problem ? exchange->last.failure : FAILURE_CUT,
                                    .problem = problem, .rupture = exchange->last.rupture});
    finish(exchange, outcome);
    exchange->event = call_next(exchange->kept, exchange->demand);
    return STEP_OVER;
}
