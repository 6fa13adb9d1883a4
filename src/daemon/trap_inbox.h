/* Takes traps from the kernel on a thread that does nothing else, and keeps them for the loop.
 * Before Linux 7.4, a signal can end a call until its trap is taken, so that must not wait. */
#pragma once

#include "retryd/os/capture.h"

#include <pthread.h>

struct trap_inbox {
    int source;
    int outlet; /* readable while a trap is in the inbox */
    int inlet;
    pthread_t thread;
    uint64_t last_id;
    uint64_t missed; /* calls that have ended before their traps were taken */
    int64_t missed_ms;
};

/* Returns NULL if the system has no descriptor or thread left. */
struct trap_inbox *trap_inbox_new(int source, uint64_t last_id);
/* Lets the calls that are still in the inbox go on. */
void trap_inbox_free(struct trap_inbox *inbox);
bool trap_inbox_take(struct trap_inbox *inbox, struct trap *trap);
/* Whether a call has lately ended before its trap could be taken. Each counts once. */
bool trap_inbox_claim_missed(struct trap_inbox *inbox);
