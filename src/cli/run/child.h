/* The commands that `run` and `explore` start, one at a time. */
#pragma once

#include "retryd/io/loop.h"

#include <signal.h>
#include <sys/resource.h>

enum { EXIT_NOT_RUNNABLE = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNALLED = 128 };

struct launcher {
    sigset_t mask; /* it and `open_files` are as we got them, and as a command gets them */
    struct rlimit open_files;
    int signals;
    int stop_signal; /* one that we were sent, and that asks for an end */
};

/* Call this before the descriptor limit is raised. From then on, signals wait for child_wait(). */
void launcher_init(struct launcher *launcher);
/* For use while there is no child: takes the signals that wait, and says whether one has asked for
 * an end, now or before. */
bool launcher_is_to_stop(struct launcher *launcher);
/* If `status` is that of Ctrl-C, kills this process by SIGINT too, so a calling script stops. */
void launcher_repeat_interrupt(const struct launcher *launcher, int status);

struct child {
    char **command;
    char **environment; /* NULL for ours */
    bool is_captured;
    /* The descriptor for the child's output. With 0 the child has our terminal. Otherwise it has no
     * input, and a process group of its own. */
    int output;
    int64_t limit_ms; /* with `output`; past it, the group is killed */

    struct launcher *launcher;
    struct loop *loop;
    struct event *timer;
    pid_t pid;
    int traps; /* from os_set_traps() */
    uint64_t first_trap_id;
    int error, status;
    bool has_timed_out;
    bool was_told_to_stop; /* by a signal that we have had too */
};

/* Starts the child. Returns 0; or after a message, the status that a shell would give. */
int child_start(struct child *child, struct launcher *launcher);
/* Runs the loop until the child has ended. Returns its exit status as a shell would. */
int child_wait(struct child *child, struct loop *loop);
