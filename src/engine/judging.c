#include "exchange.h"

#include <inttypes.h>

static bool has_fallback(const struct order *order)
{
    const struct route *route = order->route;
    /* A tunnel's contents are meant for the host that the client named. */
    return route && route->fallback.text && !order->request->is_connect &&
           (route->fallback.url.tls || !order->request->url.tls);
}

struct situation situation_of(const struct exchange *exchange, const struct result *result)
{
    const struct order *order = exchange->order;
    return (struct situation){
        .policy = order->policy,
        .traits = order->traits,
        .result = result,
        .replayable = !order->body || !spool_why_not_replayable(order->body),
        .committed = exchange->committed,
        .resumable = exchange->committed && exchange->relay->resume.way != RESUME_NEVER,
        .has_length = exchange->has_length,
        .is_live = exchange->is_live,
        .could_have_held = exchange->could_have_held,
        .lacks_percentile = exchange->lacks_percentile,
        .has_fallback = has_fallback(order),
        .age_ms = exchange_age_ms(exchange),
        .answer_by_ms = exchange->answer_by_ms,
        .time_left_ms = exchange->deadline_ms - clock_now_ms(),
    };
}

static void add_outlook(struct situation *situation, struct outlook outlook)
{
    situation->budget_has_room = outlook.budget_has_room;
    situation->upstream_mostly_fails = outlook.mostly_fails;
    situation->reachability = outlook.reachability;
    situation->outage_ms = outlook.outage_ms;
    situation->is_paced = outlook.is_paced;
    /* A CONNECT names no path, so it goes by what its upstream has been asked for before. */
    situation->traits.names_download |=
        situation->traits.opens_for_requests && outlook.serves_downloads;
}

struct verdict get_verdict(struct exchange *exchange, const struct result *result)
{
    struct attempt *attempt = result ? exchange->attempt : NULL;
    bool is_first_answer = attempt && !result->failure && !exchange->committed;
    struct report report = {attempt ? result : NULL, attempt ? &attempt->steering.peer : NULL,
                            is_first_answer ? clock_now_ms() - attempt->waiting_since_ms : -1};
    struct situation situation = situation_of(exchange, result);
    /* An answer that is simply taken needs no outlook, so one lock can serve for all of its end. */
    if (is_first_answer && !worth_another_try(&situation, &exchange->retry_state))
        attempt->report = report;
    else
        add_outlook(&situation, lease_report(&exchange->lease, report));
    situation.random = random_unit(&exchange->engine->random);
    struct verdict verdict = decide(&situation, &exchange->retry_state);
    if (verdict.draws_budget)
        lease_spend_budget(&exchange->lease);
    if (verdict.has_waited_in_vain)
        lease_note_down(&exchange->lease);
    if (result && result->failure == FAILURE_CUT && exchange->retry_state.retries &&
        (verdict.reason == REASON_DEADLINE || verdict.reason == REASON_EXHAUSTED))
        lease_note_body(&exchange->lease, false);
    if (verdict.spares_breaker) {
        exchange->evidence = (struct evidence){0};
        lease_forget_outage(&exchange->lease);
    }
    return verdict;
}

static void take_result(struct exchange *exchange, const struct attempt *attempt)
{
    const struct order *order = exchange->order;
    const struct result *result = &attempt->result;
    exchange->cause = exchange->last = *result;
    exchange->last.probe = lease_is_probe(&exchange->lease);
    bool client_was_hasty = result->failure && client_set_the_deadline(exchange) &&
                            clock_now_ms() >= exchange->deadline_ms;
    exchange->evidence =
        client_was_hasty ? (struct evidence){0} : result_evidence(result, &order->policy->breaker);
    order->progress->was_on_kept_connection = attempt->steering.reused;
    record_set_detail(order->record, attempt->why);
    /* A kept response implies "not acted on", which misleads now that this copy may have been. */
    if (result->sent && (!order->traits.repeatable ||
                         (order->traits.conditional && result_lost_the_answer(result)))) {
        call_free(exchange->kept, DISPOSAL_KEEP);
        exchange->kept = NULL;
    }
    if (result_is_error(result) && exchange_app(exchange))
        exchange->answer_by_ms = apps_answer_by_ms(exchange->engine->apps, exchange_app(exchange));
}

/* A quiet CI log could be taken for a hang. */
static void announce_outage(struct exchange *exchange)
{
    const struct result *cause = &exchange->cause;
    const struct verdict *verdict = &exchange->verdict;
    int64_t left_ms = MIN(exchange->order->started_ms + exchange->retry_state.retry_by_ms,
                          exchange->deadline_ms) -
                      clock_now_ms();
    if (!exchange->lease.rides_outages || left_ms <= 0 ||
        !lease_takes_announcement(&exchange->lease,
                                  verdict->action == ACTION_RETRY ? verdict->delay_ms : 0, left_ms))
        return;
    char status[MAX_DIGITS + 1];
    digits_write(status, result_status(cause));
    char *text = xformat("%s is failing (%s); waiting for it for up to %s",
                         lease_upstream_name(&exchange->lease),
                         cause->failure ? failure_info(cause->failure)->name : status,
                         duration_format((left_ms + SECOND_MS - 1) / SECOND_MS * SECOND_MS).text);
    log_notice(exchange->engine->log, text);
    free(text);
}

