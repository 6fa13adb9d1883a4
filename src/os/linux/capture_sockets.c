/* What capture asks of sockets. */
#include "retryd/os/capture.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <unistd.h>

#ifndef SO_NETNS_COOKIE /* as in musl 1.2.3 */
#define SO_NETNS_COOKIE 71
#endif

static uint64_t option_of(int fd, int name)
{
    uint64_t value = 0;
    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

uint64_t os_tcp_identity(int fd)
{
    static uint64_t our_network;
    if (!our_network) {
        int own = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
        our_network = option_of(own, SO_NETNS_COOKIE);
        close(own);
    }
    uint64_t protocol = option_of(fd, SO_PROTOCOL);
    bool is_tcp = (protocol == IPPROTO_TCP || protocol == IPPROTO_MPTCP) &&
                  option_of(fd, SO_TYPE) == SOCK_STREAM;
    return is_tcp && option_of(fd, SO_NETNS_COOKIE) == our_network ? option_of(fd, SO_COOKIE) : 0;
}

bool os_socket_is_unused(int fd)
{
    struct sockaddr_in6 name = {0};
    socklen_t size = sizeof name;
    struct pollfd probe = {fd, POLLIN | POLLOUT};
    if (getpeername(fd, (struct sockaddr *)&name, &size) == 0 || errno != ENOTCONN)
        return false;
    if (option_of(fd, SO_TYPE) != SOCK_DGRAM)
        return poll(&probe, 1, 0) == 1 && probe.revents == (POLLOUT | POLLHUP);
    /* A datagram socket can serve with no peer, but then has a name. */
    return getsockname(fd, (struct sockaddr *)&name, &size) == 0 &&
           (name.sin6_family == AF_UNIX ? size == sizeof(sa_family_t) : name.sin6_port == 0);
}

/* Demands a TTL of 255, where packets start with 64. A socket filter would need privileges on later
 * kernels. */
bool os_make_deaf(int listener)
{
    bool is_v6 = option_of(listener, SO_DOMAIN) == AF_INET6;
    return setsockopt(listener, is_v6 ? IPPROTO_IPV6 : IPPROTO_IP,
                      is_v6 ? IPV6_MINHOPCOUNT : IP_MINTTL, &(int){UINT8_MAX}, sizeof(int)) == 0;
}
