/* The command that `retryd run` wraps. */
#pragma once

#include "retryd/io/loop.h"

#include <sys/resource.h>

/* Starts it with `open_files` as its descriptor limit, and runs the loop until it has ended.
 * Returns its exit status as a shell would, and whether it `started`. */
int child_run(char **command, struct loop *loop, const struct rlimit *open_files, bool *started);

/* If the status is that of Ctrl-C, dies of it too: only then does a calling script stop. */
void child_repeat_interrupt(int status);
