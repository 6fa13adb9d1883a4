/* Requests that wait for their upstream to take connections again. */
#include "upstream_private.h"

#include "retryd/policy/redial.h"

static bool is_up_to_breaker(const struct lease *lease)
{
    const struct breaker_policy *policy = &lease->policy->breaker;
    return lease->partition->host.breaker.mode == BREAKER_FORCED_OPEN ||
           (policy->enabled && policy->when_open == WHEN_OPEN_WAIT &&
            lease->partition->host.breaker.state != BREAKER_CLOSED);
}

/* A lease is out of the queue while it dials, so a dial that hangs holds up no other. */
static bool has_its_turn(struct lease *lease)
{
    struct partition *partition = lease->partition;
    if (lease->released_ms)
        return task_due(lease->owner, lease->released_ms);
    queue_join(&partition->diallers, lease);
    if (queue_has_older(&partition->diallers, lease) ||
        !task_due(lease->owner, MAX(partition->dialled_ms, lease->dialled_ms) + REDIAL_MS))
        return false;
    partition->dialled_ms = clock_now_ms();
    return true;
}

enum redial lease_ask_to_redial(struct lease *lease)
{
    HOLD(lock_of(lease));
    if (!is_up_to_breaker(lease) && !has_its_turn(lease))
        return REDIAL_LATER;
    queue_leave(lease);
    lease->released_ms = 0;
    lease->dialled_ms = clock_now_ms();
    return is_up_to_breaker(lease) ? REDIAL_IS_UP_TO_BREAKER : REDIAL_NOW;
}

void lease_note_connected(struct lease *lease, bool renews)
{
    HOLD(lock_of(lease));
    lease->partition->reachability = REACHED;
    if (renews)
        lease_take_permits_as_connected(lease);
    /* An upstream that refuses only some connections must not be dialled without pause. */
    queue_release(&lease->partition->diallers, REDIAL_MS);
}

void lease_note_down(struct lease *lease)
{
    HOLD(lock_of(lease));
    lease->partition->reachability = DOWN_FOR_LONG;
}
