#include "exchange_private.h"

#include <stdio.h>

void count_for_upstream(struct exchange *exchange, enum metric metric, const char *value)
{
    struct labels labels = {.upstream = ticket_upstream_name(&exchange->ticket), .value = value};
    metrics_add(exchange->engine->shared->metrics, metric, labels, 1);
}

static void count_attempt(struct exchange *exchange, enum attempt_kind kind)
{
    const struct result *cause = &exchange->cause;
    exchange->record.attempt_count++;
    count_for_upstream(exchange, METRIC_ATTEMPTS, NULL);
    if (kind == ATTEMPT_HEDGE)
        count_for_upstream(exchange, METRIC_HEDGES, NULL);
    if (kind != ATTEMPT_RETRY && kind != ATTEMPT_RESUME)
        return;
    ticket_count_retry(&exchange->ticket);
    recent_count_retry(exchange->engine->shared->recent);
    char status[16];
    snprintf(status, sizeof status, "%d", cause->status);
    count_for_upstream(exchange, METRIC_RETRIES,
                       cause->failure ? failure_info(cause->failure)->name : status);
    metrics_observe(exchange->engine->shared->metrics, METRIC_RETRY_DELAY, exchange->next.delay_ms);
}

struct attempt *begin_attempt(struct exchange *exchange, enum attempt_kind kind)
{
    bool fell_back = exchange->history.fell_back;
    bool is_anonymous = fell_back && !exchange->route->fallback_credentials;
    struct attempt_order order = {
        .outbound =
            {
                .request = exchange->request,
                .pseudonym = exchange->engine->shared->pseudonym,
                .fallback = fell_back ? &exchange->route->fallback : NULL,
                .drop_credentials = is_anonymous,
                .added_key = exchange->added_key,
                .resume = exchange->reply->committed ? &exchange->resume : NULL,
            },
        .config = exchange->config,
        .timeouts = &exchange->policy->timeouts,
        .response_timeout_ms =
            response_timeout_ms(&exchange->policy->timeouts, exchange->traits.repeatable),
        .body = exchange->body,
        .session = exchange->session,
        .identity = is_anonymous ? NULL : exchange->route,
        .reply = exchange->reply,
    };
    steer_attempt(exchange, &order);
    if (exchange->engine->shared->rig)
        rigging_prepare_attempt(exchange, &order);
    struct attempt *attempt = attempt_new(exchange->engine, &order, exchange->owner);
    attempt->result.probe = ticket_is_probe(&exchange->ticket);
    if (exchange->verdict.action == ACTION_RESEND) {
        /* It stands in for the attempt that met a dead connection. */
        attempt->record = exchange->next;
    } else {
        count_attempt(exchange, kind);
        attempt->record = (struct attempt_record){
            .kind = kind,
            .start_ms = clock_now_ms() - exchange->started_ms,
            .delay_ms = exchange->next.delay_ms,
        };
    }
    memcpy(attempt->record.injected, order.injection.name, sizeof attempt->record.injected);
    exchange->next = (struct attempt_record){.kind = ATTEMPT_RETRY};
    return attempt;
}

static void list_attempt(struct exchange *exchange, struct attempt *attempt)
{
    struct attempt_record *entry = &attempt->record;
    entry->status = attempt->result.status;
    entry->failure = attempt->result.failure;
    entry->duration_ms = clock_now_ms() - exchange->started_ms - entry->start_ms;
    record_add_attempt(&exchange->record, entry);
}

void end_attempt(struct exchange *exchange, struct attempt **attempt)
{
    if (!*attempt)
        return;
    list_attempt(exchange, *attempt);
    attempt_free(*attempt);
    *attempt = NULL;
}

void end_request(struct exchange *exchange, enum outcome outcome)
{
    struct attempt *attempt = exchange->attempt;
    bool lingers = attempt && attempt->state == ATTEMPT_WHOLE && !attempt_has_settled(attempt);
    if (lingers)
        list_attempt(exchange, attempt);
    else
        end_attempt(exchange, &exchange->attempt);
    end_attempt(exchange, &exchange->hedge);
    ticket_count_outcome(&exchange->ticket, outcome, exchange->record.gave_up_waiting);
    if (!exchange->stream)
        ticket_close(&exchange->ticket);
    if (exchange->engine->shared->rig)
        rigging_report(exchange, outcome);
    exchange->record.outcome = outcome;
    exchange->record.duration_ms = clock_now_ms() - exchange->started_ms;
    recording_end(exchange->engine->shared, &exchange->record);
    exchange->step = lingers ? STEP_SETTLE : STEP_OVER;
    exchange->step_until_ms = clock_now_ms() + HOLD_MS;
}

struct stamp stamp_of(const struct exchange *exchange)
{
    return (struct stamp){exchange->record.attempt_count, exchange->record.reason};
}
