#include "trap_inbox.h"

#include "retryd/base/memory.h"
#include "retryd/base/thread.h"
#include "retryd/observe/clock.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum { MISSED_REMEMBERED_MS = 10 * SECOND_MS };

/* Runs until the outlet is shut down. */
static void *take_traps(void *context)
{
    const struct trap_inbox *inbox = context;
    struct pollfd source = {inbox->source, POLLIN};
    for (;;) {
        struct pollfd watched[] = {source, {inbox->inlet, POLLIN}};
        struct trap trap;
        poll(watched, 2, -1);
        if (watched[1].revents)
            break;
        if (watched[0].revents & POLLHUP) /* no trapped process is left */
            source.fd = -1;
        else if (os_take_trap(source.fd, &trap) && send(inbox->inlet, &trap, sizeof trap, 0) < 0)
            os_trap_pass(&trap);
    }
    close(inbox->inlet);
    return NULL;
}

struct trap_inbox *trap_inbox_new(int source, uint64_t last_id)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) != 0)
        return NULL;
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    struct trap_inbox *inbox =
        xmemdup(&(struct trap_inbox){source, ends[0], ends[1], .last_id = last_id}, sizeof *inbox);
    if (thread_start(&inbox->thread, take_traps, inbox))
        return inbox;
    close(ends[0]);
    close(ends[1]);
    free(inbox);
    return NULL;
}

void trap_inbox_free(struct trap_inbox *inbox)
{
    shutdown(inbox->outlet, SHUT_WR);
    for (struct trap trap; recv(inbox->outlet, &trap, sizeof trap, 0) > 0;)
        os_trap_pass(&trap);
    pthread_join(inbox->thread, NULL);
    close(inbox->outlet);
    free(inbox);
}

static uint64_t missed_lately(const struct trap_inbox *inbox)
{
    return clock_now_ms() < inbox->missed_ms + MISSED_REMEMBERED_MS ? inbox->missed : 0;
}

bool trap_inbox_take(struct trap_inbox *inbox, struct trap *trap)
{
    if (recv(inbox->outlet, trap, sizeof *trap, MSG_DONTWAIT) <= 0)
        return false;
    if (inbox->last_id && trap->id != inbox->last_id + 1) {
        inbox->missed = missed_lately(inbox) + (trap->id - inbox->last_id - 1);
        inbox->missed_ms = clock_now_ms();
    }
    inbox->last_id = trap->id;
    return true;
}

bool trap_inbox_claim_missed(struct trap_inbox *inbox)
{
    if (!missed_lately(inbox))
        return false;
    inbox->missed--;
    return true;
}
