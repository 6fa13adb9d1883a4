#include "retryd/io/stash.h"

#include "file.h"

#include "retryd/base/account.h"
#include "retryd/base/thread.h"
#include "retryd/io/idle.h"

enum { MAX_BACKLOG_BYTES = 4 * PIECE_BYTES };

struct stash {
    struct spool_store *store;
    const struct limits_config *limits;
    struct task *owner;      /* NULL once it is sealed */
    struct spool_file *file; /* the first bytes; NULL until it is needed */
    struct buffer newest;
    bool is_lost;
    pthread_mutex_t lock;
    pthread_cond_t settled;
    bool is_settled; /* it is sealed, and the loop has nothing left to do for it */
};

struct stash *stash_new(struct spool_store *store, const struct limits_config *limits,
                        struct task *owner)
{
    struct stash *stash = xmemdup(&(struct stash){store, limits, owner}, sizeof *stash);
    pthread_mutex_init(&stash->lock, NULL);
    pthread_cond_init(&stash->settled, NULL);
    return stash;
}

void stash_free(struct stash *stash)
{
    if (!stash)
        return;
    spool_file_free(stash->file);
    buffer_clear(&stash->newest);
    pthread_cond_destroy(&stash->settled);
    pthread_mutex_destroy(&stash->lock);
    free(stash);
}

/* Stashes give way early, so that they do not make memory tight for the traffic. */
static bool holds_too_much(const struct stash *stash)
{
    return (int64_t)stash->newest.len >
           (memory_is_ample() ? stash->limits->body_memory_bytes : SMALL_BLOCK_BYTES);
}

static bool can_write(const struct stash *stash)
{
    return stash->file && !stash->file->write_error;
}

/* Once there is a file, everything goes to it. */
static void write_newest(struct stash *stash)
{
    if (can_write(stash) && !stash->file->busy && stash->newest.len)
        spool_file_append(stash->file, &stash->newest);
}

static void settle_if_idle(struct stash *stash)
{
    if (stash->file && stash->file->busy)
        return;
    HOLD(&stash->lock);
    stash->is_settled = true;
    pthread_cond_signal(&stash->settled);
}

static void on_file_idle(void *context)
{
    struct stash *stash = context;
    buffer_clear(&stash->file->block);
    write_newest(stash);
    if (stash->owner)
        task_wake(stash->owner);
    else
        settle_if_idle(stash);
}

void stash_add(struct stash *stash, struct slice bytes, bool can_wait)
{
    if (stash->is_lost)
        return;
    buffer_add(&stash->newest, bytes);
    /* No claim counts this descriptor, so it must be one that no request will miss. */
    if (!stash->file && holds_too_much(stash) && room_is_ample()) {
        stash->file = spool_file_new(stash->store, stash->limits, stash->owner);
        spool_file_report_to(stash->file, on_file_idle, stash);
    }
    write_newest(stash);
    /* A writer that cannot wait may be faster than the disk. */
    stash->is_lost = can_write(stash)
                         ? !can_wait && memory_is_full() && stash->newest.len > MAX_BACKLOG_BYTES
                         : memory_is_tight() && holds_too_much(stash);
    if (stash->is_lost) {
        spool_file_free(stash->file);
        stash->file = NULL;
        buffer_clear(&stash->newest);
    }
}

bool stash_is_full(const struct stash *stash)
{
    return stash->file && stash->file->busy && (memory_is_tight() || holds_too_much(stash));
}

void stash_seal(struct stash *stash)
{
    stash->owner = NULL;
    settle_if_idle(stash);
}

struct slice stash_peek(const struct stash *stash)
{
    return stash->file || stash->is_lost ? (struct slice){0} : buffer_slice(&stash->newest);
}

static void await_settling(struct stash *stash)
{
    HOLD(&stash->lock);
    while (!stash->is_settled)
        pthread_cond_wait(&stash->settled, &stash->lock);
}

static struct blob *read_all(const struct stash *stash)
{
    struct slice tail = buffer_slice(&stash->file->tail);
    size_t written = (size_t)stash->file->size;
    size_t size = written + tail.len + stash->newest.len;
    char *bytes = xmalloc(size);
    memcpy(bytes + written, tail.ptr, tail.len);
    memcpy(bytes + written + tail.len, buffer_slice(&stash->newest).ptr, stash->newest.len);
    struct blob *all =
        spool_file_read_now(stash->file, bytes) ? blob_new((struct slice){bytes, size}) : NULL;
    free(bytes);
    return all;
}

struct blob *stash_take(struct stash *stash, bool wanted)
{
    await_settling(stash);
    struct blob *bytes = !wanted || stash->is_lost ? NULL
                         : stash->file             ? read_all(stash)
                                                   : blob_new(buffer_slice(&stash->newest));
    if (stash->file)
        spool_file_free_now(stash->file);
    stash->file = NULL;
    stash_free(stash);
    return bytes;
}
