#include "exchange.h"

#include "retryd/base/account.h"

/* What the advice on retry.hold_response suggests. */
enum { ADVISED_HOLD_BYTES = 4 * MIB };

/* Puts the verdict's reason on record, with what the reason alone does not say. */
static void record_reason(struct exchange *exchange)
{
    struct record *record = exchange->order->record;
    const struct verdict *verdict = &exchange->verdict;
    exchange->has_failed = verdict->action == ACTION_GIVE_UP;
    record->reason = exchange->has_failed ? verdict->reason : REASON_NONE;
    if (record->reason) {
        struct situation situation = situation_of(exchange, &exchange->last);
        record->advice = verdict_advice(verdict, &situation);
    }
    if (record->reason == REASON_BREAKER_OPEN && lease_refusal(&exchange->lease).is_forced)
        record->advice = ADVICE_FORCED;
    if (record->reason == REASON_BODY_TOO_LARGE) {
        record_set_detail(record, spool_why_not_replayable(exchange->order->body));
    } else if (record->reason && verdict->why != reason_in_words(record->reason)) {
        char *both = xformat("%s%s%s", record->detail ? record->detail : "",
                             record->detail ? "; " : "", verdict->why);
        record_set_detail(record, both);
        free(both);
    }
}

/* ---- Taking an answer ---- */

static enum step hold(struct exchange *exchange)
{
    struct attempt *attempt = exchange->attempt;
    struct framing framing = attempt->response->framing;
    if (framing.kind != FRAMING_LENGTH ||
        framing.length >
            (int64_t)memory_fit((size_t)exchange->order->policy->retry.hold_response_bytes))
        return STEP_COMMIT;
    attempt_run(attempt, (struct demand){0}, framing.length);
    if (attempt->state == ATTEMPT_FAILED)
        return STEP_JUDGE;
    return attempt->state == ATTEMPT_WHOLE || exchange_is_due(exchange, exchange->step_until_ms)
               ? STEP_COMMIT
               : STEP_HOLD;
}

enum step step_hold(struct exchange *exchange)
{
    struct attempt *attempt = exchange->attempt;
    enum step next = hold(exchange);
    /* Only the report on a whole answer can wait for the conclusion. */
    if (attempt->state != ATTEMPT_WHOLE && attempt->report.result) {
        lease_report(&exchange->lease, attempt->report);
        attempt->report.result = NULL;
    }
    return next;
}

enum step step_commit(struct exchange *exchange)
{
    const struct order *order = exchange->order;
    const struct attempt *attempt = exchange->attempt;
    struct response *response = attempt->response;
    /* The permit is settled later for a success, once whole, and for a tunnel, once used. */
    if (order->request->is_connect)
        exchange->evidence = (struct evidence){0};
    if (order->request->is_connect || response->head.status >= 300)
        settle_permit(exchange);
    record_reason(exchange);
    prepare_to_resume(exchange);
    exchange->retry_state.copies = 0;
    if (exchange_age_ms(exchange) >= LEAST_PATIENCE_MS && exchange_app(exchange))
        apps_note_waiting(exchange->engine->apps, exchange_app(exchange),
                          exchange_age_ms(exchange));
    exchange->committed = true;
    exchange->event = (struct call_event){EVENT_HEAD, .response = response};
    return STEP_RELAY;
}

enum step step_join(struct exchange *exchange)
{
    if (catch_up(exchange, exchange->attempt)) {
        end_race(exchange);
        exchange->relay->resumed_at = exchange->relay->resume.next;
        return STEP_RELAY;
    }
    if (race(exchange))
        return STEP_AWAIT;
    return exchange->attempt->state == ATTEMPT_FAILED && !exchange->event.kind ? STEP_JUDGE
                                                                               : STEP_JOIN;
}

/* ---- Relaying the answer ---- */

static bool has_all(const struct exchange *exchange)
{
    const struct attempt *attempt = exchange->attempt;
    const struct resume *resume = &exchange->relay->resume;
    bool is_by_range = resume->way && resume->way != RESUME_BY_PREFIX;
    /* A resumed answer may go on past what the client asked for. */
    return (attempt->state == ATTEMPT_WHOLE && !resume_is_short(resume)) ||
           (is_by_range && resume->next == resume->end &&
            (attempt->response->framing.kind == FRAMING_LENGTH ||
             exchange->relay->resumed_at >= 0));
}

/* What a live stream has said cannot be said again, so it is worth no hash from then on. */
static void notice_live_stream(struct exchange *exchange)
{
    exchange->is_live |= exchange->attempt->has_paused && !exchange->has_length &&
                         !traits_are_of_download(&exchange->order->traits);
    if (exchange->is_live && exchange->relay->resume.way == RESUME_BY_PREFIX &&
        exchange->relay->resume.next)
        resume_fini(&exchange->relay->resume);
}

