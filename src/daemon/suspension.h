/* Puts off our own stop at Ctrl-Z for a moment. A trapped thread cannot stop, or run its handler,
 * until we have let it go. */
#pragma once

#include "retryd/io/loop.h"

#include <signal.h>

struct suspension {
    int signals;
    sigset_t former_mask;
    struct event *asked, *due;
};

/* Call both on the main thread, whose loop `loop` is. */
void suspension_init(struct suspension *suspension, struct loop *loop);
void suspension_fini(struct suspension *suspension);
