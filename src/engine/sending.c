#include "exchange_private.h"

#include <inttypes.h>

enum { MAX_KEPT_BYTES = 64 * 1024 };

bool open_ticket(struct exchange *exchange)
{
    static const struct problem table_full = {
        503, "Too Many Upstreams", "connection_limit_reached",
        "requests to limits.max_upstreams other upstreams are under way", SECOND_MS};
    const struct route *route = exchange->route;
    const struct url *url =
        exchange->history.fell_back ? &route->fallback.url : &exchange->request->url;
    struct rig *rig = exchange->engine->shared->rig;
    const char *listener =
        rig && rig_singles_out(rig, exchange->session->listener) ? exchange->session->listener : "";
    const char *own_route = route && route->overrides[PART_BREAKER] ? route->named.name : "";
    char scope[2 * MAX_NAME_LENGTH + 2];
    stpcpy(stpcpy(stpcpy(scope, listener), *listener && *own_route ? "/" : ""), own_route);
    exchange->ticket = (struct ticket){
        .policy = exchange->policy,
        .owner = exchange->owner,
        .seniority = exchange->record.id,
        .has_own_budget = *listener,
        .method = exchange->request->is_connect ? SLICE("") : exchange->request->head.method,
        .path = exchange->request->url.path};
    if (ticket_open(&exchange->ticket, exchange->engine->shared->upstreams,
                    endpoint_format(&url->endpoint).text, *scope ? scope : NULL,
                    exchange->config->limits.max_upstreams))
        return true;
    exchange_abort(exchange, &table_full);
    return false;
}

static bool has_fallback(const struct exchange *exchange)
{
    const struct route *route = exchange->route;
    const struct request *request = exchange->request;
    /* A tunnel's contents are meant for the host that the client named. */
    return route && route->fallback.text && !request->is_connect &&
           (route->fallback.url.tls || !request->url.tls);
}

static struct situation situation_of(const struct exchange *exchange, const struct result *result)
{
    return (struct situation){
        .policy = exchange->policy,
        .traits = exchange->traits,
        .result = result,
        .replayable = !exchange->body || !spool_why_not_replayable(exchange->body),
        .committed = exchange->reply->committed,
        .resumable = exchange->resume.validator != NULL,
        .has_fallback = has_fallback(exchange),
        .age_ms = exchange_age_ms(exchange),
        .answer_by_ms = exchange->answer_by_ms,
        .time_left_ms = exchange->deadline_ms - clock_now_ms(),
    };
}

/* `result` is NULL to ask for a hedge. */
static struct verdict get_verdict(struct exchange *exchange, const struct result *result)
{
    struct situation situation = situation_of(exchange, result);
    struct attempt *attempt = result ? exchange->attempt : NULL;
    struct outlook outlook = ticket_report(&exchange->ticket, attempt ? result : NULL,
                                           attempt ? attempt_peer(attempt) : NULL);
    situation.budget_has_room = outlook.budget_has_room;
    situation.upstream_mostly_fails = outlook.mostly_fails;
    situation.random = random_unit(&exchange->engine->random);
    struct verdict verdict = decide(&situation, &exchange->history);
    if (verdict.draws_budget)
        ticket_spend_budget(&exchange->ticket);
    return verdict;
}

/* ---- Acting on a verdict ---- */

static void fall_back(struct exchange *exchange)
{
    count_for_upstream(exchange, METRIC_FALLBACKS, NULL);
    ticket_count_outcome(&exchange->ticket, OUTCOME_FAILED, false);
    exchange->wants_new_connection = false;
    ticket_close(&exchange->ticket);
    exchange->next.kind = ATTEMPT_FALLBACK;
    exchange->step = STEP_ADMIT;
    open_ticket(exchange);
}

/* The verdict is to send again, and the attempt that led to it has been dealt with. */
static void move_on(struct exchange *exchange)
{
    end_attempt(exchange, &exchange->attempt);
    if (exchange->verdict.action == ACTION_FALL_BACK) {
        fall_back(exchange);
        return;
    }
    if (exchange->reply->committed)
        exchange->next.kind = ATTEMPT_RESUME;
    if (exchange->verdict.action == ACTION_REDIAL) {
        exchange->step_since_ms = clock_now_ms();
        exchange->step = STEP_REDIAL;
        return;
    }
    exchange->next.delay_ms += exchange->verdict.delay_ms;
    exchange->step = STEP_BACKOFF;
    log_message(exchange->engine->shared->log, LOG_LEVEL_DEBUG, "#%" PRIu64 " goes again in %s",
                exchange->record.id, duration_format(exchange->verdict.delay_ms).text);
}

static void resend(struct exchange *exchange)
{
    exchange->next = exchange->attempt->record;
    attempt_free(exchange->attempt);
    exchange->attempt = begin_attempt(exchange, exchange->next.kind);
    log_message(exchange->engine->shared->log, LOG_LEVEL_DEBUG,
                "#%" PRIu64 " met a dead kept-alive connection and takes a new one",
                exchange->record.id);
}

