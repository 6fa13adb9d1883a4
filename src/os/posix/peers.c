#include "retryd/os/peers.h"

#include <errno.h>

enum socket_source os_open_socket_source(int *kernel)
{
    *kernel = -1;
    return SOCKETS_UNTOLD;
}

int os_describe_socket(int kernel, const struct socket_ends *ends, struct socket_owner *owner)
{
    (void)kernel, (void)ends, (void)owner;
    return ENOSYS;
}

int os_list_sockets(void (*take)(void *context, const struct socket_ends *ends,
                                 const struct socket_owner *owner),
                    void *context)
{
    (void)take, (void)context;
    return ENOSYS;
}

bool os_descendant_holds_socket(uint64_t inode)
{
    (void)inode;
    return false;
}

void os_adopt_orphans(void)
{
}
