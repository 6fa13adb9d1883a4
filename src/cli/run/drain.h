/* The wait for a command's last words, which with no proxy the kernel would still deliver. */
#pragma once

#include "child.h"
#include "retryd/daemon/daemon.h"

/* Runs the loop until they have gone out, or have stood still for proxy.drain_timeout. A signal to
 * stop cuts the wait short. With `awaits_all`, each connection is waited for, and not just the
 * senders. Returns how many clients are unfinished then. */
int64_t drain_clients(struct daemon *daemon, const struct child *child, bool awaits_all);
