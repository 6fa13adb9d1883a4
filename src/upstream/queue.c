/* Requests that wait their turn, oldest first. */
#include "upstream_private.h"

#include "retryd/policy/redial.h"

void queue_init(struct queue *queue)
{
    TAILQ_INIT(&queue->leases);
}

void queue_join(struct queue *queue, struct lease *lease)
{
    if (lease->queue == queue)
        return;
    queue_leave(lease);
    lease->queue = queue;
    /* New requests go last. Those that come back from a try belong near the front. */
    if (queue->length++ == 0 ||
        TAILQ_LAST(&queue->leases, lease_list)->seniority < lease->seniority) {
        TAILQ_INSERT_TAIL(&queue->leases, lease, link);
        return;
    }
    struct lease *younger = TAILQ_FIRST(&queue->leases);
    while (younger->seniority < lease->seniority)
        younger = TAILQ_NEXT(younger, link);
    TAILQ_INSERT_BEFORE(younger, lease, link);
}

void queue_append(struct queue *queue, struct lease *lease)
{
    if (lease->queue == queue)
        return;
    queue_leave(lease);
    lease->queue = queue;
    queue->length++;
    TAILQ_INSERT_TAIL(&queue->leases, lease, link);
}

void queue_release(struct queue *queue, int64_t least_gap_ms)
{
    queue_wake_oldest(queue); /* and each that leaves wakes the next */
    for (int64_t place = 0, count = queue->length; place < count; place++) {
        struct lease *waiter = TAILQ_FIRST(&queue->leases);
        waiter->released_ms = MAX(clock_now_ms() + redial_release_ms(place, count),
                                  waiter->dialled_ms + least_gap_ms);
        queue_leave(waiter);
    }
}

void queue_leave(struct lease *lease)
{
    struct queue *queue = lease->queue;
    if (!queue)
        return;
    lease->queue = NULL;
    queue->length--;
    TAILQ_REMOVE(&queue->leases, lease, link);
    queue_wake_oldest(queue);
}

bool queue_has_older(const struct queue *queue, const struct lease *lease)
{
    return queue->length && TAILQ_FIRST(&queue->leases)->seniority < lease->seniority;
}

void queue_wake_oldest(struct queue *queue)
{
    if (queue->length)
        task_wake_from_afar(TAILQ_FIRST(&queue->leases)->owner);
}
