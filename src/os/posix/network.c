#include "retryd/os/network.h"

#include <ifaddrs.h>
#include <netinet/in.h>
#include <stddef.h>

/* Of an IPv6 address only the network counts, since the rest changes by the hour. */
static uint64_t number_of(const struct sockaddr *address)
{
    const struct in6_addr *v6 = &((const struct sockaddr_in6 *)address)->sin6_addr;
    uint64_t prefix = 0;
    if (address->sa_family == AF_INET)
        return ((const struct sockaddr_in *)address)->sin_addr.s_addr;
    for (int i = 0; address->sa_family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(v6) && i < 8; i++)
        prefix = prefix << 8 | v6->s6_addr[i];
    return prefix;
}

bool os_network_has_changed(struct network_watch *watch)
{
    struct ifaddrs *all = NULL;
    uint64_t before = watch->digest;
    if (getifaddrs(&all) != 0)
        return false;
    watch->digest = 0;
    for (const struct ifaddrs *each = all; each; each = each->ifa_next)
        watch->digest += each->ifa_addr ? number_of(each->ifa_addr) : 0;
    freeifaddrs(all);
    return watch->digest != before;
}

void os_network_watch_init(struct network_watch *watch)
{
    *watch = (struct network_watch){-1};
    os_network_has_changed(watch);
}

void os_network_watch_fini(struct network_watch *watch)
{
    watch->digest = 0;
}
