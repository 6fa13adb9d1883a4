#include "retryd/base/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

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

struct address address_of_socket(int fd)
{
    struct address local = {0};
    socklen_t size = sizeof local;
    getsockname(fd, &local.any, &size);
    return address_from(&local.any);
}

bool address_parse_ip(struct slice text, struct address *address)
{
    char copy[INET6_ADDRSTRLEN] = "";
    /* inet_aton() would stop at white space and call the rest fine. */
    if (text.len == 0 || text.len >= sizeof copy || slice_find(text, " \t\r\n\v\f") < text.len)
        return false;
    memcpy(copy, text.ptr, text.len);
    struct address parsed = {0};
    if (inet_aton(copy, &parsed.v4.sin_addr))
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

bool address_same_ip(const struct address *a, const struct address *b)
{
    if (a->any.sa_family != b->any.sa_family)
        return false;
    return is_v6(a) ? IN6_ARE_ADDR_EQUAL(&a->v6.sin6_addr, &b->v6.sin6_addr)
                    : a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr;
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

struct short_text address_format_host(const struct address *address)
{
    struct short_text out = {""};
    char ip[INET6_ADDRSTRLEN] = "";
    if (is_v6(address))
        snprintf(out.text, sizeof out.text, "[%s]",
                 inet_ntop(AF_INET6, &address->v6.sin6_addr, ip, sizeof ip));
    else
        inet_ntop(AF_INET, &address->v4.sin_addr, out.text, sizeof out.text);
    return out;
}

struct short_text address_format(const struct address *address)
{
    struct short_text out = address_format_host(address);
    size_t used = strlen(out.text);
    snprintf(out.text + used, sizeof out.text - used, ":%d", address_port(address));
    return out;
}
