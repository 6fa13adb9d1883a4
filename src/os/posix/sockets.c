#include "retryd/os/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

#ifndef TCP_KEEPIDLE
#define TCP_KEEPIDLE TCP_KEEPALIVE
#endif

const bool os_can_splice = false, os_reports_early_close = false;

static int prepare(int fd)
{
    if (fd >= 0) {
        fcntl(fd, F_SETFD, FD_CLOEXEC);
        fcntl(fd, F_SETFL, O_NONBLOCK);
    }
    return fd;
}

int os_socket(int family, int type)
{
    return prepare(socket(family, type, 0));
}

int os_accept(int listener, struct sockaddr *peer, socklen_t *size)
{
    return prepare(accept(listener, peer, size));
}

void os_set_keepalive_idle(int fd, int seconds)
{
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds);
}

bool os_has_unacknowledged(int fd)
{
    int bytes = 0;
#ifdef SO_NWRITE
    getsockopt(fd, SOL_SOCKET, SO_NWRITE, &bytes, &(socklen_t){sizeof bytes});
#else
    ioctl(fd, TIOCOUTQ, &bytes);
#endif
    return bytes > 0;
}

int os_splice_pipe(int ends[2], int bytes)
{
    (void)bytes;
    ends[0] = ends[1] = -1;
    return 0;
}

ssize_t os_splice(int from, int to, size_t most)
{
    (void)from, (void)to, (void)most;
    errno = ENOSYS;
    return -1;
}
