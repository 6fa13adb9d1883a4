#include "retryd/os/events.h"

#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

int os_notifier(void)
{
    return eventfd(0, EFD_CLOEXEC);
}

void os_notify(int notifier)
{
    eventfd_write(notifier, 1);
}

void os_take_notices(int notifier)
{
    eventfd_read(notifier, &(eventfd_t){0});
}

int os_signal_source(const sigset_t *signals)
{
    return signalfd(-1, signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

struct caught_signal os_take_signal(int source)
{
    struct signalfd_siginfo info;
    if (read(source, &info, sizeof info) != sizeof info)
        return (struct caught_signal){0};
    return (struct caught_signal){(int)info.ssi_signo, info.ssi_code == SI_KERNEL};
}
