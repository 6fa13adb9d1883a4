#include "retryd/io/resolver.h"

#include "retryd/io/watch.h"

#include <ares.h>
#include <string.h>
#include <uthash.h>

enum {
    /* A silent server is given up after 1 s + 2 s, within the default timeouts.connect. */
    FIRST_TIMEOUT_MS = 1000,
    TRIES = 2,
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
    ares_channel channel;
    struct watch_set sockets;
    struct task task;
    struct query *queries; /* oldest first */
    size_t pending;
};

static void watch_timeouts(struct resolver *resolver)
{
    struct timeval wait;
    if (ares_timeout(resolver->channel, NULL, &wait))
        task_wake_at(&resolver->task,
                     clock_now_ms() + wait.tv_sec * 1000 + wait.tv_usec / 1000 + 1);
}

static void run_timeouts(struct task *task)
{
    struct resolver *resolver = CONTAINER_OF(task, struct resolver, task);
    ares_process_fd(resolver->channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
    watch_timeouts(resolver);
}

static void on_socket_ready(evutil_socket_t fd, short what, void *context)
{
    struct resolver *resolver = context;
    ares_process_fd(resolver->channel, what & EV_READ ? fd : ARES_SOCKET_BAD,
                    what & EV_WRITE ? fd : ARES_SOCKET_BAD);
    watch_timeouts(resolver);
}

static void on_socket_state(void *context, ares_socket_t fd, int readable, int writable)
{
    watch_set_update(&((struct resolver *)context)->sockets, fd, readable, writable);
}

static int use_servers(ares_channel channel, const struct address_list *servers)
{
    struct buffer list = {0};
    for (size_t i = 0; i < servers->count; i++)
        buffer_printf(&list, "%s%s", i ? "," : "", address_format(&servers->items[i]).text);
    int status = list.len ? ares_set_servers_ports_csv(channel, buffer_text(&list)) : ARES_SUCCESS;
    buffer_clear(&list);
    return status;
}

struct resolver *resolver_new(struct loop *loop, const struct dns_config *config,
                              struct buffer *why)
{
    struct resolver *resolver = xcalloc(sizeof *resolver);
    resolver->sockets = (struct watch_set){loop, on_socket_ready, resolver, NULL};
    task_init(&resolver->task, loop, run_timeouts);
    struct ares_options options = {
        .timeout = FIRST_TIMEOUT_MS,
        .tries = TRIES,
        .sock_state_cb = on_socket_state,
        .sock_state_cb_data = resolver,
    };
    int status = ares_init_options(&resolver->channel, &options,
                                   ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB);
    if (status == ARES_SUCCESS)
        status = use_servers(resolver->channel, &config->servers);
    if (status == ARES_SUCCESS)
        return resolver;
    buffer_printf(why, "cannot start the DNS resolver: %s", ares_strerror(status));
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

void resolver_free(struct resolver *resolver)
{
    if (!resolver)
        return;
    if (resolver->channel)
        ares_destroy(resolver->channel);
    while (resolver->queries)
        unlist(resolver, resolver->queries);
    watch_set_clear(&resolver->sockets);
    task_fini(&resolver->task);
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
    if (HASH_COUNT(resolver->queries) == MAX_CACHED_NAMES)
        unlist(resolver, resolver->queries);
    struct endpoint_text name = name_of(endpoint);
    struct query *query = xcalloc(sizeof *query);
    *query = (struct query){.resolver = resolver, .name = name, .pending = true, .listed = true};
    HASH_ADD_STR(resolver->queries, name.text, query);
    resolver->pending++;
    join(lookup, query);
    /* Sorting would connect a UDP socket to each address. Both families are raced anyway. */
    struct ares_addrinfo_hints hints = {.ai_family = AF_UNSPEC, .ai_flags = ARES_AI_NOSORT};
    ares_getaddrinfo(resolver->channel, name.text, NULL, &hints, on_answer, query);
    watch_timeouts(resolver);
}

/* Addresses, and the names that RFC 6761 6.3 reserves for loopback. */
static bool is_known_without_asking(const struct endpoint *endpoint, struct address_list *list)
{
    struct slice host = slice_of(endpoint->host);
    if (slice_is(host, "localhost") || slice_glob(SLICE("*.localhost"), host)) {
        address_parse_ip(SLICE("127.0.0.1"), &list->items[0]);
        address_parse_ip(SLICE("::1"), &list->items[1]);
        list->count = 2;
    } else {
        list->count = endpoint_address(endpoint, &list->items[0]);
    }
    return list->count > 0;
}

void lookup_start(struct lookup *lookup, struct resolver *resolver, const struct endpoint *endpoint,
                  struct task *owner)
{
    *lookup = (struct lookup){.port = endpoint->port, .owner = owner};
    struct address_list known;
    if (is_known_without_asking(endpoint, &known)) {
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
