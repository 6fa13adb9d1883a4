#include "lanes.h"

void lanes_init(struct lanes *lanes)
{
    for (size_t i = 0; i < LANE_COUNT; i++)
        TAILQ_INIT(&lanes->queues[i]);
}

static size_t *count_for(struct lanes *lanes, const struct task *task)
{
    return task->lane == LANE_PROMPT ? &lanes->prompt_count : &lanes->slow_count;
}

void lanes_add(struct lanes *lanes, struct task *task, bool at_front)
{
    if (at_front)
        TAILQ_INSERT_HEAD(&lanes->queues[task->lane], task, link);
    else
        TAILQ_INSERT_TAIL(&lanes->queues[task->lane], task, link);
    ++*count_for(lanes, task);
    task->queued = true;
}

void lanes_remove(struct lanes *lanes, struct task *task)
{
    TAILQ_REMOVE(&lanes->queues[task->lane], task, link);
    --*count_for(lanes, task);
    task->queued = false;
}

struct task *lanes_next_prompt(const struct lanes *lanes)
{
    return TAILQ_FIRST(&lanes->queues[LANE_PROMPT]);
}

struct task *lanes_next_slow(struct lanes *lanes)
{
    do
        lanes->last_slow = lanes->last_slow % (LANE_COUNT - 1) + 1;
    while (TAILQ_EMPTY(&lanes->queues[lanes->last_slow]));
    return TAILQ_FIRST(&lanes->queues[lanes->last_slow]);
}

unsigned lane_for(struct slice peer)
{
    return LANE_FIRST_PEER + (unsigned)slice_hash(peer, 0) % (LANE_COUNT - LANE_FIRST_PEER);
}
