#include "next_hop.h"

#include "retryd/config/access.h"

struct next_hop next_hop_of(const struct order *order)
{
    const struct scope *scope = order->request->scope;
    struct next_hop hop = {
        .dial = order_destination(order),
        .parent = order_parent(order),
        .chosen_remotely = !address_is_loopback(&order->caller->address) && !order->is_fallback &&
                           !(scope && scope->kind == SCOPE_BASE_URL),
    };
    hop.first_hop = hop.parent ? &hop.parent->host_port : hop.dial;
    return hop;
}

bool next_hop_parent_reads(const struct next_hop *hop, const struct request *request)
{
    return hop->parent && hop->parent->speaks_http && !request->url.tls &&
           hop->dial == &request->url.host_port && !request->is_upgrade && !request->is_connect;
}

static const char *drop_denied(const struct next_hop *hop, const struct config *config,
                               struct address_list *addresses)
{
    const char *why = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < addresses->count; i++) {
        const char *denial = access_why_denied(config, &addresses->items[i], hop->chosen_remotely);
        if (denial)
            why = denial;
        else
            addresses->items[kept++] = addresses->items[i];
    }
    addresses->count = kept;
    return kept ? NULL : why;
}

static bool leads_to(const struct address *address, const struct address *own)
{
    return address_port(own) == address_port(address) &&
           (address_same_ip(own, address) || address_is_unspecified(address) ||
            (address_is_unspecified(own) && address_is_local(address)));
}

static bool has_own_port(const struct own_addresses *own, const struct address_list *addresses)
{
    for (size_t i = 0; i < addresses->count; i++)
        for (size_t j = 0; j < own->count; j++)
            if (leads_to(&addresses->items[i], &own->items[j]))
                return true;
    return false;
}

const char *next_hop_vet(const struct next_hop *hop, const struct own_addresses *own,
                         const struct config *config, struct address_list *addresses)
{
    static const char own_port[] = "that is one of retryd's own ports";
    if (has_own_port(own, addresses))
        return own_port;
    if (!hop->parent)
        return drop_denied(hop, config, addresses);
    /* The parent resolves names, so only a target that needs no DNS can be judged here. */
    struct address_list known;
    host_port_known_addresses(hop->dial, &known);
    if (has_own_port(own, &known))
        return own_port;
    size_t count = known.count;
    drop_denied(hop, config, &known);
    return known.count < count ? "its address is denied; see proxy.deny_targets and "
                                 "proxy.remote_loopback"
                               : NULL;
}
