#include "retryd/io/resolver.h"

#include "name_service.h"
#include "retryd/base/account.h"

#include <string.h>
#include <uthash.h>

enum {
    MAX_CACHED_NAMES = 10000,
    MEMORY_PER_CACHED_NAME = 4096, /* of limits.memory; a name takes a fifth of that */
    MAX_PENDING_QUERIES = 4096,
    MAX_TTL_MS = 30000,
};

/* A pending question, or a cached answer. A question cannot be taken back, so a pending query
 * outlives its lookups, and its place in the table too. */
struct query {
    struct resolver *resolver;
    struct host_port_text name;
    bool pending, listed;
    LIST_HEAD(, lookup) lookups;
    struct address_list addresses;
    int64_t expires_ms;
    UT_hash_handle hh;
};

struct resolver {
    struct name_service *service;
    struct query *queries; /* oldest first */
    size_t pending;
};

struct resolver *resolver_new(struct loop *loop, const struct dns_config *config,
                              struct buffer *why)
{
    struct name_service *service = config->servers.count
                                       ? dns_servers_new(loop, &config->servers, why)
                                       : system_names_new(loop);
    return service ? xmemdup(&(struct resolver){service}, sizeof(struct resolver)) : NULL;
}

static void unlist(struct resolver *resolver, struct query *query)
{
    if (query->listed)
        HASH_DEL(resolver->queries, query);
    query->listed = false;
    if (!query->pending)
        free(query);
}

void resolver_forget_all(struct resolver *resolver)
{
    while (resolver->queries)
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow HASH_DEL's new head
        unlist(resolver, resolver->queries);
}

void resolver_free(struct resolver *resolver)
{
    resolver->service->free(resolver->service);
    resolver_forget_all(resolver);
    free(resolver);
}

static void succeed(struct lookup *lookup, const struct address_list *addresses)
{
    lookup->done = true;
    lookup->addresses.count = addresses->count;
    for (size_t i = 0; i < addresses->count; i++) {
        lookup->addresses.items[i] = addresses->items[i];
        address_set_port(&lookup->addresses.items[i], lookup->port);
    }
}

static void fail(struct lookup *lookup, enum failure failure, const char *why)
{
    lookup->done = true;
    lookup->failure = failure;
    lookup->why = why;
}

static void on_answer(void *context, const struct name_answer *answer)
{
    struct query *query = context;
    query->pending = false;
    query->resolver->pending--;
    query->addresses = answer->addresses;
    query->expires_ms = clock_now_ms() + MIN(answer->ttl_ms, MAX_TTL_MS);
    while (!LIST_EMPTY(&query->lookups)) {
        struct lookup *lookup = LIST_FIRST(&query->lookups);
        lookup_end(lookup);
        if (query->addresses.count)
            succeed(lookup, &query->addresses);
        else if (answer->failure)
            fail(lookup, answer->failure, answer->why);
        else
            fail(lookup, FAILURE_NO_SUCH_HOST, "there is no address for this name");
        task_wake(lookup->owner);
    }
    if (!query->listed || query->addresses.count == 0)
        unlist(query->resolver, query);
}

static struct host_port_text name_of(const struct host_port *host_port)
{
    struct host_port_text name = {""};
    size_t length = strlen(host_port->host);
    memcpy(name.text, host_port->host, length);
    name.text[length] = host_port->rooted ? '.' : '\0';
    return name;
}

static struct query *find(struct resolver *resolver, const struct host_port *host_port)
{
    struct query *query = NULL;
    struct host_port_text name = name_of(host_port);
    HASH_FIND_STR(resolver->queries, name.text, query);
    return query;
}

void resolver_forget(struct resolver *resolver, const struct host_port *host_port)
{
    struct query *query = find(resolver, host_port);
    if (query)
        unlist(resolver, query);
}

static void join(struct lookup *lookup, struct query *query)
{
    lookup->query = query;
    LIST_INSERT_HEAD(&query->lookups, lookup, link);
}

static void ask(struct resolver *resolver, const struct host_port *host_port, struct lookup *lookup)
{
    resolver_forget(resolver, host_port);
    struct host_port_text name = name_of(host_port);
    struct query *query = xcalloc(sizeof *query);
    *query = (struct query){.resolver = resolver, .name = name, .pending = true, .listed = true};
    HASH_ADD_STR(resolver->queries, name.text, query);
    if (HASH_COUNT(resolver->queries) >
            MIN(MAX_CACHED_NAMES, memory_limit() / MEMORY_PER_CACHED_NAME) &&
        resolver->queries != query)
        unlist(resolver, resolver->queries);
    resolver->pending++;
    join(lookup, query);
    resolver->service->ask(resolver->service, name.text, on_answer, query);
}

void lookup_start(struct lookup *lookup, struct resolver *resolver,
                  const struct host_port *host_port, const struct alias_list *aliases,
                  struct task *owner)
{
    memset(lookup, 0, offsetof(struct lookup, addresses.items));
    lookup->port = host_port->port;
    lookup->owner = owner;
    struct address_list known;
    if (alias_list_find(aliases, host_port->host, &known) ||
        host_port_known_addresses(host_port, &known)) {
        succeed(lookup, &known);
        return;
    }
    struct query *query = find(resolver, host_port);
    if (query && query->pending)
        join(lookup, query);
    else if (query && clock_now_ms() < query->expires_ms)
        succeed(lookup, &query->addresses);
    else if (resolver->pending == MAX_PENDING_QUERIES)
        fail(lookup, FAILURE_LOCAL, "4096 DNS queries are already waiting for an answer");
    else
        ask(resolver, host_port, lookup);
}

void lookup_give(struct lookup *lookup, const struct address *address)
{
    memset(lookup, 0, offsetof(struct lookup, addresses.items));
    lookup->done = true;
    lookup->addresses.items[lookup->addresses.count++] = *address;
}

void lookup_end(struct lookup *lookup)
{
    if (lookup->query)
        LIST_REMOVE(lookup, link);
    lookup->query = NULL;
}
