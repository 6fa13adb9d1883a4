#include "retryd/io/resolver.h"

#include "dns_channel.h"

#include <string.h>
#include <uthash.h>

enum {
    MAX_CACHED_NAMES = 4096,
    MAX_PENDING_QUERIES = 4096,
    MAX_TTL_MS = 30000,
};

/* Pending, or a cached answer. c-ares cannot cancel one query, so a pending one outlives its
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
    struct dns_channel channel;
    struct query *queries; /* oldest first */
    size_t pending;
};

struct resolver *resolver_new(struct loop *loop, const struct dns_config *config,
                              struct buffer *why)
{
    struct resolver *resolver = xcalloc(sizeof *resolver);
    int status = dns_channel_init(&resolver->channel, loop, &config->servers, "/etc/resolv.conf");
    if (status == ARES_SUCCESS)
        return resolver;
    complain(why, "cannot start the DNS resolver: %s", ares_strerror(status));
    resolver_free(resolver);
    return NULL;
}

static void unlist(struct resolver *resolver, struct query *query)
{
    if (query->listed)
        HASH_DEL(resolver->queries, query);
    query->listed = false;
    if (!query->pending)
        free(query);
}

static void forget_all(struct resolver *resolver)
{
    while (resolver->queries)
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow HASH_DEL's new head
        unlist(resolver, resolver->queries);
}

void resolver_free(struct resolver *resolver)
{
    if (!resolver)
        return;
    dns_channel_fini(&resolver->channel);
    forget_all(resolver);
    free(resolver);
}

static void succeed(struct lookup *lookup, const struct address_list *addresses)
{
    lookup->done = true;
    lookup->addresses = *addresses;
    for (size_t i = 0; i < addresses->count; i++)
        address_set_port(&lookup->addresses.items[i], lookup->port);
}

static void fail(struct lookup *lookup, enum failure failure, const char *why)
{
    lookup->done = true;
    lookup->failure = failure;
    lookup->why = why;
}

static void fail_with_status(struct lookup *lookup, int status)
{
    if (status == ARES_ENOTFOUND || status == ARES_ENODATA || status == ARES_ENONAME ||
        status == ARES_SUCCESS)
        fail(lookup, FAILURE_NO_SUCH_HOST, "DNS has no address for this name");
    else if (status == ARES_EDESTRUCTION)
        fail(lookup, FAILURE_DNS, "the system's DNS servers have just changed");
    else if (status == ARES_ETIMEOUT)
        fail(lookup, FAILURE_DNS_TIMEOUT, "no DNS server answered");
    else if (status == ARES_ECONNREFUSED) /* c-ares says this for SERVFAIL too */
        fail(lookup, FAILURE_DNS, "every DNS server failed or refused");
    else
        fail(lookup, FAILURE_DNS, ares_strerror(status));
}

static void keep_addresses(struct query *query, const struct ares_addrinfo *answer)
{
    struct address_list *list = &query->addresses;
    int64_t ttl_ms = MAX_TTL_MS;
    size_t v6_count = 0;
    for (const struct ares_addrinfo_node *node = answer->nodes; node; node = node->ai_next) {
        /* A long run of one family must not push the other out. */
        size_t *same_family = node->ai_family == AF_INET6 ? &v6_count : NULL;
        if ((same_family ? v6_count : list->count - v6_count) == MAX_ADDRESSES / 2)
            continue;
        v6_count += same_family != NULL;
        list->items[list->count++] = address_from(node->ai_addr);
        ttl_ms = MIN(ttl_ms, node->ai_ttl * SECOND_MS);
    }
    query->expires_ms = clock_now_ms() + ttl_ms;
}

static void on_answer(void *context, int status, int timeouts, struct ares_addrinfo *answer)
{
    (void)timeouts;
    struct query *query = context;
    query->pending = false;
    query->resolver->pending--;
    if (answer) {
        keep_addresses(query, answer);
        ares_freeaddrinfo(answer);
    }
    while (!LIST_EMPTY(&query->lookups)) {
        struct lookup *lookup = LIST_FIRST(&query->lookups);
        lookup_end(lookup);
        if (query->addresses.count)
            succeed(lookup, &query->addresses);
        else
            fail_with_status(lookup, status);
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
    if (HASH_COUNT(resolver->queries) > MAX_CACHED_NAMES && resolver->queries != query)
        unlist(resolver, resolver->queries);
    resolver->pending++;
    join(lookup, query);
    dns_channel_ask(&resolver->channel, name.text, on_answer, query);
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
    /* On another network, the same names may mean other addresses. */
    if (dns_channel_refresh(&resolver->channel))
        forget_all(resolver);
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
