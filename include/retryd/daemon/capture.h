/* Takes the TCP connections of a command. For each connect(), it dials the real target itself, and
 * only if that succeeds does the command's socket connect: to us. Both go to the server as a
 * tunnel. The calls by which the command could tell are answered as they would have been. */
#pragma once

#include "retryd/daemon/daemon.h"

struct capture;

/* NULL if it works here; or else the cause, with the cure. */
const char *capture_why_impossible(void);

/* Takes a descriptor from os_set_traps(). */
struct capture *capture_new(struct daemon *daemon, int source);
/* Processes that are left go on uncaptured. Returns how many connections it could not take. */
int64_t capture_free(struct capture *capture);
bool capture_has_survivors(const struct capture *capture);
