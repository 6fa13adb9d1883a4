/* Takes the TCP connections of a command. For each connect(), capture dials the real target itself,
 * and only if that succeeds does the command's socket connect: to us. The two sockets go to the
 * server as a tunnel. Calls that would reveal this are answered as for a direct connection. */
#pragma once

#include "retryd/daemon/daemon.h"

struct capture;

struct capture_misses {
    int64_t escaped;     /* connections that capture could not take */
    bool has_lost_calls; /* a signal has ended a connect() before we could read it */
};

/* Returns NULL if capture works on this system, or else the cause and the cure. */
const char *capture_why_impossible(void);

/* Takes a descriptor from os_set_traps(), and the id from os_first_trap_id(). */
struct capture *capture_new(struct daemon *daemon, int source, uint64_t last_id);
/* Processes that are left go on uncaptured. Adds what was missed to `misses`. */
void capture_free(struct capture *capture, struct capture_misses *misses);
bool capture_has_survivors(const struct capture *capture);
/* Counts the connections that are still being made for such processes, and that would fail if
 * capture ended now. A blocking connect() is not among them, since it can go on directly. */
int64_t capture_count_doomed(const struct capture *capture);
