/* A request in the queue of those that share a rate limit. */
#include "upstream_private.h"

#include <math.h>

enum { MAX_IDLE_PACERS = 1024 };

static void forget(struct upstream *upstream, struct pacer *pacer)
{
    // NOLINTNEXTLINE(clang-analyzer-*): it cannot follow the head of the table
    HASH_DEL(upstream->pacers, pacer);
    upstream->table->pacer_count--;
    free(pacer);
}

void pacers_clear(struct upstream *upstream)
{
    for (struct pacer *pacer = upstream->pacers, *next = NULL; pacer; pacer = next) {
        next = pacer->hh.next;
        pacer->pace = (struct pace){0};
        queue_wake_oldest(&pacer->queue);
        if (pacer->leases == 0)
            forget(upstream, pacer);
    }
}

void pacer_release(struct lease *lease)
{
    struct upstream *upstream = lease->upstream;
    struct pacer *oldest = upstream->pacers;
    lease->pacer->leases--;
    lease->pacer = NULL;
    while (upstream->table->pacer_count > MAX_IDLE_PACERS && oldest && oldest->leases)
        oldest = oldest->hh.next;
    if (upstream->table->pacer_count > MAX_IDLE_PACERS && oldest)
        forget(upstream, oldest);
}

void lease_join_pace(struct lease *lease, uint64_t key)
{
    HOLD(lock_of(lease));
    struct upstream *upstream = lease->upstream;
    struct pacer *pacer = NULL;
    HASH_FIND(hh, upstream->pacers, &key, sizeof key, pacer);
    if (pacer) {
        HASH_DEL(upstream->pacers, pacer); /* so that the one unused longest is first */
    } else {
        pacer = xmemdup(&(struct pacer){key}, sizeof *pacer);
        queue_init(&pacer->queue);
        upstream->table->pacer_count++;
    }
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow the table's head in HASH_DEL
    HASH_ADD(hh, upstream->pacers, key, sizeof key, pacer);
    pacer->leases++;
    lease->pacer = pacer;
}

enum admission lease_ask_pace(struct lease *lease, int64_t deadline_ms)
{
    HOLD(lock_of(lease));
    struct pacer *pacer = lease->pacer;
    bool is_first = !queue_has_older(&pacer->queue, lease);
    int64_t turn_ms =
        is_first ? pace_ask(&pacer->pace, clock_now_ms()) : (int64_t)pacer->pace.next_ms;
    bool has_turn = is_first && turn_ms == 0;
    if (has_turn || turn_ms >= deadline_ms || task_due(lease->owner, deadline_ms)) {
        queue_leave(lease);
        return has_turn ? ADMITTED : REFUSED;
    }
    queue_join(&pacer->queue, lease);
    pacer->held_ms = clock_now_ms();
    if (is_first)
        task_wake_at(lease->owner, turn_ms);
    return WAITING;
}

void pacer_note_result(const struct lease *lease, const struct result *result)
{
    struct pacer *pacer = lease->pacer;
    int64_t now_ms = clock_now_ms();
    if (result_status(result) == 429)
        pace_note_refused(&pacer->pace, now_ms - result->duration_ms,
                          MIN(result->retry_after_ms, max_retry_after_ms(&lease->policy->retry)),
                          now_ms);
    else if (!result->failure && result->status < 500)
        pace_note_accepted(&pacer->pace,
                           pacer->queue.length ||
                               now_ms - result->duration_ms - pacer->held_ms <= SECOND_MS,
                           now_ms);
}

json_t *pacers_to_json(const struct upstream *upstream)
{
    double rate = 0;
    json_int_t queues = 0;
    json_int_t waiting = 0;
    for (const struct pacer *pacer = upstream->pacers; pacer; pacer = pacer->hh.next) {
        if (!pacer->pace.is_on || (double)clock_now_ms() > pacer->pace.next_ms + MINUTE_MS)
            continue;
        queues++;
        rate += pacer->pace.rate;
        waiting += pacer->queue.length;
    }
    return queues ? json_pack("{sI sf sI}", "queues", queues, "per_second", round(rate * 10) / 10,
                              "waiting", waiting)
                  : json_null();
}

int64_t lease_pace_wait_ms(const struct lease *lease)
{
    HOLD(lock_of(lease));
    return (int64_t)lease->pacer->pace.next_ms - clock_now_ms();
}
