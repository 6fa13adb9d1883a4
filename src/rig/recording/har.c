#include "retryd/rig/har.h"

#include "retryd/base/file.h"
#include "retryd/rig/shards.h"

#include <inttypes.h>

enum { MAX_ENTRIES = 100000, MAX_BYTES = 128 * 1024 * 1024, MAX_JOBS = 4096, MAX_WAITERS = 64 };

struct entry {
    uint64_t id;
    char *shard;
    struct blob *text; /* made once, so that asking for the file costs the loop little */
};

struct har_slot {
    struct har *har;
    struct entry entry;
    bool is_void; /* a reset has come since the slot was opened */
    struct har_job *job;
    LIST_ENTRY(har_slot) link;
    STAILQ_ENTRY(har_slot) job_link;
};

struct waiter {
    struct task task;
    struct har *har;
    uint64_t jobs; /* how many must be done */
    void (*then)(void *context);
    void *context;
    LIST_ENTRY(waiter) link;
};

struct har {
    pthread_mutex_t lock;
    struct entry *entries; /* in the order in which their requests began */
    size_t count, bytes, most_bytes;
    int64_t dropped;
    LIST_HEAD(, har_slot) slots;

    pthread_t thread;
    bool has_thread, is_closing;
    pthread_cond_t has_news;
    STAILQ_HEAD(, har_slot) jobs;
    uint64_t jobs_given, jobs_done;
    LIST_HEAD(, waiter) waiters;
    size_t waiter_count;
};

struct har *har_new(void)
{
    struct har *har = xcalloc(sizeof *har);
    pthread_mutex_init(&har->lock, NULL);
    pthread_cond_init(&har->has_news, NULL);
    STAILQ_INIT(&har->jobs);
    int64_t room = file_memory_room();
    har->most_bytes = (size_t)MIN(MAX_BYTES, room / 2);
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
    for (struct har_slot *slot = LIST_FIRST(&har->slots); slot; slot = LIST_NEXT(slot, link))
        slot->is_void |= shard_is_among(slot->entry.shard, shard);
}

static void free_waiter(struct waiter *waiter)
{
    task_fini(&waiter->task);
    free(waiter->context);
    free(waiter);
}

void har_free(struct har *har)
{
    har_clear(har, NULL);
    pthread_mutex_lock(&har->lock);
    har->is_closing = true;
    pthread_cond_signal(&har->has_news);
    pthread_mutex_unlock(&har->lock);
    if (har->has_thread)
        pthread_join(har->thread, NULL);
    for (struct waiter *waiter = LIST_FIRST(&har->waiters), *next = NULL; waiter; waiter = next) {
        next = LIST_NEXT(waiter, link);
        free_waiter(waiter);
    }
    free(har->entries);
    free(har);
}

/* ---- Slots ---- */

struct har_slot *har_open_slot(struct har *har, uint64_t id, const char *shard)
{
    struct har_slot *slot =
        xmemdup(&(struct har_slot){har, {id, shard ? xstrdup(shard) : NULL}}, sizeof *slot);
    HOLD(&har->lock);
    LIST_INSERT_HEAD(&har->slots, slot, link);
    return slot;
}

static bool has_room(const struct har *har, size_t bytes)
{
    return har->count < MAX_ENTRIES && har->bytes + bytes <= har->most_bytes;
}

static bool insert(struct har *har, struct har_slot *slot)
{
    HOLD(&har->lock);
    size_t bytes = blob_slice(slot->entry.text).len;
    LIST_REMOVE(slot, link);
    if (slot->is_void || !slot->entry.text || !has_room(har, bytes)) {
        har->dropped += !slot->is_void;
        return false;
    }
    har->entries = array_extend(har->entries, har->count, sizeof *har->entries);
    size_t at = har->count++;
    for (; at > 0 && har->entries[at - 1].id > slot->entry.id; at--)
        har->entries[at] = har->entries[at - 1];
    har->entries[at] = slot->entry;
    har->bytes += bytes;
    return true;
}

void har_fill(struct har_slot *slot, json_t *entry)
{
    char *text = entry ? must(json_dumps(entry, JSON_COMPACT)) : NULL;
    json_decref(entry);
    slot->entry.text = text ? blob_new(slice_of(text)) : NULL;
    free(text);
    if (!insert(slot->har, slot)) {
        blob_release(slot->entry.text);
        free(slot->entry.shard);
    }
    free(slot);
}

/* ---- The thread ---- */

