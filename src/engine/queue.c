/* Requests that wait their turn, oldest first. */
#include "upstream_private.h"

void queue_init(struct queue *queue)
{
    TAILQ_INIT(&queue->tickets);
}

void queue_join(struct queue *queue, struct ticket *ticket)
{
    if (ticket->queue == queue)
        return;
    queue_leave(ticket);
    ticket->queue = queue;
    /* New requests go last. Those that come back from a try belong near the front. */
    if (queue->length++ == 0 ||
        TAILQ_LAST(&queue->tickets, ticket_list)->seniority < ticket->seniority) {
        TAILQ_INSERT_TAIL(&queue->tickets, ticket, link);
        return;
    }
    struct ticket *younger = TAILQ_FIRST(&queue->tickets);
    while (younger->seniority < ticket->seniority)
        younger = TAILQ_NEXT(younger, link);
    TAILQ_INSERT_BEFORE(younger, ticket, link);
}

void queue_leave(struct ticket *ticket)
{
    struct queue *queue = ticket->queue;
    if (!queue)
        return;
    ticket->queue = NULL;
    queue->length--;
    TAILQ_REMOVE(&queue->tickets, ticket, link);
    queue_wake_oldest(queue);
}

bool queue_has_older(const struct queue *queue, const struct ticket *ticket)
{
    return queue->length && TAILQ_FIRST(&queue->tickets)->seniority < ticket->seniority;
}

void queue_wake_oldest(struct queue *queue)
{
    if (queue->length)
        task_wake_from_afar(TAILQ_FIRST(&queue->tickets)->owner);
}
