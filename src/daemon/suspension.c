#include "suspension.h"

#include "retryd/base/memory.h"
#include "retryd/os/events.h"
#include "waiter.h"

#include <pthread.h>
#include <unistd.h>

enum { DELAY_MS = MOST_LOOK_MS + 50 };

/* The signal is left pending, so that a SIGCONT meanwhile takes it back. */
static void on_asked(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    const struct suspension *suspension = context;
    evtimer_add(suspension->due, (&(struct timeval){0, DELAY_MS * 1000L}));
}

static void on_due(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    const struct suspension *suspension = context;
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, &suspension->former_mask, &mask); /* We stop here. */
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    event_add(suspension->asked, NULL);
}

void suspension_init(struct suspension *suspension, struct loop *loop)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    pthread_sigmask(SIG_BLOCK, &stop, &suspension->former_mask);
    suspension->signals = os_signal_source(&stop);
    suspension->asked =
        must(event_new(loop_base(loop), suspension->signals, EV_READ, on_asked, suspension));
    suspension->due = must(evtimer_new(loop_base(loop), on_due, suspension));
    event_add(suspension->asked, NULL);
}

void suspension_fini(struct suspension *suspension)
{
    event_free(suspension->asked);
    event_free(suspension->due);
    close(suspension->signals);
    pthread_sigmask(SIG_SETMASK, &suspension->former_mask, NULL);
}