static void *work_off(void *context)
{
    struct har *har = context;
    pthread_mutex_lock(&har->lock);
    while (!har->is_closing || !STAILQ_EMPTY(&har->jobs)) {
        struct har_slot *slot = STAILQ_FIRST(&har->jobs);
        if (!slot) {
            pthread_cond_wait(&har->has_news, &har->lock);
            continue;
        }
        STAILQ_REMOVE_HEAD(&har->jobs, job_link);
        bool is_wanted = !slot->is_void && has_room(har, slot->job->body_bytes);
        pthread_mutex_unlock(&har->lock);
        har_fill(slot, slot->job->make_entry(slot->job, is_wanted));
        pthread_mutex_lock(&har->lock);
        har->jobs_done++;
        for (struct waiter *each = LIST_FIRST(&har->waiters); each; each = LIST_NEXT(each, link))
            if (each->jobs == har->jobs_done)
                task_wake_from_afar(&each->task);
    }
    pthread_mutex_unlock(&har->lock);
    return NULL;
}

bool har_takes_jobs(struct har *har)
{
    HOLD(&har->lock);
    har->has_thread = har->has_thread || thread_start(&har->thread, work_off, har);
    return har->has_thread && har->jobs_given - har->jobs_done < MAX_JOBS;
}

void har_fill_later(struct har_slot *slot, struct har_job *job)
{
    struct har *har = slot->har;
    HOLD(&har->lock);
    slot->job = job;
    STAILQ_INSERT_TAIL(&har->jobs, slot, job_link);
    har->jobs_given++;
    pthread_cond_signal(&har->has_news);
}

static bool stops_waiting(struct waiter *waiter)
{
    HOLD(&waiter->har->lock);
    if (waiter->har->jobs_done < waiter->jobs)
        return false;
    LIST_REMOVE(waiter, link);
    waiter->har->waiter_count--;
    return true;
}

static void run_waiter(struct task *task)
{
    struct waiter *waiter = CONTAINER_OF(task, struct waiter, task);
    if (!stops_waiting(waiter))
        return;
    waiter->then(waiter->context);
    free_waiter(waiter);
}

bool har_await_jobs(struct har *har, struct loop *loop, void (*then)(void *context), void *context)
{
    HOLD(&har->lock);
    if (har->waiter_count == MAX_WAITERS)
        return false;
    struct waiter *waiter =
        xmemdup(&(struct waiter){.har = har, har->jobs_given, then, context}, sizeof *waiter);
    task_init(&waiter->task, loop, run_waiter);
    task_wake(&waiter->task);
    LIST_INSERT_HEAD(&har->waiters, waiter, link);
    har->waiter_count++;
    return true;
}

/* ---- The file ---- */

struct har_copy har_copy(struct har *har, const char *shard)
{
    HOLD(&har->lock);
    struct har_copy copy = {xcalloc((har->count + 1) * sizeof *copy.items),
                            .dropped = har->dropped};
    for (size_t i = 0; i < har->count; i++)
        if (shard_is_among(har->entries[i].shard, shard))
            copy.items[copy.count++] =
                (struct har_text){har->entries[i].id, blob_hold(har->entries[i].text)};
    return copy;
}

struct blob *har_hold_entry(struct har *har, uint64_t id)
{
    HOLD(&har->lock);
    size_t at = har->count;
    while (at > 0 && har->entries[at - 1].id > id)
        at--;
    return at && har->entries[at - 1].id == id ? blob_hold(har->entries[at - 1].text) : NULL;
}

void har_copy_fini(struct har_copy *copy)
{
    for (size_t i = 0; i < copy->count; i++)
        blob_release(copy->items[i].text);
    free(copy->items);
}

static int compare_ids(const void *left, const void *right)
{
    const struct har_text *a = left;
    const struct har_text *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

struct blob *har_copy_find(const struct har_copy *copy, uint64_t id)
{
    const struct har_text *found =
        bsearch(&(struct har_text){id}, copy->items, copy->count, sizeof *found, compare_ids);
    return found ? found->text : NULL;
}

void har_write(const struct har_copy *copy, void (*take)(void *context, struct blob *piece),
               void *context)
{
    struct buffer start = {0};
    buffer_add_text(&start, "{\"log\":{");
    if (copy->dropped)
        buffer_printf(
            &start, "\"comment\":\"The recording was full, and lacks %" PRId64 " later entries.\",",
            copy->dropped);
    buffer_add_text(&start, "\"version\":\"1.2\",\"creator\":{\"name\":\"retryd\","
                            "\"version\":\"" RETRYD_VERSION "\"},\"entries\":[\n");
    take(context, blob_new(buffer_slice(&start)));
    buffer_clear(&start);
    for (size_t i = 0, written = 0; i < copy->count; i++) {
        if (!copy->items[i].text)
            continue;
        if (written++)
            take(context, blob_new(SLICE(",\n")));
        take(context, blob_hold(copy->items[i].text));
    }
    take(context, blob_new(SLICE("\n]}}\n")));
}

json_t *har_describe(struct har *har)
{
    HOLD(&har->lock);
    return json_pack("{sI sI sI}", "entries", (json_int_t)har->count, "bytes",
                     (json_int_t)har->bytes, "dropped", (json_int_t)har->dropped);
}
