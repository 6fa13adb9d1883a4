#include "retryd/io/loop.h"

#include "lanes.h"
#include "limits/idlers.h"
#include "retryd/base/memory.h"
#include "retryd/base/thread.h"
#include "retryd/os/events.h"
#include "retryd/os/sockets.h"
#include "stalls.h"

#include <unistd.h>

/* A turn runs the prompt tasks that were ready, and this many more. Then the sockets are looked at,
 * so that a task that keeps waking itself holds nobody up. */
enum { EXTRA_RUNS = 16 };
enum { RECENT_TURNS = 8 };

struct loop {
    struct event_base *base;
    bool is_stopped;
    struct lanes ready;
    int64_t recent_prompt_ms; /* a running sum over about RECENT_TURNS */
    int64_t rest_until_ms;    /* of the slow lanes */
    struct stalls stalls;
    struct task pulse; /* beats only while `timeouts` is above 0 */
    size_t timeouts;   /* how many tasks await a timeout */
    struct idlers idlers;
    int pipe[2];
    int lent_pipes;
    pthread_mutex_t calls_lock;
    TAILQ_HEAD(, task) called; /* by other threads */
    int bell_fd;
    struct event *bell;
    char scratch[SCRATCH_BYTES];
};

static void forget_timeout(struct task *task)
{
    task->loop->timeouts -= task->awaits_timeout;
    task->awaits_timeout = false;
}

static void run_task(struct task *task, int64_t now_ms)
{
    struct loop *loop = task->loop;
    lanes_remove(&loop->ready, task);
    forget_timeout(task);
    if (now_ms >= loop->stalls.pulse_ms)
        stalls_note_pulse(&loop->stalls, now_ms);
    clock_hold_at(now_ms);
    task->run(task);
    clock_release();
}

/* They keep their half under a lasting load, but do not double the delay of a burst. */
static void run_slow_lanes(struct loop *loop, int64_t turn_began_ms)
{
    int64_t now_ms = clock_now_ms();
    int64_t prompt_ms = now_ms - turn_began_ms;
    int64_t usual_ms = loop->recent_prompt_ms / RECENT_TURNS;
    int64_t until_ms = now_ms + MAX(1, MIN(prompt_ms, usual_ms));
    loop->recent_prompt_ms += prompt_ms - usual_ms;
    for (; now_ms < until_ms && loop->ready.slow_count; now_ms = clock_now_ms())
        run_task(lanes_next_slow(&loop->ready), now_ms);
    /* After a step that has overrun, the requests that it has held up get a moment to finish. */
    loop->rest_until_ms = now_ms + (now_ms - until_ms) / 3;
}

static void run_turn(struct loop *loop)
{
    struct lanes *ready = &loop->ready;
    int64_t began_ms = clock_now_ms();
    size_t most = ready->prompt_count + EXTRA_RUNS;
    for (size_t runs = 0; runs < most && ready->prompt_count; runs++)
        run_task(lanes_next_prompt(ready), runs ? clock_now_ms() : began_ms);
    if (ready->slow_count && began_ms >= loop->rest_until_ms)
        run_slow_lanes(loop, began_ms);
}

static void run_pulse(struct task *task)
{
    struct loop *loop = task->loop;
    if (loop->timeouts == 0)
        loop->stalls.pulse_ms = FOREVER_MS;
    task_wake_at(task, loop->stalls.pulse_ms);
}

static void on_bell(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct loop *loop = context;
    HOLD(&loop->calls_lock);
    os_take_notices(fd);
    for (struct task *task = TAILQ_FIRST(&loop->called); task; task = TAILQ_NEXT(task, call_link)) {
        task->called = false;
        task_wake(task);
    }
    TAILQ_INIT(&loop->called);
}

static struct event_base *new_base(void)
{
    struct event_config *wishes = must(event_config_new());
    event_config_require_features(wishes, EV_FEATURE_ET);
    event_config_set_flag(wishes, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME |
                                      EVENT_BASE_FLAG_IGNORE_ENV);
    struct event_base *base = event_base_new_with_config(wishes);
    event_config_free(wishes);
    return base;
}

