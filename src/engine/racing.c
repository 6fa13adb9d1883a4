/* The wait for an answer, and the copies that race an attempt which has gone silent. Before the
 * exchange has committed they race for the head, and afterwards for the next byte of the body. */
#include "exchange.h"

/* A redirect may be what a link that works only once says to a second copy. So it wins only when
 * the first has been silent for this long. */
enum { REDIRECT_WINS_AFTER_MS = 14000 };

/* The client gets the hints of only one attempt. It may be waiting for a 100 from any. */
static bool passes_on(struct exchange *exchange, struct attempt *attempt,
                      const struct response *interim)
{
    bool is_hint = interim->head.status != 100;
    if (is_hint && !exchange->has_given_hints)
        exchange->has_given_hints = attempt->gives_hints = true;
    return !exchange->committed && (!is_hint || attempt->gives_hints);
}

void await_head(struct exchange *exchange, struct attempt *attempt)
{
    struct demand demand = {.paused = exchange->demand.paused && !exchange->committed};
    for (bool goes_on = true; goes_on && !attempt_has_result(attempt) && !exchange->event.kind;) {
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

/* ---- Starting a copy ---- */

static bool is_copy_due(struct exchange *exchange)
{
    const struct attempt *attempt = exchange->attempt;
    if (exchange->order->policy->retry.hedge.per_mille && !exchange->committed &&
        !exchange->copies[0] && exchange->retry_state.copies == 0)
        exchange->lacks_percentile = lease_hedge_after_ms(&exchange->lease) == FOREVER_MS;
    struct situation situation = situation_of(exchange, NULL);
    int64_t silence_ms = silence_before_copy_ms(&situation, &exchange->retry_state);
    if (silence_ms == FOREVER_MS || attempt->was_paused || lease_is_probe(&exchange->lease))
        return false;
    /* Progress renews the count of copies, though earlier ones may still run. */
    if (exchange->copies[COUNT_OF(exchange->copies) - 1])
        return false;
    if (silence_ms == SETTING_AUTO)
        return exchange_is_due(exchange,
                               attempt->waiting_since_ms + lease_hedge_after_ms(&exchange->lease));
    /* A slow dial has a race of its own, and only one attempt at a time can read the body. */
    if (attempt->state == ATTEMPT_CONNECTING ||
        (exchange->order->body && !spool_is_free(exchange->order->body)))
        return false;
    int64_t heard_ms = attempt->progress_ms;
    for (size_t i = 0; i < COUNT_OF(exchange->copies); i++) {
        if (exchange->copies[i] && exchange->order->body &&
            exchange->copies[i]->state == ATTEMPT_CONNECTING)
            return false;
        heard_ms = MAX(heard_ms, exchange->copies[i] ? exchange->copies[i]->progress_ms : 0);
    }
    return task_timed_out(exchange->order->owner, MAX(heard_ms, exchange->copied_ms), silence_ms);
}

static void start_copy(struct exchange *exchange)
{
    exchange->may_race = lease_ask(&exchange->lease, (struct application){0}) == ADMITTED;
    exchange->copied_ms = clock_now_ms();
    task_wake(exchange->order->owner);
    struct verdict verdict =
        exchange->may_race ? get_verdict(exchange, NULL) : (struct verdict){ACTION_PROCEED};
    if (verdict.action != ACTION_HEDGE) {
        exchange->may_race &= !is_hedging(exchange);
        return;
    }
    exchange->verdict = verdict;
    exchange->wants_new_connection = !is_hedging(exchange);
    if (!is_hedging(exchange))
        steering_note_tried(exchange, exchange->attempt);
    struct attempt **place = &exchange->copies[exchange->copies[0] != NULL];
    *place = begin_attempt(exchange, ATTEMPT_HEDGE);
    (*place)->waiting_since_ms = exchange->attempt->waiting_since_ms;
}

/* ---- Settling it ---- */

static void close_ranks(struct exchange *exchange)
{
    if (exchange->copies[0])
        return;
    exchange->copies[0] = exchange->copies[1];
    exchange->copies[1] = NULL;
}

static void promote(struct exchange *exchange, struct attempt **copy)
{
    if (!is_hedging(exchange) && !exchange->committed)
        keep_response(exchange, exchange->attempt);
    drop_loser(exchange, &exchange->attempt);
    exchange->attempt = *copy;
    *copy = NULL;
    close_ranks(exchange);
}

static bool is_bad(const struct exchange *exchange, const struct attempt *attempt)
{
    return attempt->state == ATTEMPT_FAILED ||
           status_set_has(&exchange->order->policy->retry.statuses,
                          result_status(&attempt->result));
}

enum standing_in_race { RUNNING, WON, LOST };

static enum standing_in_race race_for_head(struct exchange *exchange, const struct attempt *copy)
{
    int status = copy->result.status;
    if (is_bad(exchange, copy))
        return LOST;
    if (is_hedging(exchange) || status / 100 == 2 || status == 304)
        return WON;
    if (status / 100 != 3)
        return LOST;
    return exchange_is_due(exchange, copy->waiting_since_ms + REDIRECT_WINS_AFTER_MS) ? WON
                                                                                      : RUNNING;
}

static enum standing_in_race race_for_body(struct exchange *exchange, struct attempt *copy)
{
    bool has_caught_up = copy->state != ATTEMPT_FAILED && catch_up(exchange, copy);
    if (has_caught_up && copy->state == ATTEMPT_RECEIVING)
        attempt_run(copy, (struct demand){0}, 0);
    if (copy->state == ATTEMPT_FAILED)
        return LOST;
    if (has_caught_up &&
        (copy->body.len || copy->state == ATTEMPT_WHOLE || copy->held > exchange->attempt->held))
        return WON;
    /* Until it has overtaken the attempt, its filler keeps the client waiting. */
    if (has_caught_up && copy->filler.len && !exchange->demand.paused)
        exchange->event = (struct call_event){EVENT_DATA, .data = &copy->filler};
    return RUNNING;
}

static bool run_copies(struct exchange *exchange)
{
    for (size_t i = 0; i < COUNT_OF(exchange->copies) && !exchange->event.kind; i++) {
        struct attempt **copy = &exchange->copies[i];
        if (*copy)
            await_head(exchange, *copy);
        if (!*copy || !attempt_has_result(*copy))
            continue;
        enum standing_in_race standing =
            exchange->committed ? race_for_body(exchange, *copy) : race_for_head(exchange, *copy);
        if (standing == WON) {
            promote(exchange, copy);
            end_race(exchange);
            return true;
        }
        if (standing == LOST)
            drop_loser(exchange, copy);
    }
    close_ranks(exchange);
    return false;
}

bool race(struct exchange *exchange)
{
    const struct attempt *attempt = exchange->attempt;
    bool is_settled = exchange->step == STEP_AWAIT ? attempt_has_result(attempt)
                                                   : attempt->state >= ATTEMPT_WHOLE;
    if (exchange->copies[0] && is_settled && !is_bad(exchange, attempt))
        end_race(exchange);
    if (exchange->copies[0] && run_copies(exchange))
        return true;
    /* An attempt that has failed drops out, and the oldest copy goes on in its place. */
    if (exchange->copies[0] && is_settled && !exchange->event.kind) {
        promote(exchange, &exchange->copies[0]);
        return true;
    }
    if (!is_settled && exchange->may_race && !exchange->event.kind && is_copy_due(exchange))
        start_copy(exchange);
    return false;
}
