/* The event loop and its tasks.
 *
 * A task is an object's run function. Library callbacks only record what happened and wake a task;
 * the run function then looks at its object and the clock, and does whatever is due. So state
 * changes, and objects are freed, with no library frame beneath them. A wake may be spurious. The
 * clock stands still during a run. */
#pragma once

#include "retryd/base/slice.h"
#include "retryd/observe/clock.h"

#include <event2/event.h>
#include <sys/queue.h>

struct loop;

/* In each turn, the loop runs the tasks of the prompt lane. The other lanes then take turns for as
 * long again, if that has lately been usual, or for a millisecond. So a crowd of costly work delays
 * only other costly work. */
enum {
    LANE_PROMPT,
    LANE_BULK,       /* tasks that move large bodies */
    LANE_CLOSING,    /* connections that are over */
    LANE_FIRST_PEER, /* from here on, dials and handshakes */
    LANE_COUNT = 64,
};

struct task {
    struct loop *loop;
    void (*run)(struct task *task);
    struct event *timer;
    int64_t timer_ms;
    uint8_t lane;
    bool queued;
    bool awaits_timeout;
    _Atomic bool called; /* woken by another thread, and not yet queued */
    TAILQ_ENTRY(task) link, call_link;
};

/* Returns NULL if the system has no descriptor to spare. */
struct loop *loop_new(void);
void loop_free(struct loop *loop);
struct event_base *loop_base(struct loop *loop);
void loop_run(struct loop *loop);
void loop_stop(struct loop *loop);

enum { SCRATCH_BYTES = 64 * 1024 };
/* Returns SCRATCH_BYTES of memory to read into, valid until the caller returns. */
char *loop_scratch(struct loop *loop);

enum { PIPE_BYTES = 1024 * 1024, MAX_LENT_PIPES = 8 };
/* Returns the ends of the loop's pipe to splice through. Leave it empty, or borrow it. */
const int *loop_pipe(struct loop *loop);
/* Lends out the loop's pipe, with what is in it, until loop_take_pipe_back(). The loop makes itself
 * a new pipe. Returns false if none can be spared. */
bool loop_lend_pipe(struct loop *loop, int ends[2]);
void loop_take_pipe_back(struct loop *loop, const int ends[2]);

void task_init(struct task *task, struct loop *loop, void (*run)(struct task *task));
/* A task may call this on itself, within its own run. */
void task_fini(struct task *task);

/* Runs the task soon, but never from within this call. */
void task_wake(struct task *task);
/* Like task_wake(), but puts the task ahead of the others in its lane. */
void task_wake_first(struct task *task);
/* Like task_wake(), and the only function here that another thread may call. The caller must know
 * that the task still exists, as by holding the lock of a list that the task's object is on. */
void task_wake_from_afar(struct task *task);
/* Runs the task no later than `when_ms`. Only the earliest request is kept, so each run asks again
 * for every time that still matters. Nothing needs cancelling. */
void task_wake_at(struct task *task, int64_t when_ms);
/* Whether `when_ms` has come. If not, asks to be woken then. */
bool task_due(struct task *task, int64_t when_ms);
/* Whether a peer has had `limit_ms` since `since_ms`, not counting time for which the loop itself
 * was stalled. If not, asks to be woken when the time is up. */
bool task_timed_out(struct task *task, int64_t since_ms, int64_t limit_ms);
/* Returns the total time for which loops were stalled while a timeout was running. */
int64_t loops_lost_ms(void);

/* Moves a task to another lane. A task begins in LANE_PROMPT. */
void task_set_lane(struct task *task, unsigned lane);
unsigned lane_for(struct slice peer);
