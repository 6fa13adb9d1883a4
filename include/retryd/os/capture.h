/* Stopping another program at its socket calls, and answering them in the kernel's place. Only
 * Linux can: with seccomp's user notification. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/types.h>

/* Returns NULL if capture works on this system, or else the cause and the cure. */
const char *os_why_no_capture(void);

/* Traps the socket calls of the calling thread and of whatever it starts, for good. Returns a
 * descriptor, the `source`, that is readable while a trap waits; or -1 with errno. */
int os_set_traps(void);
/* Makes and answers one trap, since ids start at random. Returns its id, or 0. Call it on the
 * thread that has set the traps, with all signals blocked, before it starts anything. */
uint64_t os_first_trap_id(int source);
/* Whether a signal can end a call before its trap is taken, as before Linux 7.4. Unless the handler
 * has SA_RESTART, the call then fails with EINTR, and we never learn of it. */
bool os_signals_can_end_traps(void);
/* Whether any process is left whose calls are trapped. */
bool os_traps_are_in_use(int source);
/* Leaves a process behind that lets every call through, until no trapped process is left. */
void os_abandon_traps(int source);

/* A thread that waits in a call, for exactly one answer. Signals wait too, once the trap is taken.
 * But on older kernels one can end the call even after its answer was accepted, and the same call
 * then comes as a new trap. So no answer may count on an earlier one having been heard. */
struct trap {
    int source;
    uint64_t id; /* one more than the last, unless a call has ended in between */
    pid_t thread;
    enum { TRAP_CONNECT, TRAP_PEER_NAME, TRAP_OWN_NAME, TRAP_ERROR } kind;
    int fd;               /* in its process */
    uint64_t place, size; /* addresses in its process; for connect(), `size` is a length */
};

bool os_take_trap(int source, struct trap *trap);
/* os_trap_socket() returns a copy of the call's descriptor, or -1, as also if the call has ended.
 * It and os_trap_read() fail for a process that forbids debugging. */
int os_trap_socket(const struct trap *trap);
bool os_trap_read(const struct trap *trap, void *out, size_t room);
/* Whether a signal has come for the thread, and waits until the trap is answered. */
bool os_trap_delays_signal(const struct trap *trap);

/* A trap is answered in one of three ways: let the call go on, fail it, or give it a value. */
void os_trap_pass(const struct trap *trap);
void os_trap_fail(const struct trap *trap, int error);
void os_trap_give(const struct trap *trap, const void *value, socklen_t size);

/* Returns an id that is never reused, or 0 unless `fd` is a TCP socket in our network namespace. */
uint64_t os_tcp_identity(int fd);
/* Whether `fd` is a socket that has not been connected, and shows no sign of other use. */
bool os_socket_is_unused(int fd);
/* Has a listening socket ignore every SYN. */
bool os_make_deaf(int listener);
