/* The program at the other end of a loopback connection. Only Linux tells. */
#pragma once

#include <stdbool.h>

/* Whether it has closed its socket, and not just its sending side. True if that cannot be told. */
bool os_peer_has_closed(int fd);
/* Whether it belongs to another user than us and root, and is none of our descendants. False if
 * that cannot be told. */
bool os_peer_is_stranger(int fd);
