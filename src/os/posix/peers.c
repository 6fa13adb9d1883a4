#include "retryd/os/peers.h"

bool os_peer_has_closed(int fd)
{
    (void)fd;
    return true;
}

bool os_peer_is_stranger(int fd)
{
    (void)fd;
    return false;
}
