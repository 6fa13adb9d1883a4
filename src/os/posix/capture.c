#include "retryd/os/capture.h"

#include <stdlib.h>

const char *os_why_no_capture(void)
{
    return "it works only on Linux; use the proxy variables, or a base URL";
}

/* os_why_no_capture() always refuses, so the functions below are here only for the linker. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter)
// clang-format off
int os_set_traps(void) { abort(); }
uint64_t os_first_trap_id(int source) { abort(); }
bool os_signals_can_end_traps(void) { abort(); }
bool os_traps_are_in_use(int source) { abort(); }
void os_abandon_traps(int source) { abort(); }
bool os_take_trap(int source, struct trap *trap) { abort(); }
int os_trap_socket(const struct trap *trap) { abort(); }
bool os_trap_read(const struct trap *trap, void *out, size_t room) { abort(); }
bool os_trap_delays_signal(const struct trap *trap) { abort(); }
void os_trap_pass(const struct trap *trap) { abort(); }
void os_trap_fail(const struct trap *trap, int error) { abort(); }
void os_trap_give(const struct trap *trap, const void *value, socklen_t size) { abort(); }
uint64_t os_tcp_identity(int fd) { abort(); }
bool os_socket_is_unused(int fd) { abort(); }
bool os_make_deaf(int listener) { abort(); }
// clang-format on
// NOLINTEND(misc-unused-parameters,readability-non-const-parameter)
