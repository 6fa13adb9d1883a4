/* The tasks of a loop that are ready to run: a queue for each lane. */
#pragma once

#include "retryd/io/loop.h"

struct lanes {
    TAILQ_HEAD(, task) queues[LANE_COUNT];
    size_t prompt_count, slow_count;
    unsigned last_slow; /* that was served */
};

void lanes_init(struct lanes *lanes);
void lanes_add(struct lanes *lanes, struct task *task, bool at_front);
void lanes_remove(struct lanes *lanes, struct task *task);
/* These return the next task, which stays queued. There must be one. The slow lanes take turns. */
struct task *lanes_next_prompt(const struct lanes *lanes);
struct task *lanes_next_slow(struct lanes *lanes);
