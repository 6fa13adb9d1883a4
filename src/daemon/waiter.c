#include "waiter.h"

#include "gate.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/time.h>
#include <unistd.h>

enum { LEAVING_MS = 100 };

static void plan_look(struct waiter *waiter)
{
    int64_t pause_ms = (clock_now_ms() - waiter->since_ms) / 10;
    waiter->next_look_ms = clock_now_ms() + MIN(MAX(pause_ms, LEAST_LOOK_MS), MOST_LOOK_MS);
}

void waiter_begin(struct waiter *waiter, const struct trap *trap, int fd)
{
    /* The earlier call is another thread's, or this one before a signal had it repeated. Either
     * way, the time runs on. */
    if (waiter->trap.id) {
        os_trap_pass(&waiter->trap);
        waiter->trap = *trap;
        return;
    }
    struct timeval patience = {0};
    getsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, &(socklen_t){sizeof patience});
    int64_t patience_ms = patience.tv_sec * SECOND_MS + patience.tv_usec / 1000;
    *waiter = (struct waiter){*trap, clock_now_ms(),
                              timerisset(&patience) ? clock_now_ms() + patience_ms : FOREVER_MS};
    plan_look(waiter);
}

void waiter_run(struct waiter *waiter, struct task *task)
{
    if (waiter->trap.id && task_due(task, waiter->until_ms))
        waiter_answer(waiter, EINPROGRESS);
    if (!waiter->trap.id || !task_due(task, waiter->next_look_ms))
        return;
    if (os_trap_delays_signal(&waiter->trap)) {
        /* The kernel's own connect() sees the signal, and does as SA_RESTART says. */
        waiter_answer(waiter, 0);
        waiter->gone_ms = clock_now_ms() + LEAVING_MS;
    } else {
        plan_look(waiter);
        task_wake_at(task, waiter->next_look_ms);
    }
}

void waiter_answer(struct waiter *waiter, int error)
{
    if (waiter->trap.id && error)
        os_trap_fail(&waiter->trap, error);
    else if (waiter->trap.id)
        os_trap_pass(&waiter->trap);
    waiter->trap.id = 0;
}

void waiter_send_directly(struct waiter *waiter)
{
    int fd = waiter->trap.id ? os_trap_socket(&waiter->trap) : -1;
    if (fd >= 0) {
        gate_release(fd);
        close(fd);
    }
    waiter_answer(waiter, fd < 0 ? ECONNABORTED : 0);
}

bool waiter_is_leaving(const struct waiter *waiter, struct task *task)
{
    return !task_due(task, waiter->gone_ms);
}
