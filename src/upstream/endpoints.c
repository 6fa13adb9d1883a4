/* The breakers of endpoints. There is no end to paths, so only a bounded number is remembered. */
#include "upstream_private.h"

enum { MAX_IDLE_ENDPOINTS = 4096, MAX_TRIPPED_ENDPOINTS = 100 };

static struct upstreams *table_of(const struct endpoint_circuit *endpoint)
{
    return endpoint->partition->upstream->table;
}

static void list_add(struct endpoint_list *list, struct endpoint_circuit *endpoint)
{
    TAILQ_INSERT_TAIL(&list->items, endpoint, link);
    list->count++;
}

static void list_remove(struct endpoint_list *list, struct endpoint_circuit *endpoint)
{
    TAILQ_REMOVE(&list->items, endpoint, link);
    list->count--;
}

static bool is_idle(const struct endpoint_circuit *endpoint)
{
    return endpoint->leases == 0 && !endpoint->scope;
}

static void forget_idle(struct endpoint_circuit *endpoint)
{
    struct upstreams *table = table_of(endpoint);
    list_remove(&table->idle_endpoints, endpoint);
    LIST_REMOVE(endpoint, in_partition);
    HASH_DEL(table->endpoints, endpoint);
    recycle(endpoint);
}

static void announce(struct endpoint_circuit *endpoint)
{
    struct upstreams *table = table_of(endpoint);
    circuit_announce(&endpoint->circuit, endpoint->partition, endpoint->scope);
    if (!endpoint->scope || endpoint->circuit.breaker.state != BREAKER_CLOSED)
        return;
    list_remove(&table->tripped, endpoint);
    endpoint->partition->upstream->tripped_endpoints--;
    free(endpoint->scope);
    endpoint->scope = NULL;
    if (is_idle(endpoint))
        list_add(&table->idle_endpoints, endpoint);
}

static void start_afresh(struct endpoint_circuit *endpoint)
{
    breaker_force(&endpoint->circuit.breaker, BREAKER_AUTO, clock_now_ms());
    queue_wake_oldest(&endpoint->circuit.queue);
    announce(endpoint);
}

static bool is_out_of_date(const struct endpoint_circuit *endpoint)
{
    const struct breaker *breaker = &endpoint->circuit.breaker;
    int64_t since_ms = MAX(endpoint->used_ms, breaker->changed_ms + breaker->open_for_ms);
    return endpoint->leases == 0 && clock_now_ms() - since_ms >= TRACK_RECORD_LIFE_MS;
}

struct endpoint_circuit *endpoint_hold(struct partition *partition,
                                       const struct path_template *name)
{
    struct upstreams *table = partition->upstream->table;
    uint64_t key =
        slice_table_hash(slice_of(name->text), (uintptr_t)partition * UINT64_C(0x9e3779b97f4a7c15));
    struct endpoint_circuit *endpoint = NULL;
    HASH_FIND_BYHASHVALUE(hh, table->endpoints, &key, sizeof key, (unsigned)(key >> 32), endpoint);
    if (endpoint) {
        if (is_out_of_date(endpoint))
            start_afresh(endpoint);
        if (is_idle(endpoint))
            list_remove(&table->idle_endpoints, endpoint);
    } else {
        endpoint = xmalloc(sizeof *endpoint);
        *endpoint = (struct endpoint_circuit){key, partition, .circuit.breaker.is_endpoint = true};
        queue_init(&endpoint->circuit.queue);
        LIST_INSERT_HEAD(&partition->endpoints, endpoint, in_partition);
        HASH_ADD_BYHASHVALUE(hh, table->endpoints, key, sizeof key, (unsigned)(key >> 32),
                             endpoint);
    }
    endpoint->leases++;
    return endpoint;
}

void endpoint_release(struct endpoint_circuit *endpoint)
{
    struct endpoint_list *idle = &table_of(endpoint)->idle_endpoints;
    endpoint->leases--;
    endpoint->used_ms = clock_now_ms();
    if (is_idle(endpoint))
        list_add(idle, endpoint);
    while (idle->count > MAX_IDLE_ENDPOINTS)
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow TAILQ_REMOVE's new head
        forget_idle(TAILQ_FIRST(&idle->items));
}

void endpoint_announce(struct endpoint_circuit *endpoint, const struct lease *lease)
{
    struct endpoint_list *tripped = &table_of(endpoint)->tripped;
    const char *scope = endpoint->partition->scope;
    if (!endpoint->scope && endpoint->circuit.breaker.state != BREAKER_CLOSED) {
        if (tripped->count == MAX_TRIPPED_ENDPOINTS)
            start_afresh(TAILQ_FIRST(&tripped->items));
        endpoint->scope = xformat("%s%s%s", scope ? scope : "", scope ? " " : "",
                                  path_template_of(lease->method, lease->path).text);
        list_add(tripped, endpoint);
        endpoint->partition->upstream->tripped_endpoints++;
    }
    announce(endpoint);
}

void endpoints_tick(struct upstreams *table)
{
    for (struct endpoint_circuit *endpoint = TAILQ_FIRST(&table->tripped.items), *next = NULL;
         endpoint; endpoint = next) {
        next = TAILQ_NEXT(endpoint, link);
        breaker_tick(&endpoint->circuit.breaker, clock_now_ms());
        (is_out_of_date(endpoint) ? start_afresh : announce)(endpoint);
    }
}

void endpoints_clear(struct partition *partition)
{
    for (struct endpoint_circuit *endpoint = LIST_FIRST(&partition->endpoints), *next = NULL;
         endpoint; endpoint = next) {
        next = LIST_NEXT(endpoint, in_partition);
        start_afresh(endpoint);
        if (is_idle(endpoint))
            forget_idle(endpoint);
    }
}