/* A response that has moved on since its last trouble meets the next with all its retries again. */
static void renew_after_progress(struct exchange *exchange)
{
    if (exchange->relay->resume.next <= exchange->relay->resumed_at &&
        exchange->attempt->held <= exchange->relay->most_held)
        return;
    exchange->relay->most_held = MAX(exchange->relay->most_held, exchange->attempt->held);
    retry_state_renew(&exchange->retry_state);
    exchange->deadline_ms = clock_now_ms() + exchange->order->traits.total_ms;
}

/* The attempt has nothing for the client now. */
static enum step await_more(struct exchange *exchange)
{
    struct attempt *attempt = exchange->attempt;
    if (attempt->state == ATTEMPT_WHOLE)
        attempt_fail(attempt, FAILURE_CUT, "the upstream sent only a part of the rest");
    bool is_replaced = race(exchange);
    if (!is_replaced && (attempt->state != ATTEMPT_FAILED || exchange->event.kind))
        return STEP_RELAY;
    if (exchange->relay->resumed_at < 0 && !is_replaced)
        exchange->could_have_held = exchange->has_length &&
                                    attempt->response->framing.length <= ADVISED_HOLD_BYTES &&
                                    clock_now_ms() < exchange->step_until_ms;
    renew_after_progress(exchange);
    return is_replaced ? STEP_AWAIT : STEP_JUDGE;
}

/* Other requests wait for a probe, so it counts as a success once its body has flowed a while. */
static void end_long_probe(struct exchange *exchange)
{
    if (!lease_is_probe(&exchange->lease) || !exchange_is_due(exchange, exchange->step_until_ms))
        return;
    settle_permit(exchange);
    lease_ask(&exchange->lease, (struct application){0});
}

/* A gRPC call that has begun well tells how it went only in its trailers. */
static void finish_whole_answer(struct exchange *exchange)
{
    const struct result *result = &exchange->attempt->result;
    struct record *record = exchange->order->record;
    if (result->status / 100 == 2 && !exchange->order->request->is_connect)
        lease_note_body(&exchange->lease, true);
    if (result->grpc_code)
        exchange->evidence = result_evidence(result, &exchange->order->policy->breaker);
    if (grpc_code_is_server_error(result->grpc_code) && !exchange->has_failed) {
        exchange->has_failed = true;
        record->reason = REASON_PERMANENT_ERROR;
        record->advice =
            result->grpc_code == GRPC_DEADLINE_EXCEEDED ? ADVICE_TIME : ADVICE_GRPC_CODES;
    }
    finish(exchange, exchange->has_failed                              ? OUTCOME_FAILED
                     : exchange->attempt->record.kind != ATTEMPT_FIRST ? OUTCOME_RECOVERED
                                                                       : OUTCOME_OK);
}

enum step step_relay(struct exchange *exchange)
{
    struct attempt *attempt = exchange->attempt;
    struct demand demand = exchange->demand;
    if (exchange->relay->resumed_at >= 0 || resume_reads_body(&exchange->relay->resume) ||
        attempt->response->framing.kind != FRAMING_LENGTH)
        demand.sink = NULL;
    if (attempt->state < ATTEMPT_WHOLE)
        attempt_run(attempt, demand, 0);
    end_long_probe(exchange);
    bool has_data = attempt->body.len || attempt->spliced || attempt->filler.len;
    if (has_data) {
        end_race(exchange);
        exchange->retry_state.copies = 0;
    }
    if ((attempt->body.len || attempt->filler.len) && demand.paused)
        return STEP_RELAY;
    if (attempt->filler.len) {
        exchange->event = (struct call_event){EVENT_DATA, .data = &attempt->filler};
        return STEP_RELAY;
    }
    exchange->relay->resume.next += attempt->spliced;
    attempt->body.len = resume_deliver(&exchange->relay->resume, buffer_slice(&attempt->body)).len;
    notice_live_stream(exchange);
    /* Finish before the last bytes go, or the client's next request could meet a stale breaker. */
    if (has_all(exchange))
        finish_whole_answer(exchange);
    if (attempt->body.len || attempt->spliced)
        exchange->event =
            (struct call_event){EVENT_DATA, .data = &attempt->body, .spliced = attempt->spliced};
    attempt->spliced = 0;
    if (exchange->is_finished || exchange->event.kind)
        return exchange->is_finished ? STEP_END : STEP_RELAY;
    if (has_data)
        task_wake(exchange->order->owner);
    return await_more(exchange);
}

enum step step_end(struct exchange *exchange)
{
    struct attempt *attempt = exchange->attempt;
    exchange->event = (struct call_event){EVENT_END, .trailers = &attempt->trailers,
                                          .is_abrupt = attempt->ended_abruptly};
    return STEP_LINGER;
}

