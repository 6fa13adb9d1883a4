#include "exchange_private.h"

static void succeed_or_fail(struct exchange *exchange)
{
    struct record *record = &exchange->record;
    bool took_more = exchange->attempt->record.kind != ATTEMPT_FIRST;
    if (record->reason != REASON_NONE)
        end_request(exchange, OUTCOME_FAILED);
    else
        end_request(exchange, took_more ? OUTCOME_RECOVERED : OUTCOME_OK);
}

/* ---- Giving up ---- */

/* Puts on record what the reason alone does not say. */
static void explain_reason(struct exchange *exchange)
{
    struct record *record = &exchange->record;
    const char *why = exchange->verdict.why;
    if (record->reason == REASON_BODY_TOO_LARGE) {
        record_set_detail(record, spool_why_not_replayable(exchange->body));
    } else if (record->reason && record->reason == exchange->verdict.reason &&
               why != reason_in_words(record->reason)) {
        char *both = xformat("%s%s%s", record->detail ? record->detail : "",
                             record->detail ? "; " : "", why);
        record_set_detail(record, both);
        free(both);
    }
}

/* As it would have come directly. */
static void send_cut(struct exchange *exchange)
{
    const struct response *response = exchange->attempt->response;
    exchange->record.status = response->head.status;
    reply_begin(exchange->reply, &response->head, response->framing, stamp_of(exchange));
    reply_body(exchange->reply, buffer_slice(&response->body));
    reply_cut(exchange->reply);
}

static bool has_cut_answer(const struct exchange *exchange)
{
    const struct attempt *attempt = exchange->attempt;
    return attempt && attempt->response &&
           !(exchange->kept &&
             status_set_has(&exchange->policy->retry.statuses, attempt->result.status));
}

static void send_kept(struct exchange *exchange)
{
    struct response *kept = exchange->kept;
    exchange->record.status = kept->head.status;
    reply_whole(exchange->reply, &kept->head, kept->framing, buffer_slice(&kept->body),
                buffer_slice(&kept->decoder.trailers), stamp_of(exchange));
}

static void send_failure(struct exchange *exchange)
{
    const struct failure_info *info = failure_info(exchange->last.failure);
    struct record *record = &exchange->record;
    bool refused = exchange->last.failure == FAILURE_BREAKER_OPEN;
    struct refusal refusal = refused ? ticket_refusal(&exchange->ticket) : (struct refusal){0};
    char *explanation = xformat("%s: %s%s%s%s%s.\nNot retried%s, because %s.",
                                ticket_upstream_name(&exchange->ticket), info->phrase,
                                *refusal.endpoint.text ? " for " : "", refusal.endpoint.text,
                                record->detail ? ": " : "", record->detail ? record->detail : "",
                                record->attempt_count > 1 ? " further" : "", exchange->verdict.why);
    struct problem problem = {
        .status = info->status,
        .phrase = info->phrase,
        .proxy_error = info->proxy_error,
        .explanation = explanation,
        .retry_after_ms = refused ? MAX(1, refusal.open_for_ms) : 0,
    };
    record->status = info->status;
    reply_problem(exchange->reply, &problem, stamp_of(exchange));
    free(explanation);
}

static bool loses_response(struct exchange *exchange)
{
    if (exchange->sabotage.action.kind != FAULT_LOSE_RESPONSE)
        return false;
    rigging_sever(exchange, REPLY_RESET);
    return true;
}

void give_up(struct exchange *exchange)
{
    if (loses_response(exchange))
        return;
    bool turned_away =
        exchange->record.attempt_count == 0 || exchange->last.failure == FAILURE_DENIED;
    if (exchange->reply->committed)
        reply_cut(exchange->reply);
    else if (has_cut_answer(exchange))
        send_cut(exchange);
    else if (exchange->kept)
        send_kept(exchange);
    else
        send_failure(exchange);
    explain_reason(exchange);
    end_request(exchange, turned_away ? OUTCOME_REJECTED : OUTCOME_FAILED);
}

/* ---- Taking an answer ---- */

