#include "retryd/base/thread.h"

#include "retryd/base/memory.h"

#include <signal.h>

/* The usual stack of 8 MiB a thread would count against a limit on address space or data. */
#ifdef RETRYD_SANITIZED
enum { STACK_BYTES = 2048 * 1024 };
#else
enum { STACK_BYTES = 256 * 1024 };
#endif

struct start {
    void *(*run)(void *);
    void *context;
};

static void *run_thread(void *context)
{
    struct start start = *(struct start *)context;
    free(context);
    void *result = start.run(start.context);
    recycler_empty();
    return result;
}

bool thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
    struct start *start = xmalloc(sizeof *start);
    *start = (struct start){run, context};
    sigset_t all;
    sigset_t before;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, &attributes, run_thread, start);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (error)
        free(start);
    return error == 0;
}

void thread_init_timed_condition(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
#ifndef __APPLE__
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
#endif
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

void thread_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t ms)
{
#ifdef __APPLE__
    pthread_cond_timedwait_relative_np(condition, lock,
                                       &(struct timespec){ms / 1000, ms % 1000 * 1000000});
#else
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    ms += now.tv_sec * 1000 + now.tv_nsec / 1000000 + 1;
    pthread_cond_timedwait(condition, lock, &(struct timespec){ms / 1000, ms % 1000 * 1000000});
#endif
}
