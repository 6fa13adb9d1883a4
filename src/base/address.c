#include "retryd/base/address.h"

#include "retryd/os/sockets.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool is_v6(const struct address *address)
{
    return address->any.sa_family == AF_INET6;
}

struct address address_from(const struct sockaddr *socket_address)
{
    struct address given = {0};
    memcpy(&given, socket_address,
           socket_address->sa_family == AF_INET6 ? sizeof given.v6 : sizeof given.v4);
    if (!is_v6(&given) || !IN6_IS_ADDR_V4MAPPED(&given.v6.sin6_addr))
        return given;
    struct address unmapped = {.v4 = {.sin_family = AF_INET, .sin_port = given.v6.sin6_port}};
    memcpy(&unmapped.v4.sin_addr, &given.v6.sin6_addr.s6_addr[12], sizeof unmapped.v4.sin_addr);
    return unmapped;
}

struct address address_in_family(const struct address *address, int family)
{
    if (family != AF_INET6 || is_v6(address))
        return *address;
    struct address mapped = {.v6 = {.sin6_family = AF_INET6, .sin6_port = address->v4.sin_port}};
    memset(&mapped.v6.sin6_addr.s6_addr[10], 0xff, 2);
    memcpy(&mapped.v6.sin6_addr.s6_addr[12], &address->v4.sin_addr, sizeof address->v4.sin_addr);
    return mapped;
}

struct address address_loopback(int family)
{
    return address_to_dial(&(struct address){.v6.sin6_family = (sa_family_t)family});
}

struct address address_of_socket(int fd)
{
    struct address local = {0};
    socklen_t size = sizeof local;
    getsockname(fd, &local.any, &size);
    return address_from(&local.any);
}

struct address address_of_peer(int fd)
{
    struct address peer = {0};
    getpeername(fd, &peer.any, &(socklen_t){sizeof peer});
    return address_from(&peer.any);
}

bool address_parse_ip(struct slice text, struct address *address)
{
    char copy[INET6_ADDRSTRLEN] = "";
    /* inet_aton() would stop at white space or a NUL, and call the rest fine. */
    static const byte_set allowed = {
        ['0' ... ':'] = 1, ['a' ... 'f'] = 1, ['A' ... 'F'] = 1, ['.'] = 1, ['x'] = 1, ['X'] = 1};
    if (text.len == 0 || text.len >= sizeof copy || slice_span(text, allowed) < text.len)
        return false;
    memcpy(copy, text.ptr, text.len);
    struct address parsed = {0};
    /* inet_pton() is tried first only for speed: inet_aton() takes every spelling. */
    if (inet_pton(AF_INET, copy, &parsed.v4.sin_addr) == 1 || inet_aton(copy, &parsed.v4.sin_addr))
        parsed.any.sa_family = AF_INET;
    else if (inet_pton(AF_INET6, copy, &parsed.v6.sin6_addr) == 1)
        parsed.any.sa_family = AF_INET6;
    else
        return false;
    *address = address_from(&parsed.any);
    return true;
}

socklen_t address_size(const struct address *address)
{
    return is_v6(address) ? sizeof address->v6 : sizeof address->v4;
}

int address_port(const struct address *address)
{
    return ntohs(is_v6(address) ? address->v6.sin6_port : address->v4.sin_port);
}

void address_set_port(struct address *address, int port)
{
    *(is_v6(address) ? &address->v6.sin6_port : &address->v4.sin_port) = htons((uint16_t)port);
}

bool address_is_set(const struct address *address)
{
    return address->any.sa_family != AF_UNSPEC;
}

bool address_same_ip(const struct address *a, const struct address *b)
{
    if (a->any.sa_family != b->any.sa_family)
        return false;
    return is_v6(a) ? IN6_ARE_ADDR_EQUAL(&a->v6.sin6_addr, &b->v6.sin6_addr)
                    : a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr;
}

bool address_equal(const struct address *a, const struct address *b)
{
    return address_same_ip(a, b) && address_port(a) == address_port(b);
}

uint64_t address_hash_ip(const struct address *address)
{
    const struct in6_addr *v6 = &address->v6.sin6_addr;
    return is_v6(address) ? slice_hash((struct slice){(const char *)v6, sizeof *v6}, 0)
                          : ntohl(address->v4.sin_addr.s_addr);
}

bool address_is_loopback(const struct address *address)
{
    return is_v6(address) ? IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr)
                          : ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

bool address_is_unspecified(const struct address *address)
{
    return is_v6(address) ? IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr)
                          : address->v4.sin_addr.s_addr == INADDR_ANY;
}

struct address address_to_dial(const struct address *address)
{
    struct address real = *address;
    if (address_is_unspecified(address) && is_v6(address))
        real.v6.sin6_addr = in6addr_loopback;
    else if (address_is_unspecified(address))
        real.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return real;
}

bool address_is_local(const struct address *address)
{
    if (address_is_loopback(address) || address_is_unspecified(address))
        return true;
    int fd = os_socket(address->any.sa_family, SOCK_DGRAM);
    if (fd < 0)
        return false;
    bool has_route = connect(fd, &address->any, address_size(address)) == 0;
    struct address source = address_of_socket(fd);
    close(fd);
    return has_route && address_same_ip(&source, address);
}

bool address_list_has_ip(const struct address_list *list, const struct address *address)
{
    for (size_t i = 0; i < list->count; i++)
        if (address_same_ip(&list->items[i], address))
            return true;
    return false;
}

struct short_text address_format_host(const struct address *address)
{
    struct short_text out = {""};
    char ip[INET6_ADDRSTRLEN] = "";
    if (is_v6(address)) {
        snprintf(out.text, sizeof out.text, "[%s]",
                 inet_ntop(AF_INET6, &address->v6.sin6_addr, ip, sizeof ip));
        return out;
    }
    /* inet_ntop() would take as long as parsing the whole request. */
    const uint8_t *parts = (const uint8_t *)&address->v4.sin_addr;
    char *end = digits_write(out.text, parts[0]);
    for (size_t i = 1; i < 4; i++) {
        *end = '.';
        end = digits_write(end + 1, parts[i]);
    }
    return out;
}

struct short_text address_format(const struct address *address)
{
    struct short_text out = address_format_host(address);
    size_t used = strlen(out.text);
    snprintf(out.text + used, sizeof out.text - used, ":%d", address_port(address));
    return out;
}