static void settle_breaker(struct exchange *exchange)
{
    ticket_settle(&exchange->ticket, result_evidence(&exchange->last, &exchange->policy->breaker));
}

static void open_tunnel(struct exchange *exchange)
{
    struct attempt *attempt = exchange->attempt;
    exchange->stream = attempt_take_stream(attempt);
    exchange->record.status = attempt->result.status;
    exchange->session->spare_since_ms = clock_now_ms();
    if (exchange->request->is_connect) {
        reply_tunnel_established(exchange->reply);
    } else {
        settle_breaker(exchange);
        reply_switching_protocols(exchange->reply, &attempt->response->head, stamp_of(exchange));
    }
    succeed_or_fail(exchange);
}

static void commit(struct exchange *exchange)
{
    struct attempt *attempt = exchange->attempt;
    const struct response *response = attempt->response;
    settle_breaker(exchange);
    if (loses_response(exchange))
        return;
    explain_reason(exchange);
    if (exchange->policy->retry.resume && !exchange->history.fell_back)
        resume_init(&exchange->resume, exchange->request, &response->head, response->framing);
    if (attempt_peer(attempt))
        exchange->source = *attempt_peer(attempt);
    else if (exchange->resume.by_date)
        resume_fini(&exchange->resume);
    if (exchange_age_ms(exchange) >= LEAST_PATIENCE_MS && exchange_app(exchange))
        apps_note_waiting(&exchange->engine->shared->apps, exchange_app(exchange),
                          exchange_age_ms(exchange));
    exchange->resumed_at = -1;
    exchange->record.status = response->head.status;
    reply_begin(exchange->reply, &response->head, response->framing, stamp_of(exchange));
    attempt->body_limit = 0;
    /* Only bytes that nobody has to frame, filter or slow down. */
    if (response->framing.kind == FRAMING_LENGTH && !exchange->engine->shared->rig &&
        !resume_reads_body(&exchange->resume))
        attempt->bypass = exchange->reply->stream;
    exchange->step = STEP_RELAY;
}

static void accept_resumed(struct exchange *exchange)
{
    struct attempt *attempt = exchange->attempt;
    const struct response *response = attempt->response;
    const char *why = NULL;
    if (exchange->verdict.action == ACTION_GIVE_UP) {
        settle_breaker(exchange);
        record_set_detail(&exchange->record, "the upstream did not send the rest");
        give_up(exchange);
        return;
    }
    enum resume_fit fit =
        resume_accept(&exchange->resume, &response->head, response->framing, &why);
    settle_breaker(exchange);
    if (fit != RESUME_FITS) {
        attempt_fail(attempt, fit == RESUME_ASK_AGAIN ? FAILURE_CUT : FAILURE_NOT_RESUMED, why);
        judge_attempt(exchange);
        return;
    }
    count_for_upstream(exchange, METRIC_RESUMES, NULL);
    exchange->resumed_at = exchange->resume.next;
    exchange->step = STEP_RELAY;
}

void accept_answer(struct exchange *exchange)
{
    struct attempt *attempt = exchange->attempt;
    if (exchange->request->is_connect || attempt->result.status == 101) {
        open_tunnel(exchange);
        return;
    }
    struct framing framing = attempt->response->framing;
    if (exchange->reply->committed) {
        accept_resumed(exchange);
    } else if (framing.kind == FRAMING_LENGTH &&
               framing.length <= exchange->policy->retry.hold_response_bytes) {
        attempt->body_limit = framing.length;
        exchange->step = STEP_HOLD;
        exchange->step_until_ms = MIN(clock_now_ms() + HOLD_MS, exchange_cutoff_ms(exchange));
    } else {
        commit(exchange);
    }
}

bool step_hold(struct exchange *exchange)
{
    struct attempt *attempt = exchange->attempt;
    run_attempts(exchange);
    if (attempt->state == ATTEMPT_FAILED)
        judge_attempt(exchange);
    else if (attempt->state == ATTEMPT_WHOLE || task_due(exchange->owner, exchange->step_until_ms))
        commit(exchange);
    else
        return false;
    return true;
}

