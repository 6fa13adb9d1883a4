/* A blocking connect() that waits for our dial. It stays trapped, since only so can it be told the
 * dial's error. But a signal or its SO_SNDTIMEO ends the wait, as they would directly. */
#pragma once

#include "retryd/io/loop.h"
#include "retryd/os/capture.h"

/* Nothing tells of a signal for a trapped thread, so we look, after a tenth of the wait so far. */
enum { LEAST_LOOK_MS = 10, MOST_LOOK_MS = 100 };

struct waiter {
    struct trap trap; /* its id is 0 if no call waits */
    int64_t since_ms, until_ms;
    int64_t next_look_ms; /* for a signal */
    int64_t gone_ms;      /* by then, a call that has been let go for a signal has returned */
};

/* `fd` is the call's socket, which is held at the gate. Wake the task afterwards. */
void waiter_begin(struct waiter *waiter, const struct trap *trap, int fd);
/* Call it on each run of `task` while the dial is in progress. */
void waiter_run(struct waiter *waiter, struct task *task);
/* Fails the call, if one waits. With an `error` of 0, the kernel's own connect() takes over. */
void waiter_answer(struct waiter *waiter, int error);
/* Has the call, if one waits, connect to its target without us. */
void waiter_send_directly(struct waiter *waiter);
/* Whether a call may still be in the kernel, where it would take a failed dial for a success or a
 * reset. If so, asks for `task` to be woken when it has left. */
bool waiter_is_leaving(const struct waiter *waiter, struct task *task);
