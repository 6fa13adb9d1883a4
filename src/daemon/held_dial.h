/* Our dial in the place of a captured connect(), which is held meanwhile. */
#pragma once

#include "retryd/base/address.h"
#include "retryd/io/loop.h"

struct held_dial {
    /* Set these, and call held_dial_start(). */
    struct task *owner;
    struct address target;
    int64_t redial_until_ms; /* a refusal before this time is not the answer */

    struct address source; /* the IP address that the command has bound, or unset */
    int fd;                /* -1 between two dials */
    int error;
    int64_t dialled_ms;
    struct event *event;
};

/* `theirs` is the command's socket, whose address and port the dial comes from if it is bound. */
void held_dial_start(struct held_dial *dial, int theirs);
/* Call it on each wake of the owner, while it returns EINPROGRESS. Otherwise it returns the dial's
 * errno, or 0 once `fd` is connected and is the caller's. */
int held_dial_run(struct held_dial *dial);
/* Ends a dial that is in progress. */
void held_dial_cancel(struct held_dial *dial);
