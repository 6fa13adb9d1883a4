/* Threads and locks. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Starts a thread that blocks all signals, since those are for the main thread. */
bool thread_start(pthread_t *thread, void *(*run)(void *), void *context);
/* Makes a condition that thread_wait() can be used on. */
void thread_init_timed_condition(pthread_cond_t *condition);
/* Like pthread_cond_wait(), for at most `ms`, whatever happens to the wall clock. */
void thread_wait(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t ms);

static inline pthread_mutex_t *lock_take(pthread_mutex_t *lock)
{
    pthread_mutex_lock(lock);
    return lock;
}

static inline void lock_give_back(pthread_mutex_t **lock)
{
    pthread_mutex_unlock(*lock);
}

/* Holds `lock` until the end of the enclosing block. */
// NOLINTBEGIN(bugprone-macro-parentheses): it is a declaration
#define HOLD(lock)                                                                                 \
    pthread_mutex_t *held_lock __attribute__((cleanup(lock_give_back), unused)) = lock_take(lock)
// NOLINTEND(bugprone-macro-parentheses)
