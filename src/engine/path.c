#include "path.h"

#include "retryd/config/access.h"

struct path path_of(const struct config *config, const struct outbound *outbound,
                    bool client_is_remote)
{
    const struct scope *scope = outbound->request->scope;
    struct path path = {
        .dial = &outbound_url(outbound)->endpoint,
        .chosen_remotely =
            client_is_remote && !outbound->fallback && !(scope && scope->kind == SCOPE_BASE_URL),
    };
    if (scope && scope->kind == SCOPE_TUNNEL && !outbound->fallback)
        path.dial = &scope->dial;
    /* An alias means something on this machine only. */
    if (config->parent.url.text && !pattern_list_matches(&config->parent.bypass, path.dial, NULL) &&
        !alias_list_find(&config->dns.hosts, path.dial->host, NULL))
        path.parent = &config->parent.url;
    path.first_hop = path.parent ? &path.parent->endpoint : path.dial;
    return path;
}

bool path_parent_reads(const struct path *path, const struct outbound *outbound)
{
    const struct url *url = outbound_url(outbound);
    return path->parent && path->parent->speaks_http && !url->tls && path->dial == &url->endpoint &&
           !outbound->request->is_upgrade;
}

static const char *drop_denied(const struct path *path, const struct config *config,
                               struct address_list *addresses)
{
    const char *why = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < addresses->count; i++) {
        const char *denial = access_why_denied(config, &addresses->items[i], path->chosen_remotely);
        if (denial)
            why = denial;
        else
            addresses->items[kept++] = addresses->items[i];
    }
    addresses->count = kept;
    return kept ? NULL : why;
}

static bool has_own_port(const struct shared *shared, const struct address_list *addresses)
{
    for (size_t i = 0; i < addresses->count; i++)
        if (shared_is_own_address(shared, &addresses->items[i]))
            return true;
    return false;
}

const char *path_vet(const struct path *path, const struct shared *shared,
                     const struct config *config, struct address_list *addresses)
{
    static const char own_port[] = "that is one of retryd's own ports";
    if (has_own_port(shared, addresses))
        return own_port;
    if (!path->parent)
        return drop_denied(path, config, addresses);
    /* The parent resolves names, so only a target that needs no DNS can be judged here. */
    struct address_list known;
    endpoint_known_addresses(path->dial, &known);
    if (has_own_port(shared, &known))
        return own_port;
    size_t count = known.count;
    drop_denied(path, config, &known);
    return known.count < count ? "its address is denied; see proxy.deny_targets and "
                                 "proxy.remote_loopback"
                               : NULL;
}
