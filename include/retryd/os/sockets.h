/* What systems do differently with sockets. These return as the system calls do. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/types.h>

/* New and accepted sockets are non-blocking, and closed on exec. */
int os_socket(int family, int type);
int os_accept(int listener, struct sockaddr *peer, socklen_t *size);

/* Sets how long a TCP connection is silent before the first keepalive probe. */
void os_set_keepalive_idle(int fd, int seconds);

/* Whether the peer has yet to acknowledge some of what was written. */
bool os_has_unacknowledged(int fd);

/* Whether the loop hears of a peer's close while there are still bytes to read. */
extern const bool os_reports_early_close;

extern const bool os_can_splice;
/* Makes a pipe to splice through, with room for `bytes` if the system allows it. */
int os_splice_pipe(int ends[2], int bytes);
/* Moves bytes between a socket and a pipe from os_splice_pipe(), without copying or waiting. */
ssize_t os_splice(int from, int to, size_t most);