/* ---- Relaying it ---- */

static void handle_cut(struct exchange *exchange)
{
    if (exchange->resume.next > exchange->resumed_at) {
        history_renew(&exchange->history);
        exchange->deadline_ms = clock_now_ms() + exchange->traits.total_ms;
    }
    /* The probe's place was given back with the head. */
    exchange->attempt->result.probe = false;
    judge_attempt(exchange);
}

/* How far the body has gone past the place where the test rig is to cut it. */
static int64_t bytes_past_cut(const struct exchange *exchange)
{
    const struct fault_action *fault = &exchange->sabotage.action;
    return fault->kind == FAULT_CUT ? MAX(0, exchange->relayed_bytes - fault->amount) : 0;
}

/* Returns how much of the response's bytes it has taken. */
static size_t pass_on(struct exchange *exchange)
{
    struct buffer *body = &exchange->attempt->response->body;
    size_t count = tether_grant(&exchange->session->tether, DOWN, body->len);
    struct slice bytes = resume_filter(&exchange->resume, slice_first(buffer_slice(body), count));
    exchange->relayed_bytes += (int64_t)bytes.len;
    reply_body(exchange->reply, slice_first(bytes, bytes.len - (size_t)bytes_past_cut(exchange)));
    buffer_drop(body, count);
    return count;
}

bool step_relay(struct exchange *exchange)
{
    struct attempt *attempt = exchange->attempt;
    struct response *response = attempt->response;
    struct resume *resume = &exchange->resume;
    attempt_run(attempt);
    resume->next += attempt->bypassed;
    attempt->bypassed = 0;
    if (response->body.len && !reply_has_room(exchange->reply))
        return false;
    /* One piece a turn, so that a fast download holds nobody up. */
    if (pass_on(exchange) > 0 && (attempt->state < ATTEMPT_WHOLE || response->body.len))
        task_wake(exchange->owner);
    if (bytes_past_cut(exchange)) {
        rigging_sever(exchange, REPLY_CLOSE);
        return true;
    }
    if (response->body.len)
        return false;

    /* A resumed answer may go on past what the client asked for. */
    bool has_all = resume->validator && resume->next == resume->end && !resume->has_diverged &&
                   (exchange->reply->framing == FRAMING_LENGTH || exchange->resumed_at >= 0);
    if (resume->has_diverged)
        attempt_fail(attempt, FAILURE_NOT_RESUMED,
                     "the upstream sent other bytes for the same range");
    else if (attempt->state == ATTEMPT_WHOLE && resume_is_short(resume))
        attempt_fail(attempt, FAILURE_CUT, "the upstream sent only a part of the rest");
    if (attempt->state == ATTEMPT_WHOLE || has_all) {
        reply_finish(exchange->reply, buffer_slice(&response->decoder.trailers));
        succeed_or_fail(exchange);
    } else if (attempt->state == ATTEMPT_FAILED) {
        handle_cut(exchange);
    } else {
        return false;
    }
    return true;
}

/* An upstream may answer first and read on, so an upload is let finish while it moves. */
bool step_settle(struct exchange *exchange)
{
    struct attempt *attempt = exchange->attempt;
    attempt_run(attempt);
    bool uploads = exchange_is_finishing_upload(exchange);
    int64_t until_ms = MAX(exchange->step_until_ms,
                           MIN(attempt->progress_ms, clock_now_ms()) +
                               (uploads ? idle_timeout_ms(&exchange->policy->timeouts) : HOLD_MS));
    if (!attempt_has_settled(attempt) &&
        ((uploads && attempt_awaits_client(attempt)) || !task_due(exchange->owner, until_ms)))
        return false;
    if (attempt->result.status == 101)
        exchange->stream = attempt_take_stream(attempt);
    if (uploads && !exchange->stream) {
        log_message(exchange->engine->shared->log, LOG_LEVEL_WARNING,
                    "%s answered %d, and then did not take the rest of the request body",
                    endpoint_format(&exchange->request->url.endpoint).text, attempt->result.status);
    }
    exchange->step = STEP_OVER;
    return true;
}