static bool client_set_the_deadline(const struct exchange *exchange)
{
    return exchange->traits.cutoff_ms < cutoff_ms(&exchange->policy->timeouts);
}

static void judge(struct exchange *exchange, const struct result *result)
{
    struct attempt *attempt = exchange->attempt;
    exchange->last = *result;
    if ((result->failure || result->status >= FIRST_ERROR_STATUS) && exchange_app(exchange))
        exchange->answer_by_ms =
            apps_answer_by_ms(&exchange->engine->shared->apps, exchange_app(exchange));
    exchange->verdict = get_verdict(exchange, result);
    enum action action = exchange->verdict.action;
    if (action == ACTION_RESEND) {
        resend(exchange);
        return;
    }
    /* A probe is one attempt. Anything else counts by how the request ends at this upstream. */
    struct evidence evidence = result_evidence(result, &exchange->policy->breaker);
    bool client_was_hasty =
        client_set_the_deadline(exchange) && clock_now_ms() >= exchange->deadline_ms;
    bool answered = result->failure == FAILURE_NONE;
    if (result->probe || action == ACTION_FALL_BACK || (action == ACTION_GIVE_UP && !answered))
        ticket_settle(&exchange->ticket, client_was_hasty ? (struct evidence){0} : evidence);
    if (attempt && (action != ACTION_PROCEED || result_blames_replica(result)))
        steer_away(exchange, attempt);

    exchange->record.reason = action == ACTION_GIVE_UP ? exchange->verdict.reason : REASON_NONE;
    if (action == ACTION_PROCEED || (action == ACTION_GIVE_UP && answered)) {
        accept_answer(exchange);
    } else if (action == ACTION_GIVE_UP) {
        give_up(exchange);
    } else {
        exchange->step_until_ms = clock_now_ms() + exchange->verdict.delay_ms;
        if (!answered || exchange->reply->committed) {
            move_on(exchange);
            return;
        }
        attempt_stop_upload(attempt);
        attempt->body_limit = MAX_KEPT_BYTES;
        exchange->step = STEP_SET_ASIDE;
    }
}

void judge_attempt(struct exchange *exchange)
{
    const struct attempt *attempt = exchange->attempt;
    const struct result *result = &attempt->result;
    exchange->cause = *result;
    record_set_detail(&exchange->record, attempt->why);
    /* An older "not acted on" would mislead, now that this copy may have been. */
    if (result->sent && (!exchange->traits.repeatable ||
                         (exchange->traits.conditional && result_lost_the_answer(result)))) {
        response_free(exchange->kept);
        exchange->kept = NULL;
    }
    judge(exchange, result);
}

/* ---- The steps ---- */

bool step_admit(struct exchange *exchange)
{
    static const struct result refused = {.failure = FAILURE_BREAKER_OPEN,
                                          .retry_after_ms = NO_RETRY_AFTER};
    struct situation if_refused = situation_of(exchange, &refused);
    enum admission admission =
        ticket_ask(&exchange->ticket, !may_fall_back(&if_refused, &exchange->history));
    if (admission == WAITING && !task_due(exchange->owner, exchange->deadline_ms))
        return false;
    if (admission != ADMITTED) {
        judge(exchange, &refused);
        return true;
    }
    exchange->attempt = begin_attempt(exchange, exchange->next.kind);
    exchange->step = STEP_AWAIT;
    return true;
}

void run_attempts(struct exchange *exchange)
{
    struct attempt *attempt = exchange->attempt;
    attempt_run(attempt);
    steering_follow(exchange, attempt);
    if (exchange->hedge)
        attempt_run(exchange->hedge);
    /* timeouts.total stands still while an upload flows. */
    exchange->deadline_ms += attempt->upload_ms;
    attempt->upload_ms = 0;
}

static bool has_result(const struct attempt *attempt)
{
    return attempt && attempt->state > ATTEMPT_AWAITING;
}

static bool is_good_answer(const struct exchange *exchange, const struct attempt *attempt)
{
    return attempt->state != ATTEMPT_FAILED &&
           !status_set_has(&exchange->policy->retry.statuses, attempt->result.status);
}

static bool fits_aside(const struct response *response)
{
    return response->body.len <= MAX_KEPT_BYTES && response->framing.length <= MAX_KEPT_BYTES;
}

/* A real response, if it is whole and small, is better than none. */
static void keep_response(struct exchange *exchange, struct attempt *attempt)
{
    if (attempt->state != ATTEMPT_WHOLE || !fits_aside(attempt->response))
        return;
    response_free(exchange->kept);
    exchange->kept = attempt->response;
    attempt->response = NULL;
    /* In an outage, thousands of requests wait with one of these. */
    head_shrink(&exchange->kept->head);
    buffer_shrink(&exchange->kept->body);
}

