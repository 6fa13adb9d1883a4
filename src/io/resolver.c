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

/* Pending, or a cached answer. A question cannot be taken back, so a pending one outlives its
 * lookups, and its place in the table too. */
struct query {
    struct resolver *resolver;
    struct endpoint_text name;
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
    if (!resolver)
        return;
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

void name_answer_add(struct name_answer *answer, const struct sockaddr *address)
{
    struct address_list *list = &answer->addresses;
    struct address added = address_from(address);
    size_t alike = 0;
    for (size_t i = 0; i < list->count; i++)
        alike += list->items[i].any.sa_family == added.any.sa_family;
    if (alike < MAX_ADDRESSES / 2 && !address_list_has_ip(list, &added))
        list->items[list->count++] = added;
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

static struct endpoint_text name_of(const struct endpoint *endpoint)
{
    struct endpoint_text name = {""};
    size_t length = strlen(endpoint->host);
    memcpy(name.text, endpoint->host, length);
    name.text[length] = endpoint->rooted ? '.' : '\0';
    return name;
}

static struct query *find(struct resolver *resolver, const struct endpoint *endpoint)
{
    struct query *query = NULL;
    struct endpoint_text name = name_of(endpoint);
    HASH_FIND_STR(resolver->queries, name.text, query);
    return query;
}

void resolver_forget(struct resolver *resolver, const struct endpoint *endpoint)
{
    struct query *query = find(resolver, endpoint);
    if (query)
        unlist(resolver, query);
}

static void join(struct lookup *lookup, struct query *query)
{
    lookup->query = query;
    LIST_INSERT_HEAD(&query->lookups, lookup, link);
}

static void ask(struct resolver *resolver, const struct endpoint *endpoint, struct lookup *lookup)
{
    resolver_forget(resolver, endpoint);
    struct endpoint_text name = name_of(endpoint);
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

void lookup_start(struct lookup *lookup, struct resolver *resolver, const struct endpoint *endpoint,
                  const struct alias_list *aliases, struct task *owner)
{
    memset(lookup, 0, offsetof(struct lookup, addresses.items));
    lookup->port = endpoint->port;
    lookup->owner = owner;
    struct address_list known;
    if (alias_list_find(aliases, endpoint->host, &known) ||
        endpoint_known_addresses(endpoint, &known)) {
        succeed(lookup, &known);
        return;
    }
    struct query *query = find(resolver, endpoint);
    if (query && query->pending)
        join(lookup, query);
    else if (query && clock_now_ms() < query->expires_ms)
        succeed(lookup, &query->addresses);
    else if (resolver->pending == MAX_PENDING_QUERIES)
        fail(lookup, FAILURE_LOCAL, "4096 DNS queries are already waiting for an answer");
    else
        ask(resolver, endpoint, lookup);
}

void lookup_end(struct lookup *lookup)
{
    if (lookup->query)
        LIST_REMOVE(lookup, link);
    lookup->query = NULL;
}
