#include "retryd/os/peers.h"

bool os_peer_has_closed(int fd)
{
    (void)fd;
    return false;
}

bool os_peer_is_other_user(int fd, uint64_t *inode)
{
    (void)fd;
    *inode = 0;
    return false;
}

uint64_t os_listener_at(const struct sockaddr *address)
{
    (void)address;
    return 0;
}

bool os_descendant_holds_socket(uint64_t inode)
{
    (void)inode;
    return false;
}

void os_adopt_orphans(void)
{
}
