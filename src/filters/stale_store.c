#include "stale_store.h"

#include "retryd/base/thread.h"

#include <uthash.h>

/* It lives as long as it has an entry or a reading. */
struct resource {
    uint64_t place;
    LIST_HEAD(, entry) entries;
    LIST_HEAD(, stale_reading) readings;
    UT_hash_handle hh;
};

struct entry {
    struct stale_key key;
    uint64_t shard;
    struct stale_answer answer;
    struct resource *resource;
    LIST_ENTRY(entry) link;
    UT_hash_handle hh;
};

struct stale_store {
    pthread_mutex_t lock;
    struct resource *resources;
    struct entry *entries; /* oldest first */
    _Atomic int64_t bytes, resource_count;
};

struct stale_store *stale_store_new(void)
{
    struct stale_store *store = xcalloc(sizeof *store);
    pthread_mutex_init(&store->lock, NULL);
    return store;
}

static int64_t size_of(struct stale_answer answer)
{
    return (int64_t)(sizeof(struct entry) + sizeof(struct resource) + blob_slice(answer.head).len +
                     blob_slice(answer.body).len);
}

static void forget_if_unused(struct stale_store *store, struct resource *resource)
{
    if (!LIST_EMPTY(&resource->readings) || !LIST_EMPTY(&resource->entries))
        return;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a table with a member is not NULL
    HASH_DEL(store->resources, resource);
    store->resource_count--;
    free(resource);
}

// NOLINTBEGIN(clang-analyzer-unix.Malloc): it cannot follow the heads of these lists and tables
static void drop(struct stale_store *store, struct entry *entry)
{
    HASH_DEL(store->entries, entry);
    LIST_REMOVE(entry, link);
    store->bytes -= size_of(entry->answer);
    blob_release(entry->answer.head);
    blob_release(entry->answer.body);
    forget_if_unused(store, entry->resource);
    free(entry);
}

/* Takes one shard's entries and readings from the resource, or all if `shard` is NULL. */
static void empty(struct stale_store *store, struct resource *resource, const uint64_t *shard)
{
    for (struct stale_reading *reading = LIST_FIRST(&resource->readings); reading;
         reading = LIST_NEXT(reading, link))
        reading->is_spoilt |= !shard || reading->shard == *shard;
    /* The resource may go with its last entry. */
    for (struct entry *entry = LIST_FIRST(&resource->entries), *next = NULL; entry; entry = next) {
        next = LIST_NEXT(entry, link);
        if (!shard || entry->shard == *shard)
            drop(store, entry);
    }
}

uint64_t stale_shard_of(const char *name)
{
    return name ? slice_hash(slice_of(name), 0) : 0;
}

void stale_store_clear(struct stale_store *store, const char *shard)
{
    uint64_t hash = stale_shard_of(shard);
    HOLD(&store->lock);
    for (struct resource *resource = store->resources, *next = NULL; resource; resource = next) {
        next = resource->hh.next;
        empty(store, resource, shard ? &hash : NULL);
    }
}

void stale_store_free(struct stale_store *store)
{
    stale_store_clear(store, NULL);
    free(store);
}

int64_t stale_store_bytes(const struct stale_store *store)
{
    return store->bytes;
}

void stale_begin(struct stale_store *store, struct stale_reading *reading, uint64_t place)
{
    HOLD(&store->lock);
    HASH_FIND(hh, store->resources, &place, sizeof place, reading->resource);
    if (!reading->resource) {
        reading->resource = xmemdup(&(struct resource){place}, sizeof(struct resource));
        HASH_ADD(hh, store->resources, place, sizeof place, reading->resource);
        store->resource_count++;
    }
    LIST_INSERT_HEAD(&reading->resource->readings, reading, link);
}

void stale_end(struct stale_store *store, struct stale_reading *reading)
{
    HOLD(&store->lock);
    LIST_REMOVE(reading, link);
    forget_if_unused(store, reading->resource);
}

static struct entry *find(struct stale_store *store, const struct stale_reading *reading)
{
    struct entry *entry = NULL;
    HASH_FIND(hh, store->entries, &reading->key, sizeof reading->key, entry);
    return entry;
}

void stale_replace(struct stale_store *store, const struct stale_reading *reading,
                   struct stale_answer answer, int64_t limit)
{
    HOLD(&store->lock);
    struct entry *entry = find(store, reading);
    /* An answer that may not be kept for its age leaves a later one in place. */
    if (entry && !(answer.head && reading->is_spoilt))
        drop(store, entry);
    if (!answer.head || reading->is_spoilt) {
        blob_release(answer.head);
        blob_release(answer.body);
        return;
    }
    entry = xmemdup(&(struct entry){reading->key, reading->shard, answer, reading->resource},
                    sizeof *entry);
    LIST_INSERT_HEAD(&reading->resource->entries, entry, link);
    HASH_ADD(hh, store->entries, key, sizeof entry->key, entry);
    for (store->bytes += size_of(answer); store->entries && store->bytes > limit;)
        drop(store, store->entries);
}

struct stale_answer stale_find(struct stale_store *store, const struct stale_reading *reading)
{
    HOLD(&store->lock);
    const struct entry *entry = find(store, reading);
    struct stale_answer answer = entry ? entry->answer : (struct stale_answer){0};
    blob_hold(answer.head);
    blob_hold(answer.body);
    return answer;
}

bool stale_is_in_use(const struct stale_store *store)
{
    return store->resource_count > 0;
}

void stale_note_write(struct stale_store *store, uint64_t place)
{
    HOLD(&store->lock);
    struct resource *resource = NULL;
    HASH_FIND(hh, store->resources, &place, sizeof place, resource);
    if (resource)
        empty(store, resource, NULL);
}
// NOLINTEND(clang-analyzer-unix.Malloc)
