/* Asks about the programs at the other end of local connections. Only Linux tells, by tcp_diag. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

/* Whether the peer has closed its socket, and not just its sending side. False if unknown. */
bool os_peer_has_closed(int fd);
/* Whether the peer belongs to a user other than ours and root, or to no program any more. Returns
 * false if that cannot be told. Gives the inode of its socket, or 0 if no program holds that. */
bool os_peer_is_other_user(int fd, uint64_t *inode);

/* Returns the inode of the socket that would take a connection to this local address, or 0. */
uint64_t os_listener_at(const struct sockaddr *address);
/* Whether one of our descendants holds that socket. It reads many files, so it can take a while. */
bool os_descendant_holds_socket(uint64_t inode);
/* Makes us the parent of any descendant whose own parent ends. */
void os_adopt_orphans(void);
