#include "retryd/os/sockets.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <unistd.h>

const bool os_can_splice = true, os_reports_early_close = true;

int os_socket(int family, int type)
{
    return socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int os_accept(int listener, struct sockaddr *peer, socklen_t *size)
{
    return accept4(listener, peer, size, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

void os_set_keepalive_idle(int fd, int seconds)
{
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds);
}

bool os_has_unacknowledged(int fd)
{
    int bytes = 0;
    return ioctl(fd, TIOCOUTQ, &bytes) == 0 && bytes > 0;
}

int os_splice_pipe(int ends[2], int bytes)
{
    int result = pipe2(ends, O_CLOEXEC | O_NONBLOCK);
    if (result == 0)
        fcntl(ends[0], F_SETPIPE_SZ, bytes); /* if refused, splicing takes more calls */
    return result;
}

ssize_t os_splice(int from, int to, size_t most)
{
    return splice(from, NULL, to, NULL, most, SPLICE_F_NONBLOCK);
}