/* Ends the current attempt after a verdict to send again, and picks the step that follows. */
static enum step move_on(struct exchange *exchange)
{
    const struct verdict *verdict = &exchange->verdict;
    end_attempt(exchange, &exchange->attempt);
    if (verdict->action == ACTION_FALL_BACK) {
        count_for_upstream(exchange, METRIC_FALLBACKS, NULL);
        lease_conclude(&exchange->lease, (struct conclusion){.outcome = OUTCOME_FAILED});
        exchange->next_kind = ATTEMPT_FALLBACK;
        exchange->wants_new_connection = false;
        return STEP_OPEN;
    }
    announce_outage(exchange);
    exchange->next_kind = exchange->committed ? ATTEMPT_RESUME : exchange->next_kind;
    exchange->next_delay_ms += verdict->delay_ms;
    exchange->next_delay_cause = verdict->delay_cause;
    if (verdict->action == ACTION_REDIAL)
        return STEP_REDIAL;
    log_message(exchange->engine->log, LOG_LEVEL_DEBUG, "#%" PRIu64 " goes again in %s",
                exchange->order->record->id, duration_format(verdict->delay_ms).text);
    return STEP_BACKOFF;
}

enum step step_judge(struct exchange *exchange)
{
    struct attempt *attempt = exchange->attempt;
    const struct result *result = &exchange->last;
    struct progress *progress = exchange->order->progress;
    progress->has_waited = true;
    if (attempt && (attempt->result.failure || !exchange->committed))
        end_race(exchange);
    if (attempt)
        take_result(exchange, attempt);
    exchange->verdict = get_verdict(exchange, result);
    enum action action = exchange->verdict.action;
    bool is_answered = attempt && !result->failure;
    progress->was_answered = is_answered;
    if (action == ACTION_RESEND && result->unprocessed)
        steer_away(exchange, attempt);
    if (action == ACTION_RESEND)
        return STEP_SEND;
    /* A probe counts by this one attempt; any other request by how it ends at this upstream. */
    if (action == ACTION_FALL_BACK || (result->probe && action != ACTION_PROCEED))
        settle_permit(exchange);
    if (attempt && (action != ACTION_PROCEED || result_blames_replica(result)))
        steer_away(exchange, attempt);

    if (action == ACTION_GIVE_UP && (!is_answered || exchange->committed))
        return STEP_GIVE_UP;
    if (action == ACTION_PROCEED || action == ACTION_GIVE_UP) {
        exchange->step_until_ms = MIN(clock_now_ms() + HOLD_MS, exchange_cutoff_ms(exchange));
        /* An upload that goes on beside the answer waits for nothing. */
        progress->has_waited = exchange->committed || !progress->is_going_out;
        return exchange->committed ? STEP_JOIN : STEP_HOLD;
    }
    exchange->step_until_ms = clock_now_ms() + exchange->verdict.delay_ms;
    return is_answered && !exchange->committed ? STEP_SET_ASIDE : move_on(exchange);
}

enum step step_set_aside(struct exchange *exchange)
{
    struct attempt *attempt = exchange->attempt;
    int64_t head_ms = exchange->step_until_ms - exchange->verdict.delay_ms;
    if (read_aside(attempt) &&
        !exchange_is_due(exchange, MIN(head_ms + HOLD_MS, exchange->deadline_ms)))
        return STEP_SET_ASIDE;
    if (attempt->state == ATTEMPT_RECEIVING && clock_now_ms() >= exchange->deadline_ms) {
        exchange->verdict =
            (struct verdict){ACTION_GIVE_UP, REASON_DEADLINE, reason_in_words(REASON_DEADLINE)};
        return STEP_COMMIT;
    }
    keep_response(exchange, attempt);
    return move_on(exchange);
}

enum step step_backoff(struct exchange *exchange)
{
    int64_t window_end_ms = exchange->order->started_ms + exchange->retry_state.retry_by_ms;
    if (!exchange_is_due(exchange, exchange->step_until_ms))
        return STEP_BACKOFF;
    bool has_turn = lease_may_retry(&exchange->lease);
    if (!has_turn && !exchange_is_due(exchange, MIN(window_end_ms, exchange->deadline_ms)) &&
        !app_is_about_to_leave(exchange))
        return STEP_BACKOFF;
    if (exchange->lease.rides_outages)
        exchange->next_delay_ms += clock_now_ms() - exchange->step_until_ms;
    if (has_turn && clock_now_ms() < exchange->deadline_ms)
        return STEP_ADMIT;
    /* The timer ran late, and an attempt now would be cut off before it had connected. */
    if (has_turn && !exchange->last.failure)
        exchange->last.failure = FAILURE_RESPONSE_TIMEOUT;
    return STEP_JUDGE;
}

enum step step_redial(struct exchange *exchange)
{
    enum redial turn = lease_ask_to_redial(&exchange->lease);
    bool is_late = exchange_is_due(exchange, exchange->step_until_ms);
    if (turn == REDIAL_LATER && !is_late)
        return STEP_REDIAL;
    /* The verdict's delay was an upper bound, so book only the time that was really waited. */
    exchange->next_delay_ms -= exchange->step_until_ms - clock_now_ms();
    if (turn == REDIAL_IS_UP_TO_BREAKER)
        return STEP_ADMIT;
    return is_late ? STEP_JUDGE : STEP_SEND;
}
