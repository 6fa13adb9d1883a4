#include "gate.h"

#include "retryd/os/capture.h"
#include "retryd/os/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

void gate_init(struct gate *gate, int family)
{
    struct address loopback = address_loopback(family);
    int fd = os_socket(family, SOCK_STREAM);
    /* Set SO_REUSEPORT only after bind(), or we might get the port of another retryd's gate. */
    if (fd >= 0 && (bind(fd, &loopback.any, address_size(&loopback)) != 0 ||
                    setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){1}, sizeof(int)) != 0 ||
                    !os_make_deaf(fd) || listen(fd, 1) != 0)) {
        close(fd);
        fd = -1;
    }
    *gate = (struct gate){fd, address_of_socket(fd)};
}

void gate_fini(struct gate *gate)
{
    if (gate->fd >= 0)
        close(gate->fd);
}

struct address gate_hold(const struct gate *gate, int fd)
{
    struct address own = {0};
    getsockname(fd, &own.any, &(socklen_t){sizeof own});
    struct address target = address_in_family(&gate->address, own.any.sa_family);
    int flags = fcntl(fd, F_GETFL);
    int error = 0;
    if (!(flags & O_NONBLOCK))
        fcntl(fd, F_SETFL, flags | O_NONBLOCK);
    /* Try twice: after a connect() that has failed, the next one only reports that failure. */
    for (int tries = 0; tries < 2 && error != EINPROGRESS; tries++)
        error = connect(fd, &target.any, address_size(&target)) == 0 ? 0 : errno;
    if (!(flags & O_NONBLOCK))
        fcntl(fd, F_SETFL, flags);
    return error == EINPROGRESS ? address_of_socket(fd) : (struct address){0};
}

int gate_join(const struct gate *gate, const struct address *held)
{
    const struct address *own = &gate->address;
    int fd = os_socket(own->any.sa_family, SOCK_STREAM);
    if (fd < 0 || (setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){1}, sizeof(int)) == 0 &&
                   bind(fd, &own->any, address_size(own)) == 0 &&
                   (connect(fd, &held->any, address_size(held)) == 0 || errno == EINPROGRESS)))
        return fd;
    close(fd);
    return -1;
}

bool gate_reset(int ours)
{
    if (poll(&(struct pollfd){ours, POLLOUT}, 1, 0) != 1)
        return false;
    setsockopt(ours, SOL_SOCKET, SO_LINGER, &(struct linger){1}, sizeof(struct linger));
    close(ours);
    return true;
}

void gate_release(int fd)
{
    (void)connect(fd, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr));
}
