#include "child.h"

#include "cli.h"
#include "retryd/base/thread.h"
#include "retryd/os/capture.h"
#include "retryd/os/events.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

/* For a child with no terminal, between a signal that asks for an end and SIGKILL. */
enum { GRACE_SECONDS = 5 };

void launcher_init(struct launcher *launcher)
{
    static const int watched[] = {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(watched); i++)
        sigaddset(&signals, watched[i]);
    *launcher = (struct launcher){0};
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, the status would be lost */
    pthread_sigmask(SIG_BLOCK, &signals, &launcher->mask);
    getrlimit(RLIMIT_NOFILE, &launcher->open_files);
    launcher->signals = os_signal_source(&signals);
}

void launcher_repeat_interrupt(const struct launcher *launcher, int status)
{
    if (status != EXIT_SIGNALLED + SIGINT || launcher->stop_signal != SIGINT)
        return;
    signal(SIGINT, SIG_DFL);
    raise(SIGINT);
    pthread_sigmask(SIG_SETMASK, &launcher->mask, NULL);
}

static int spawn(struct child *child)
{
    sigset_t ignored_by_us;
    sigemptyset(&ignored_by_us);
    sigaddset(&ignored_by_us, SIGPIPE);
    sigaddset(&ignored_by_us, SIGXFSZ);
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_init(&attributes);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK |
                                              (child->output ? POSIX_SPAWN_SETPGROUP : 0));
    posix_spawnattr_setsigdefault(&attributes, &ignored_by_us);
    posix_spawnattr_setsigmask(&attributes, &child->launcher->mask);
    if (child->output) {
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
        posix_spawn_file_actions_adddup2(&actions, child->output, STDOUT_FILENO);
        posix_spawn_file_actions_adddup2(&actions, child->output, STDERR_FILENO);
    }
    struct rlimit ours;
    getrlimit(RLIMIT_NOFILE, &ours);
    setrlimit(RLIMIT_NOFILE, &child->launcher->open_files);
    int error = posix_spawnp(&child->pid, child->command[0], &actions, &attributes, child->command,
                             child->environment ? child->environment : environ);
    setrlimit(RLIMIT_NOFILE, &ours);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error;
}

/* The traps are set for this thread alone, which then ends. */
static void *spawn_captured(void *context)
{
    struct child *child = context;
    child->traps = os_set_traps();
    if (child->traps < 0) {
        child->error = errno;
        return NULL;
    }
    child->first_trap_id = os_first_trap_id(child->traps);
    child->error = spawn(child);
    if (child->error)
        close(child->traps);
    return NULL;
}

int child_start(struct child *child, struct launcher *launcher)
{
    pthread_t thread;
    child->launcher = launcher;
    child->error = EAGAIN;
    if (launcher->signals >= 0 && !child->is_captured)
        child->error = spawn(child);
    else if (launcher->signals >= 0 && thread_start(&thread, spawn_captured, child))
        pthread_join(thread, NULL);
    if (!child->error)
        return 0;
    failure("cannot run %s: %s", child->command[0], strerror(child->error));
    return child->error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE;
}

/* Whether the child has got the signal too. A terminal signals a whole process group, but tells
 * only the session's leader of a hang-up. */
static bool has_had_it(const struct child *child, struct caught_signal caught)
{
    return caught.is_from_terminal && getpgid(child->pid) == getpgrp() &&
           !(caught.number == SIGHUP && getsid(0) == getpid());
}

/* Under nohup, a hang-up is ignored. It still comes, since it is blocked. */
static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static bool asks_for_end(int signal_number)
{
    return signal_number != SIGCHLD && signal_number != SIGUSR1 && signal_number != SIGUSR2 &&
           !(signal_number == SIGHUP && is_ignored(SIGHUP));
}

bool launcher_is_to_stop(struct launcher *launcher)
{
    for (int number; (number = os_take_signal(launcher->signals).number);)
        if (asks_for_end(number))
            launcher->stop_signal = number;
    return launcher->stop_signal != 0;
}

static void on_signal(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct child *child = context;
    struct caught_signal caught = os_take_signal(fd);
    int status = 0;
    /* The command's orphans may have become ours. */
    for (pid_t ended; caught.number == SIGCHLD && (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (ended == child->pid) {
            child->status = status;
            loop_stop(child->loop);
        }
    }
    if (!caught.number || caught.number == SIGCHLD ||
        (child->output && caught.number == SIGHUP && is_ignored(SIGHUP)))
        return;
    child->was_told_to_stop |= asks_for_end(caught.number);
    if (child->output && asks_for_end(caught.number)) {
        if (!child->launcher->stop_signal)
            evtimer_add(child->timer, (&(struct timeval){GRACE_SECONDS}));
        child->launcher->stop_signal = caught.number;
    }
    if (!has_had_it(child, caught))
        kill(child->output ? -child->pid : child->pid, caught.number);
}

static void on_time_up(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct child *child = context;
    child->has_timed_out = true;
    kill(-child->pid, SIGKILL);
}

int child_wait(struct child *child, struct loop *loop)
{
    struct event *signalled = must(event_new(loop_base(loop), child->launcher->signals,
                                             EV_READ | EV_PERSIST, on_signal, child));
    child->timer = must(evtimer_new(loop_base(loop), on_time_up, child));
    child->loop = loop;
    event_add(signalled, NULL);
    if (child->limit_ms)
        evtimer_add(child->timer,
                    (&(struct timeval){child->limit_ms / 1000,
                                       (suseconds_t)(child->limit_ms % 1000 * 1000)}));
    loop_run(loop);
    event_free(child->timer);
    event_free(signalled);
    if (WIFEXITED(child->status))
        return WEXITSTATUS(child->status);
    if (WTERMSIG(child->status) == SIGINT)
        child->launcher->stop_signal = SIGINT;
    return EXIT_SIGNALLED + WTERMSIG(child->status);
}
