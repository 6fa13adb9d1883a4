#include "retryd/rig/har.h"

#include "retryd/rig/shards.h"

#include <inttypes.h>

enum { MAX_ENTRIES = 100000, MAX_BYTES = 128 * 1024 * 1024 };

struct entry {
    uint64_t id;
    char *shard;
    struct blob *text; /* made once, so that asking for the file costs the loop little */
};

struct har {
    pthread_mutex_t lock;
    struct entry *entries; /* in the order in which their requests began */
    size_t count, bytes;
    int64_t dropped;
};

struct har *har_new(void)
{
    struct har *har = xcalloc(sizeof *har);
    pthread_mutex_init(&har->lock, NULL);
    return har;
}

void har_clear(struct har *har, const char *shard)
{
    HOLD(&har->lock);
    size_t kept = 0;
    for (size_t i = 0; i < har->count; i++) {
        struct entry entry = har->entries[i];
        if (!shard_is_among(entry.shard, shard)) {
            har->entries[kept++] = entry;
            continue;
        }
        har->bytes -= blob_slice(entry.text).len;
        blob_release(entry.text);
        free(entry.shard);
    }
    har->count = kept;
    har->dropped = shard ? har->dropped : 0;
}

void har_free(struct har *har)
{
    har_clear(har, NULL);
    free(har->entries);
    free(har);
}

static void insert(struct har *har, uint64_t id, const char *shard, struct slice text)
{
    HOLD(&har->lock);
    if (har->count == MAX_ENTRIES || har->bytes + text.len > MAX_BYTES) {
        har->dropped++;
        return;
    }
    har->entries = array_extend(har->entries, har->count, sizeof *har->entries);
    size_t at = har->count++;
    for (; at > 0 && har->entries[at - 1].id > id; at--)
        har->entries[at] = har->entries[at - 1];
    har->entries[at] = (struct entry){id, shard ? xstrdup(shard) : NULL, blob_new(text)};
    har->bytes += text.len;
}

void har_add(struct har *har, uint64_t id, const char *shard, json_t *entry)
{
    char *text = must(json_dumps(entry, JSON_COMPACT));
    insert(har, id, shard, slice_of(text));
    free(text);
    json_decref(entry);
}

void har_write(struct har *har, const char *shard, void (*take)(void *context, struct blob *piece),
               void *context)
{
    HOLD(&har->lock);
    char *start = har->dropped
                      ? xformat("{\"log\":{\"comment\":\"The recording was full, and lacks %" PRId64
                                " later entries.\",",
                                har->dropped)
                      : xstrdup("{\"log\":{");
    take(context, blob_new(slice_of(start)));
    free(start);
    take(context,
         blob_new(SLICE(
             "\"version\":\"1.2\",\"creator\":{\"name\":\"retryd\",\"version\":\"" RETRYD_VERSION
             "\"},\"entries\":[\n")));
    for (size_t i = 0, written = 0; i < har->count; i++) {
        if (!shard_is_among(har->entries[i].shard, shard))
            continue;
        if (written++)
            take(context, blob_new(SLICE(",\n")));
        take(context, blob_hold(har->entries[i].text));
    }
    take(context, blob_new(SLICE("\n]}}\n")));
}

json_t *har_describe(struct har *har)
{
    HOLD(&har->lock);
    return json_pack("{sI sI sI}", "entries", (json_int_t)har->count, "bytes",
                     (json_int_t)har->bytes, "dropped", (json_int_t)har->dropped);
}