static void close_and_free(struct loop *loop)
{
    const int descriptors[] = {loop->bell_fd, loop->pipe[0], loop->pipe[1]};
    for (size_t i = 0; i < COUNT_OF(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    free(loop);
}

/* libevent gets our allocator, as it keeps a small block for good for each descriptor it sees. */
static void share_recycler(void)
{
    event_set_mem_functions(xmalloc, xrealloc, recycle);
}

struct loop *loop_new(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, share_recycler);
    struct loop *loop = xcalloc(sizeof *loop);
    loop->bell_fd = os_notifier();
    loop->pipe[0] = loop->pipe[1] = -1;
    if (loop->bell_fd >= 0 && os_splice_pipe(loop->pipe, PIPE_BYTES) == 0)
        loop->base = new_base();
    if (!loop->base) {
        close_and_free(loop);
        return NULL;
    }
    lanes_init(&loop->ready);
    loop->stalls.pulse_ms = FOREVER_MS;
    task_init(&loop->pulse, loop, run_pulse);
    TAILQ_INIT(&loop->called);
    pthread_mutex_init(&loop->calls_lock, NULL);
    loop->bell = must(event_new(loop->base, loop->bell_fd, EV_READ | EV_PERSIST, on_bell, loop));
    event_add(loop->bell, NULL);
    idlers_init(&loop->idlers, loop);
    return loop;
}

void loop_free(struct loop *loop)
{
    if (!loop)
        return;
    idlers_fini(&loop->idlers);
    task_fini(&loop->pulse);
    event_free(loop->bell);
    event_base_free(loop->base);
    close_and_free(loop);
}

struct event_base *loop_base(struct loop *loop)
{
    return loop->base;
}

struct idlers *loop_idlers(struct loop *loop)
{
    return &loop->idlers;
}

void loop_run(struct loop *loop)
{
    const struct lanes *ready = &loop->ready;
    for (loop->is_stopped = false; !loop->is_stopped;) {
        bool has_work = ready->prompt_count || ready->slow_count;
        event_base_loop(loop->base, has_work ? EVLOOP_ONCE | EVLOOP_NONBLOCK : EVLOOP_ONCE);
        if (!loop->is_stopped)
            run_turn(loop);
    }
}

void loop_stop(struct loop *loop)
{
    loop->is_stopped = true;
    event_base_loopbreak(loop->base);
}

char *loop_scratch(struct loop *loop)
{
    return loop->scratch;
}

const int *loop_pipe(struct loop *loop)
{
    return loop->pipe;
}

bool loop_lend_pipe(struct loop *loop, int ends[2])
{
    int fresh[2];
    if (loop->lent_pipes == MAX_LENT_PIPES || !room_is_ample() ||
        os_splice_pipe(fresh, PIPE_BYTES) != 0)
        return false;
    loop->lent_pipes++;
    descriptors_count(+2);
    memcpy(ends, loop->pipe, sizeof fresh);
    memcpy(loop->pipe, fresh, sizeof fresh);
    return true;
}

void loop_take_pipe_back(struct loop *loop, const int ends[2])
{
    loop->lent_pipes--;
    descriptors_count(-2);
    close(ends[0]);
    close(ends[1]);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct task *task = context;
    task->timer_ms = FOREVER_MS;
    task_wake(task);
}

void task_init(struct task *task, struct loop *loop, void (*run)(struct task *task))
{
    *task = (struct task){
        .loop = loop,
        .run = run,
        .timer = must(evtimer_new(loop->base, on_timer, task)),
        .timer_ms = FOREVER_MS,
    };
}

void task_fini(struct task *task)
{
    if (task->queued)
        lanes_remove(&task->loop->ready, task);
    forget_timeout(task);
    if (task->called) {
        HOLD(&task->loop->calls_lock);
        TAILQ_REMOVE(&task->loop->called, task, call_link);
    }
    event_free(task->timer);
}

void task_wake_from_afar(struct task *task)
{
    struct loop *loop = task->loop;
    HOLD(&loop->calls_lock);
    if (task->called)
        return;
    if (TAILQ_EMPTY(&loop->called))
        os_notify(loop->bell_fd);
    task->called = true;
    TAILQ_INSERT_TAIL(&loop->called, task, call_link);
}

static void enqueue(struct task *task, bool at_front)
{
    if (!task->queued)
        lanes_add(&task->loop->ready, task, at_front);
}

void task_wake(struct task *task)
{
    enqueue(task, false);
}

void task_wake_first(struct task *task)
{
    enqueue(task, true);
}

void task_set_lane(struct task *task, unsigned lane)
{
    bool moves = task->queued && task->lane != lane;
    if (moves)
        lanes_remove(&task->loop->ready, task);
    task->lane = (uint8_t)lane;
    if (moves)
        lanes_add(&task->loop->ready, task, false);
}

NEVER_INLINE static void set_timer(struct task *task, int64_t when_ms)
{
    int64_t wait_ms = MAX(0, when_ms - clock_now_ms());
    task->timer_ms = when_ms;
    evtimer_add(task->timer, (&(struct timeval){.tv_sec = (time_t)(wait_ms / 1000),
                                                .tv_usec = (suseconds_t)(wait_ms % 1000 * 1000)}));
}

void task_wake_at(struct task *task, int64_t when_ms)
{
    if (when_ms < task->timer_ms)
        set_timer(task, when_ms);
}

bool task_due(struct task *task, int64_t when_ms)
{
    if (clock_now_ms() >= when_ms)
        return true;
    task_wake_at(task, when_ms);
    return false;
}

bool task_timed_out(struct task *task, int64_t since_ms, int64_t limit_ms)
{
    struct loop *loop = task->loop;
    if (since_ms + limit_ms >= FOREVER_MS)
        return false;
    if (task_due(task, since_ms + limit_ms) &&
        task_due(task, since_ms + limit_ms + stalls_lost_ms(&loop->stalls, since_ms)))
        return true;
    loop->timeouts += !task->awaits_timeout;
    task->awaits_timeout = true;
    if (loop->stalls.pulse_ms == FOREVER_MS) {
        loop->stalls.pulse_ms = clock_now_ms() + PULSE_MS;
        task_wake_at(&loop->pulse, loop->stalls.pulse_ms);
    }
    return false;
}
