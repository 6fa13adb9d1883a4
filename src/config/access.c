#include "retryd/config/access.h"

#include <string.h>

const char *access_why_exposed(const struct config *config, const struct address *address,
                               bool is_admin)
{
    if (address_is_loopback(address))
        return NULL;
    if (is_admin)
        return config->admin.token_file
                   ? NULL
                   : "is beyond loopback, where anyone could steer the proxy; set admin.token_file";
    return config->proxy.allow_clients.count || config->proxy.auth_file
               ? NULL
               : "is beyond loopback, where it would be an open proxy; set proxy.allow_clients or "
                 "proxy.auth_file";
}

bool access_allows_client(const struct config *config, const struct address *client)
{
    const struct range_list *allowed = &config->proxy.allow_clients;
    return allowed->count == 0 || range_list_has(allowed, client);
}

/* Where a connection to `target` ends up. */
static struct address destination_of(const struct address *target)
{
    static const uint8_t nat64_prefix[12] = {0, 0x64, 0xff, 0x9b}; /* RFC 6052 2.1 */
    const uint8_t *bytes = target->v6.sin6_addr.s6_addr;
    struct address destination = *target;
    if (target->any.sa_family == AF_INET6 && memcmp(bytes, nat64_prefix, 12) == 0) {
        destination = (struct address){.v4.sin_family = AF_INET};
        memcpy(&destination.v4.sin_addr, bytes + 12, 4);
    }
    return address_to_dial(&destination);
}

const char *access_why_denied(const struct config *config, const struct address *target,
                              bool for_remote)
{
    struct address destination = destination_of(target);
    if (range_list_has(&config->proxy.deny_targets, target) ||
        (!address_same_ip(target, &destination) &&
         range_list_has(&config->proxy.deny_targets, &destination)))
        return "its address is in proxy.deny_targets";
    if (for_remote && !config->proxy.remote_loopback && address_is_loopback(&destination))
        return "a client on another machine may not reach loopback; see proxy.remote_loopback";
    return NULL;
}
