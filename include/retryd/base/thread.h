/* Helper threads. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* The thread takes no signals: those are for the main one. */
bool thread_start(pthread_t *thread, void *(*run)(void *), void *context);
