/* Requests that wait for their upstream to take connections again. */
#include "upstream_private.h"

#include "retryd/policy/redial.h"

static bool is_up_to_breaker(const struct ticket *ticket)
{
    const struct breaker_policy *policy = &ticket->policy->breaker;
    return ticket->upstream->mode == BREAKER_FORCED_OPEN ||
           (policy->enabled && policy->when_open == WHEN_OPEN_WAIT &&
            ticket->gate->host.breaker.state != BREAKER_CLOSED);
}

/* The one that dials is out of the queue meanwhile, so a dial that hangs holds up no other. */
static bool has_its_turn(struct ticket *ticket)
{
    struct gate *gate = ticket->gate;
    if (ticket->released_ms)
        return task_due(ticket->owner, ticket->released_ms);
    queue_join(&gate->diallers, ticket);
    if (queue_has_older(&gate->diallers, ticket) ||
        !task_due(ticket->owner, MAX(gate->dialled_ms, ticket->dialled_ms) + REDIAL_MS))
        return false;
    gate->dialled_ms = clock_now_ms();
    return true;
}

enum redial ticket_ask_to_redial(struct ticket *ticket)
{
    HOLD(lock_of(ticket));
    if (!is_up_to_breaker(ticket) && !has_its_turn(ticket))
        return REDIAL_LATER;
    queue_leave(ticket);
    ticket->released_ms = 0;
    ticket->dialled_ms = clock_now_ms();
    return is_up_to_breaker(ticket) ? REDIAL_IS_UP_TO_BREAKER : REDIAL_NOW;
}

void ticket_note_connected(struct ticket *ticket, bool has_redialled)
{
    HOLD(lock_of(ticket));
    struct queue *queue = &ticket->gate->diallers;
    if (has_redialled)
        ticket_take_permits_as_connected(ticket);
    queue_wake_oldest(queue); /* and each that leaves wakes the next */
    for (int64_t place = 0, count = queue->length; place < count; place++) {
        struct ticket *waiter = TAILQ_FIRST(&queue->tickets);
        /* An upstream that refuses only some connections must not be dialled without pause. */
        waiter->released_ms =
            MAX(clock_now_ms() + redial_release_ms(place, count), waiter->dialled_ms + REDIAL_MS);
        queue_leave(waiter);
    }
}
