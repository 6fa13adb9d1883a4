#include "path.h"

struct path path_of(const struct config *config, const struct outbound *outbound)
{
    const struct scope *scope = outbound->request->scope;
    struct path path = {.dial = &outbound_url(outbound)->endpoint};
    if (scope && scope->kind == SCOPE_TUNNEL && !outbound->fallback)
        path.dial = &scope->dial;
    /* An alias means something on this machine only. */
    if (config->parent.url.text && !pattern_list_matches(&config->parent.bypass, path.dial, NULL) &&
        !alias_list_find(&config->dns.hosts, path.dial->host, NULL))
        path.parent = &config->parent.url;
    path.first_hop = path.parent ? &path.parent->endpoint : path.dial;
    return path;
}

const char *path_why_denied(const struct engine *engine, const struct address_list *addresses)
{
    for (size_t i = 0; i < addresses->count; i++)
        if (engine_is_own_address(engine, &addresses->items[i]))
            return "that is one of retryd's own ports";
    return NULL;
}
