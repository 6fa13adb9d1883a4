#include "spool_file.h"

#include <assert.h>
#include <errno.h>
#include <string.h>

struct spool {
    struct spool_store *store;
    const struct limits_config *limits;
    struct task *owner;
    int64_t declared;
    bool may_replay, has_last_reader;
    int64_t size;
    struct buffer newest;    /* the last bytes of `size` */
    struct spool_file *file; /* the first bytes; NULL until it is needed */
    bool whole;
    struct buffer trailers;
    bool reading;
    int64_t offset; /* of the reader */
};

const char *spool_directory(const struct limits_config *limits)
{
    const char *temporary = getenv("TMPDIR");
    if (limits->spool_dir)
        return limits->spool_dir;
    /* /tmp is often memory, which is what spooling is meant to spare. */
    return temporary && *temporary ? temporary : "/var/tmp";
}

struct spool *spool_new(struct spool_store *store, const struct limits_config *limits,
                        int64_t length, bool may_replay, struct task *owner)
{
    struct spool *spool = xcalloc(sizeof *spool);
    *spool = (struct spool){.store = store,
                            .limits = limits,
                            .owner = owner,
                            .declared = length,
                            .may_replay = may_replay};
    return spool;
}

void spool_free(struct spool *spool)
{
    if (!spool)
        return;
    spool_file_free(spool->file);
    buffer_clear(&spool->newest);
    buffer_clear(&spool->trailers);
    recycle(spool);
}

static int64_t memory_start(const struct spool *spool)
{
    return spool->size - (int64_t)spool->newest.len;
}

static int64_t file_size(const struct spool *spool)
{
    return spool->file ? spool->file->size : 0;
}

static bool is_too_large(const struct spool *spool)
{
    return MAX(spool->size, spool->declared) > spool->limits->replay_body_bytes;
}

static bool keeps_a_copy(const struct spool *spool)
{
    return spool->may_replay && !is_too_large(spool) && !(spool->file && spool->file->write_error);
}

static bool memory_is_full(const struct spool *spool)
{
    return (int64_t)spool->newest.len > spool->limits->body_memory_bytes;
}

static void spill(struct spool *spool)
{
    if (!spool->file)
        spool->file = spool_file_new(spool->store, spool->limits, spool->owner);
    struct slice unsaved =
        slice_skip(buffer_slice(&spool->newest), (size_t)(spool->file->size - memory_start(spool)));
    if (unsaved.len && !spool->file->busy)
        spool_file_append(spool->file, unsaved);
}

bool spool_has_room(struct spool *spool)
{
    if (!memory_is_full(spool) && !spool->has_last_reader)
        return true;
    if (keeps_a_copy(spool))
        spill(spool);
    int64_t spare = file_size(spool);
    if (spool->reading)
        spare = keeps_a_copy(spool) ? MIN(spare, spool->offset) : spool->offset;
    if (spare > memory_start(spool))
        buffer_drop(&spool->newest, (size_t)(spare - memory_start(spool)));
    /* Once the reader is past a gap, nobody will need what lies before it. */
    if (spool->file && memory_start(spool) > spool->file->size && !spool->file->write_error) {
        spool_file_free(spool->file);
        spool->file = NULL;
    }
    return !memory_is_full(spool);
}

void spool_append(struct spool *spool, struct buffer *bytes, size_t count)
{
    spool->size += (int64_t)count;
    buffer_move(&spool->newest, bytes, count);
}

void spool_finish(struct spool *spool, struct slice trailers)
{
    spool->whole = true;
    buffer_add(&spool->trailers, trailers);
}

bool spool_is_whole(const struct spool *spool)
{
    return spool->whole;
}

struct slice spool_trailers(const struct spool *spool)
{
    return buffer_slice(&spool->trailers);
}

const char *spool_why_not_replayable(const struct spool *spool)
{
    if (is_too_large(spool))
        return "the body is larger than limits.replay_body";
    if (spool->file && spool->file->read_error)
        return "the spool file cannot be read";
    if (memory_start(spool) <= file_size(spool))
        return NULL;
    if (!spool->file)
        return "the body is larger than limits.body_memory";
    if (spool->file->write_error == EDQUOT || spool->file->write_error == ENOSPC)
        return "the spool is full; see limits.spool_total and the space in limits.spool_dir";
    return "the spool file cannot be written; see limits.spool_dir";
}

void spool_end_replays(struct spool *spool)
{
    spool->may_replay = false;
    spool->has_last_reader = true;
}

void spool_start_reading(struct spool *spool)
{
    assert(memory_start(spool) <= file_size(spool));
    spool->reading = true;
    spool->offset = 0;
}

void spool_stop_reading(struct spool *spool)
{
    spool->reading = false;
    task_wake(spool->owner);
}

struct slice spool_peek(struct spool *spool)
{
    if (spool->offset >= memory_start(spool))
        return slice_skip(buffer_slice(&spool->newest),
                          (size_t)(spool->offset - memory_start(spool)));
    struct spool_file *file = spool->file;
    int64_t into_block = spool->offset - file->block_start;
    if (into_block >= 0 && into_block < (int64_t)file->block.len)
        return slice_skip(buffer_slice(&file->block), (size_t)into_block);
    if (!file->busy && !file->read_error)
        spool_file_load(file, spool->offset);
    return SLICE("");
}

void spool_advance(struct spool *spool, size_t count)
{
    spool->offset += (int64_t)count;
    task_wake(spool->owner);
}

int64_t spool_read_offset(const struct spool *spool)
{
    return spool->offset;
}

enum spool_reading spool_reading(const struct spool *spool)
{
    if (spool->file && spool->file->read_error)
        return SPOOL_UNREADABLE;
    if (spool->offset < spool->size)
        return SPOOL_HAS_MORE;
    return spool->whole ? SPOOL_ALL_READ : SPOOL_AWAITS_CLIENT;
}