/* An upstream may answer first and read on, so the upload may finish as long as it moves. */
enum step step_linger(struct exchange *exchange)
{
    struct attempt *attempt = exchange->attempt;
    const struct order *order = exchange->order;
    /* With no upload and no tunnel, nothing can follow the response. */
    if (!order->body && !order->request->is_connect && attempt->result.status != 101 &&
        attempt->state == ATTEMPT_WHOLE) {
        exchange->event.kind = EVENT_CLOSED;
        return STEP_OVER;
    }
    if (attempt->state == ATTEMPT_WHOLE)
        exchange->event = attempt_run(attempt, (struct demand){0}, 0);
    bool uploads = attempt_uploads(attempt) || (attempt->steering.has_unsent &&
                                                !attempt->stops_upload && !exchange->event.kind);
    order->progress->is_going_out = uploads;
    bool must_finish = uploads || attempt->result.status == 101;
    int64_t patience_ms = must_finish ? idle_timeout_ms(&order->policy->timeouts) : HOLD_MS;
    if (attempt->state == ATTEMPT_WHOLE && !exchange->event.kind &&
        (attempt_awaits_client(attempt) ||
         !exchange_is_due(exchange, attempt->progress_ms + patience_ms)))
        return STEP_LINGER;
    if (uploads)
        log_message(exchange->engine->log, LOG_LEVEL_WARNING,
                    "%s answered %d, and then did not take the rest of the request body",
                    host_port_format(&order->request->url.host_port).text, attempt->result.status);
    if (!exchange->event.kind)
        exchange->event.kind = EVENT_CLOSED;
    return STEP_OVER;
}

/* ---- Giving up ---- */

static char *explain_failure(struct exchange *exchange, const struct refusal *refusal)
{
    const struct record *record = exchange->order->record;
    return xformat(
        "%s: %s%s%s%s%s.\nNot retried%s, because %s.%s%s", lease_upstream_name(&exchange->lease),
        failure_info(exchange->last.failure)->phrase, *refusal->endpoint.text ? " for " : "",
        refusal->endpoint.text, record->detail ? ": " : "", record->detail ? record->detail : "",
        record->attempt_count > 1 ? " further" : "", exchange->verdict.why,
        refusal->is_forced ? "\n" : "",
        refusal->is_forced ? advice_info(ADVICE_FORCED)->sentence : "");
}

/* Whether to report the client's deadline as passed. Waits end a little before that deadline, but a
 * timeout still counts, since without retryd the silence would have lasted until then. */
static bool has_outlasted_client(const struct exchange *exchange)
{
    const struct order *order = exchange->order;
    bool has_timed_out = failure_info(exchange->last.failure)->status == 504;
    return client_set_the_deadline(exchange) &&
           exchange_age_ms(exchange) >=
               (has_timed_out ? order->traits.total_ms : order->traits.cutoff_ms);
}

static enum step answer_in_place(struct exchange *exchange, enum outcome outcome)
{
    const struct failure_info *info = failure_info(exchange->last.failure);
    bool refused = exchange->last.failure == FAILURE_BREAKER_OPEN;
    struct refusal refusal = refused ? lease_refusal(&exchange->lease) : (struct refusal){0};
    char *explanation = explain_failure(exchange, &refusal);
    record_reason(exchange);
    int64_t retry_after_ms = refused ? MAX(1, refusal.open_for_ms) : 0;
    if (exchange->last.failure == FAILURE_PACED)
        retry_after_ms = MAX(1, lease_pace_wait_ms(&exchange->lease));
    enum step next = exchange_fail(
        exchange, outcome,
        &(struct problem){info->status, info->phrase, info->proxy_error, explanation,
                          .retry_after_ms = retry_after_ms,
                          .is_past_deadline = has_outlasted_client(exchange),
                          .is_network_failure =
                              refusal.had_no_answer || result_is_network_failure(&exchange->last)});
    free(explanation);
    return next;
}

enum step step_give_up(struct exchange *exchange)
{
    const struct order *order = exchange->order;
    struct attempt *attempt = exchange->attempt;
    bool turned_away =
        order->progress->attempts_begun == 0 || exchange->last.failure == FAILURE_DENIED;
    enum outcome outcome = turned_away ? OUTCOME_REJECTED : OUTCOME_FAILED;
    if (exchange->committed) {
        if (!exchange->last.failure)
            record_set_detail(order->record, "the upstream did not send the rest");
        if (exchange->evidence.health != HEALTH_UNREACHABLE && !exchange->last.is_collateral &&
            exchange->last.failure != FAILURE_LOCAL)
            exchange->evidence.health = HEALTH_BAD;
        record_reason(exchange);
        return exchange_fail(exchange, outcome, NULL);
    }
    /* Pass a cut answer on as it came, unless its status is retryable and a whole one is kept. */
    if (attempt && attempt->response &&
        !(exchange->kept &&
          status_set_has(&order->policy->retry.statuses, attempt->result.status))) {
        call_free(exchange->kept, DISPOSAL_KEEP);
        exchange->kept = attempt_take_answer(attempt);
    }
    if (!exchange->kept)
        return answer_in_place(exchange, outcome);
    record_reason(exchange);
    finish(exchange, outcome);
    return STEP_REPLAY;
}

enum step step_replay(struct exchange *exchange)
{
    exchange->event = call_next(exchange->kept, exchange->demand);
    return STEP_REPLAY;
}
