/* The machine's TCP sockets, for a kernel that can only list them all. A thread reads the list when
 * somebody needs a new one, so one reading serves every question that has come before it. */
#pragma once

#include "retryd/os/peers.h"

struct socket_list;

/* Returns NULL if the system has no thread to spare. */
struct socket_list *socket_list_new(void);
/* Does nothing with NULL. */
void socket_list_free(struct socket_list *list);

/* Has the list read afresh, and returns the number of a reading that has not yet begun. */
uint64_t socket_list_renew(struct socket_list *list);
/* Whether that reading is over. */
bool socket_list_has_read(struct socket_list *list, uint64_t number);
/* As os_describe_socket(), by the latest reading. */
int socket_list_find(struct socket_list *list, const struct socket_ends *ends,
                     struct socket_owner *owner);
