#include "exchange.h"

#include <assert.h>

#define TO(step) (1U << STEP_##step)

const unsigned step_successors[STEP_OVER] = {
    [STEP_OPEN] = TO(ADMIT) | TO(SEND) | TO(OVER),
    [STEP_ADMIT] = TO(SEND) | TO(JUDGE),
    [STEP_SEND] = TO(AWAIT),
    [STEP_AWAIT] = TO(JUDGE) | TO(GIVE_UP),
    [STEP_JUDGE] = TO(SEND) | TO(SET_ASIDE) | TO(BACKOFF) | TO(REDIAL) | TO(OPEN) | TO(HOLD) |
                   TO(JOIN) | TO(GIVE_UP),
    [STEP_SET_ASIDE] = TO(BACKOFF) | TO(OPEN) | TO(COMMIT),
    [STEP_BACKOFF] = TO(ADMIT) | TO(JUDGE),
    [STEP_REDIAL] = TO(SEND) | TO(ADMIT) | TO(JUDGE),
    [STEP_HOLD] = TO(COMMIT) | TO(JUDGE),
    [STEP_COMMIT] = TO(RELAY),
    [STEP_JOIN] = TO(RELAY) | TO(JUDGE) | TO(AWAIT),
    [STEP_RELAY] = TO(END) | TO(JUDGE) | TO(AWAIT),
    [STEP_END] = TO(LINGER),
    [STEP_GIVE_UP] = TO(REPLAY) | TO(OVER),
    [STEP_REPLAY] = 0,
    [STEP_LINGER] = TO(OVER),
};

static struct call_event drive(struct call *call, struct demand demand)
{
    static enum step (*const steps[STEP_OVER])(struct exchange *) = {
        [STEP_OPEN] = step_open,       [STEP_ADMIT] = step_admit,
        [STEP_SEND] = step_send,       [STEP_AWAIT] = step_await,
        [STEP_JUDGE] = step_judge,     [STEP_SET_ASIDE] = step_set_aside,
        [STEP_BACKOFF] = step_backoff, [STEP_REDIAL] = step_redial,
        [STEP_HOLD] = step_hold,       [STEP_COMMIT] = step_commit,
        [STEP_JOIN] = step_join,       [STEP_RELAY] = step_relay,
        [STEP_GIVE_UP] = step_give_up, [STEP_REPLAY] = step_replay,
        [STEP_END] = step_end,         [STEP_LINGER] = step_linger,
    };
    struct exchange *exchange = CONTAINER_OF(call, struct exchange, call);
    assert(exchange->step != STEP_OVER);
    exchange->demand = demand;
    exchange->event = NO_EVENT;
    for (enum step next;
         !exchange->event.kind && (next = steps[exchange->step](exchange)) != exchange->step;) {
        assert(step_successors[exchange->step] >> next & 1);
        if (exchange->engine->on_step)
            exchange->engine->on_step(exchange->step, next);
        exchange->step = next;
    }
    exchange->event.outcome = exchange->outcome;
    exchange->event.has_met_refusal = exchange->has_met_refusal;
    return exchange->event;
}

/* Notes a client that left during retries. Without retryd, it would have seen the failure. */
static void note_leaving(struct exchange *exchange)
{
    if (!exchange->retry_state.has_failed || !exchange->order->progress->attempts_begun ||
        exchange->step >= STEP_HOLD)
        return;
    if (!exchange->committed && exchange_app(exchange))
        apps_note_leaving(exchange->engine->apps, exchange_app(exchange),
                          exchange_age_ms(exchange));
    exchange->order->record->gave_up_waiting = exchange->step != STEP_AWAIT;
}

/* An app that closes a live stream, or a body that flows, has not given up on anything. */
static const char *what_is_awaited(const struct exchange *exchange)
{
    enum { NOTICEABLE_SILENCE_MS = 250 };
    const struct attempt *attempt = exchange->attempt;
    if (exchange->step == STEP_RELAY &&
        (attempt->was_paused || exchange->is_live ||
         (!exchange->has_length && !exchange->order->traits.names_download) ||
         (clock_now_ms() - attempt->progress_ms < NOTICEABLE_SILENCE_MS &&
          exchange_age_ms(exchange) < SECOND_MS)))
        return NULL;
    if (exchange->step == STEP_BACKOFF || exchange->step == STEP_SET_ASIDE)
        return "to retry";
    if (exchange->committed || exchange->step == STEP_HOLD)
        return "for the rest of the body";
    if (exchange->step == STEP_ADMIT)
        return "for its turn at a breaker or a rate limit";
    return attempt && attempt->state != ATTEMPT_CONNECTING ? "for an answer" : "for a connection";
}

static void free_exchange(struct call *call, struct parting parting)
{
    struct exchange *exchange = CONTAINER_OF(call, struct exchange, call);
    if (!exchange->is_finished) {
        if (parting.outcome == OUTCOME_CANCELLED) {
            note_leaving(exchange);
            exchange->order->record->awaited = what_is_awaited(exchange);
        } else if (!exchange->committed)
            exchange->evidence = (struct evidence){0};
        finish(exchange, parting.outcome);
    } else if (exchange->lease.upstream && parting.disposal == DISPOSAL_KEEP) {
        lease_note_connected(&exchange->lease, true);
        exchange->evidence = (struct evidence){HEALTH_GOOD};
        settle_permit(exchange);
    }
    lease_close(&exchange->lease);
    if (exchange->attempt)
        attempt_free(exchange->attempt);
    call_free(exchange->kept, DISPOSAL_KEEP);
    if (exchange->relay)
        resume_fini(&exchange->relay->resume);
    recycle(exchange->relay);
    free(exchange->tried);
    free(exchange->added_key);
    recycle_sized(exchange, sizeof *exchange);
}

struct call *exchange_start(struct service *service, struct order *order)
{
    struct exchange *exchange = xmalloc(sizeof *exchange);
    *exchange = (struct exchange){
        .call = {drive, free_exchange},
        .engine = CONTAINER_OF(service, struct engine, service),
        .order = order,
        .deadline_ms = clock_now_ms() + order->traits.total_ms,
        .may_race = true,
    };
    if (order->traits.needs_key)
        exchange->added_key = new_idempotency_key();
    return &exchange->call;
}
