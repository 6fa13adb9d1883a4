/* Asks who owns this machine's TCP sockets. Only Linux tells. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* IPv4 addresses are mapped, and ports are in network order. A listener's remote end is zeroed. */
struct socket_ends {
    struct in6_addr local_ip, remote_ip;
    in_port_t local_port, remote_port;
};

/* Once its program has closed a socket, the inode is 0. The user may then read 0 too. */
struct socket_owner {
    uid_t user;
    uint64_t inode;
};

/* A kernel with tcp_diag describes any one socket at once. Another can only list them all. */
enum socket_source { SOCKETS_UNTOLD, SOCKETS_DESCRIBED, SOCKETS_LISTED };

/* With SOCKETS_DESCRIBED, `kernel` is a descriptor to ask on. Otherwise it is -1. */
enum socket_source os_open_socket_source(int *kernel);
/* Returns 0 or an errno value, which is ENOENT if there is no such socket. A listener is also found
 * by an address that it covers. Only one thread at a time may ask on `kernel`. */
int os_describe_socket(int kernel, const struct socket_ends *ends, struct socket_owner *owner);
/* Calls `take` for each socket, and returns 0 or an errno value. It takes milliseconds, and may
 * skip a socket while others come and go. */
int os_list_sockets(void (*take)(void *context, const struct socket_ends *ends,
                                 const struct socket_owner *owner),
                    void *context);

/* Whether one of our descendants holds that socket. It reads many files, so it can take a while. */
bool os_descendant_holds_socket(uint64_t inode);
/* Makes us the parent of any descendant whose own parent ends. */
void os_adopt_orphans(void);
