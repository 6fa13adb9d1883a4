#include "child.h"

#include "retryd/os/events.h"

#include "cli.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_NOT_RUNNABLE = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNALLED = 128 };

struct child {
    struct loop *loop;
    pid_t pid;
    int status;
};

static void on_signal(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct child *child = context;
    struct caught_signal caught = os_take_signal(fd);
    if (caught.number == SIGCHLD) {
        if (waitpid(child->pid, &child->status, WNOHANG) == child->pid)
            loop_stop(child->loop);
    } else if (caught.number && !caught.is_from_terminal) {
        /* What the terminal sends has reached the child already. */
        kill(child->pid, caught.number);
    }
}

static int spawn(struct child *child, char **command, const sigset_t *mask,
                 const struct rlimit *open_files)
{
    sigset_t ignored_by_us;
    sigemptyset(&ignored_by_us);
    sigaddset(&ignored_by_us, SIGPIPE);
    sigaddset(&ignored_by_us, SIGXFSZ);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigdefault(&attributes, &ignored_by_us);
    posix_spawnattr_setsigmask(&attributes, mask);
    struct rlimit ours;
    getrlimit(RLIMIT_NOFILE, &ours);
    setrlimit(RLIMIT_NOFILE, open_files);
    int error = posix_spawnp(&child->pid, command[0], NULL, &attributes, command, environ);
    setrlimit(RLIMIT_NOFILE, &ours);
    posix_spawnattr_destroy(&attributes);
    return error;
}

void child_repeat_interrupt(int status)
{
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    if (status == EXIT_SIGNALLED + SIGINT)
        pthread_sigmask(SIG_UNBLOCK, &interrupt, NULL);
}

int child_run(char **command, struct loop *loop, const struct rlimit *open_files, bool *started)
{
    static const int watched[] = {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};
    struct child child = {.loop = loop};
    sigset_t signals;
    sigset_t mask;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(watched); i++)
        sigaddset(&signals, watched[i]);
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, the status would be lost */
    pthread_sigmask(SIG_BLOCK, &signals, &mask);
    int fd = os_signal_source(&signals);
    int error = fd < 0 ? errno : spawn(&child, command, &mask, open_files);
    *started = error == 0;
    if (*started) {
        struct event *event =
            must(event_new(loop_base(loop), fd, EV_READ | EV_PERSIST, on_signal, &child));
        event_add(event, NULL);
        loop_run(loop);
        event_free(event);
    }
    if (fd >= 0)
        close(fd);
    if (error) {
        failure("cannot run %s: %s", command[0], strerror(error));
        return error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE;
    }
    /* Blocked as it is, this stays pending for child_repeat_interrupt(). */
    if (WIFSIGNALED(child.status) && WTERMSIG(child.status) == SIGINT)
        raise(SIGINT);
    return WIFEXITED(child.status) ? WEXITSTATUS(child.status)
                                   : EXIT_SIGNALLED + WTERMSIG(child.status);
}
