/* The table of upstreams. */
#include "upstream_private.h"

#include <string.h>

struct upstreams *upstreams_new(struct log *log, struct metrics *metrics)
{
    struct upstreams *table = xcalloc(sizeof *table);
    pthread_mutex_init(&table->lock, NULL);
    table->log = log;
    table->metrics = metrics;
    TAILQ_INIT(&table->idle);
    TAILQ_INIT(&table->idle_and_tripped);
    TAILQ_INIT(&table->tripped.items);
    TAILQ_INIT(&table->idle_endpoints.items);
    return table;
}

void partition_forget(struct partition *partition)
{
    SLIST_REMOVE(&partition->upstream->partitions, partition, partition, link);
    /* Forgetting is no recovery, so it is not announced as one. */
    for (struct endpoint_circuit *each = LIST_FIRST(&partition->endpoints); each;
         each = LIST_NEXT(each, in_partition))
        each->circuit.announced = BREAKER_CLOSED;
    endpoints_clear(partition);
    free(partition->scope);
    free(partition);
}

static void forget(struct upstreams *table, struct upstream *upstream)
{
    if (upstream->leases == 0)
        TAILQ_REMOVE(upstream->idle_list, upstream, idle_link);
    HASH_DEL(table->by_name, upstream);
    while (!SLIST_EMPTY(&upstream->partitions))
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow SLIST_REMOVE's new head
        partition_forget(SLIST_FIRST(&upstream->partitions));
    pacers_clear(upstream);
    free(upstream->name);
    free(upstream);
}

void upstreams_forget_idle(struct upstreams *table)
{
    for (struct upstream *upstream = table->by_name, *next = NULL; upstream; upstream = next) {
        next = upstream->hh.next;
        if (upstream->leases == 0)
            forget(table, upstream);
    }
}

void upstreams_free(struct upstreams *table)
{
    while (table->by_name)
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow HASH_DEL's new head
        forget(table, table->by_name);
    free(table);
}

int64_t upstreams_count(struct upstreams *table)
{
    HOLD(&table->lock);
    return HASH_COUNT(table->by_name);
}

/* Picks an idle upstream to forget. A tripped one goes last, until its trip is old news. */
static struct upstream *find_dispensable(struct upstreams *table)
{
    struct upstream *tripped = TAILQ_FIRST(&table->idle_and_tripped);
    struct upstream *other = TAILQ_FIRST(&table->idle);
    return tripped && (!other || clock_now_ms() >= tripped->matters_until_ms) ? tripped : other;
}

struct upstream *upstream_hold(struct upstreams *table, const char *name, int64_t limit)
{
    struct upstream *upstream = NULL;
    HASH_FIND_STR(table->by_name, name, upstream);
    if (upstream) {
        if (upstream->leases++ == 0)
            TAILQ_REMOVE(upstream->idle_list, upstream, idle_link);
        return upstream;
    }
    if (table->by_name && HASH_COUNT(table->by_name) >= limit) {
        struct upstream *dispensable = find_dispensable(table);
        if (!dispensable)
            return NULL;
        forget(table, dispensable);
    }
    upstream = xcalloc(sizeof *upstream);
    *upstream = (struct upstream){.table = table, .name = xstrdup(name), .leases = 1};
    HASH_ADD_KEYPTR(hh, table->by_name, upstream->name, strlen(name), upstream);
    return upstream;
}

void upstream_release(struct upstream *upstream)
{
    if (--upstream->leases)
        return;
    bool has_tripped = upstream->tripped_endpoints > 0;
    int64_t open_for_ms = 0;
    for (const struct partition *partition = SLIST_FIRST(&upstream->partitions); partition;
         partition = SLIST_NEXT(partition, link)) {
        has_tripped |= partition->host.breaker.state != BREAKER_CLOSED;
        open_for_ms = MAX(open_for_ms, partition->host.breaker.open_for_ms);
    }
    upstream->matters_until_ms = clock_now_ms() + open_for_ms + TRACK_RECORD_LIFE_MS;
    upstream->idle_list = has_tripped ? &upstream->table->idle_and_tripped : &upstream->table->idle;
    TAILQ_INSERT_TAIL(upstream->idle_list, upstream, idle_link);
}

struct partition *upstream_partition(struct upstream *upstream, const char *scope)
{
    struct partition *partition = SLIST_FIRST(&upstream->partitions);
    for (; partition; partition = SLIST_NEXT(partition, link))
        if (same_text(scope, partition->scope))
            return partition;
    partition = xcalloc(sizeof *partition);
    partition->scope = scope ? xstrdup(scope) : NULL;
    partition->upstream = upstream;
    queue_init(&partition->host.queue);
    queue_init(&partition->diallers);
    queue_init(&partition->outage.queue);
    if (upstream->mode != BREAKER_AUTO)
        breaker_force(&partition->host.breaker, upstream->mode, clock_now_ms());
    SLIST_INSERT_HEAD(&upstream->partitions, partition, link);
    return partition;
}

void circuit_announce(struct circuit *circuit, const struct partition *partition, const char *scope)
{
    const struct upstream *upstream = partition->upstream;
    const struct breaker *breaker = &circuit->breaker;
    if (breaker->state == circuit->announced)
        return;
    circuit->announced = breaker->state;
    const char *state = breaker_state_name(breaker->state);
    /* A counter stays for good, so an endpoint's changes are counted with its host's. */
    metrics_add(upstream->table->metrics, METRIC_BREAKER_TRANSITIONS,
                (struct labels){upstream->name, partition->scope, state}, 1);
    bool open = breaker->state == BREAKER_OPEN && breaker->mode == BREAKER_AUTO;
    log_message(upstream->table->log, open ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO,
                "the breaker of %s%s%s is %s%s%s", upstream->name, scope ? " for " : "",
                scope ? scope : "", state, open ? " for " : "",
                open ? duration_format(breaker->open_for_ms).text : "");
}