/* The first good answer wins. A copy that fails drops out, and leaves it to the other. */
static void settle_race(struct exchange *exchange)
{
    struct attempt *first = exchange->attempt;
    struct attempt *second = exchange->hedge;
    if (!has_result(first) && !has_result(second))
        return;
    bool first_stays =
        has_result(first) ? is_good_answer(exchange, first) : !is_good_answer(exchange, second);
    exchange->attempt = first_stays ? first : second;
    exchange->hedge = first_stays ? second : first;
    struct attempt *loser = exchange->hedge;
    if (loser->state == ATTEMPT_RECEIVING)
        attempt_run(loser);
    keep_response(exchange, loser);
    end_attempt(exchange, &exchange->hedge);
}

static void consider_hedge(struct exchange *exchange)
{
    int64_t after_ms = ticket_hedge_after_ms(&exchange->ticket);
    if (exchange->history.hedged ||
        !task_due(exchange->owner, exchange->attempt->started_waiting_ms + after_ms) ||
        !ticket_breaker_is_closed(&exchange->ticket))
        return;
    struct verdict verdict = get_verdict(exchange, NULL);
    if (verdict.action != ACTION_HEDGE)
        return;
    exchange->verdict = verdict;
    exchange->hedge = begin_attempt(exchange, ATTEMPT_HEDGE);
    exchange->hedge->started_waiting_ms = exchange->attempt->started_waiting_ms;
    attempt_run(exchange->hedge);
    task_wake(exchange->owner);
}

/* Only a copy that does no harm if it is acted on may be left unanswered. */
static bool app_is_about_to_leave(struct exchange *exchange)
{
    return exchange->answer_by_ms && exchange->kept && !exchange->reply->committed &&
           traits_allow_repeat(&exchange->traits) &&
           task_due(exchange->owner, exchange->started_ms + exchange->answer_by_ms);
}

static void answer_before_app_leaves(struct exchange *exchange)
{
    ticket_settle(&exchange->ticket, result_evidence(&exchange->cause, &exchange->policy->breaker));
    exchange->verdict = verdict_on_leaving_app();
    exchange->record.reason = exchange->verdict.reason;
    give_up(exchange);
}

bool step_await(struct exchange *exchange)
{
    run_attempts(exchange);
    if (exchange->hedge)
        settle_race(exchange);
    struct attempt *attempt = exchange->attempt;
    if (has_result(attempt)) {
        if (attempt->response)
            ticket_note_latency(&exchange->ticket, clock_now_ms() - attempt->started_waiting_ms);
    } else if (app_is_about_to_leave(exchange)) {
        answer_before_app_leaves(exchange);
        return true;
    } else if (!attempt_awaits_client(attempt) &&
               task_due(exchange->owner, exchange_cutoff_ms(exchange))) {
        end_attempt(exchange, &exchange->hedge);
        attempt_time_out(attempt, client_set_the_deadline(exchange)
                                      ? "no response within Retryd-Timeout"
                                      : "no response within timeouts.total");
    } else {
        consider_hedge(exchange);
        return false;
    }
    judge_attempt(exchange);
    return true;
}

bool step_set_aside(struct exchange *exchange)
{
    struct attempt *attempt = exchange->attempt;
    attempt_run(attempt);
    int64_t head_ms = exchange->step_until_ms - exchange->verdict.delay_ms;
    if (attempt->state == ATTEMPT_RECEIVING && fits_aside(attempt->response) &&
        !task_due(exchange->owner, MIN(head_ms + HOLD_MS, exchange->deadline_ms)))
        return false;
    if (attempt->state == ATTEMPT_RECEIVING && clock_now_ms() >= exchange->deadline_ms) {
        exchange->record.reason = REASON_DEADLINE;
        accept_answer(exchange);
        return true;
    }
    keep_response(exchange, attempt);
    move_on(exchange);
    return true;
}

bool step_backoff(struct exchange *exchange)
{
    if (!task_due(exchange->owner, exchange->step_until_ms))
        return false;
    if (clock_now_ms() >= exchange->deadline_ms) {
        /* The timer ran late. An attempt now would be cut off before it had connected. */
        struct result last = exchange->last;
        last.failure = last.failure ? last.failure : FAILURE_RESPONSE_TIMEOUT;
        judge(exchange, &last);
        return true;
    }
    exchange->step = STEP_ADMIT;
    return true;
}

bool step_redial(struct exchange *exchange)
{
    enum redial turn = ticket_ask_to_redial(&exchange->ticket);
    if (turn == REDIAL_LATER && !task_due(exchange->owner, exchange->step_until_ms))
        return false;
    exchange->next.delay_ms += clock_now_ms() - exchange->step_since_ms;
    if (turn == REDIAL_IS_UP_TO_BREAKER) {
        exchange->step = STEP_ADMIT;
    } else if (clock_now_ms() >= exchange->step_until_ms) {
        struct result last = exchange->last;
        judge(exchange, &last);
    } else {
        exchange->attempt = begin_attempt(exchange, exchange->next.kind);
        exchange->attempt->is_redial = true;
        exchange->step = STEP_AWAIT;
    }
    return true;
}
