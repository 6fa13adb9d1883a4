#include "file.h"

#include "retryd/base/account.h"
#include "retryd/io/idle.h"

#include <assert.h>
#include <errno.h>

enum { SMALL_BODY_BYTES = 4096, DIGESTED_BYTES = 16 * 1024 };

struct spool {
    struct spool_store *store;
    const struct limits_config *limits;
    struct task *owner;
    struct claim *claim;
    int64_t declared;
    bool may_replay, has_last_reader;
    int64_t size;
    uint64_t digest;
    struct buffer newest;    /* the last bytes of `size` */
    struct spool_file *file; /* the bytes before those; NULL until it is needed */
    int64_t file_start;      /* 0, unless some had been dropped by then */
    int write_error;         /* as the file's, which may be gone; EMFILE if it can have none */
    const char *why_lost;    /* once a part has been dropped */
    bool whole;
    struct fields trailers;
    struct spool_tap *taps;
    bool reading;
    int64_t offset;  /* of the reader */
    int64_t barrier; /* which it does not pass */
    int64_t lead;    /* how far the client may be ahead of it, if not just by what memory takes */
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
                        int64_t length, bool may_replay, struct claim *claim, struct task *owner)
{
    struct spool *spool = xmalloc(sizeof *spool);
    *spool = (struct spool){store, limits, owner, claim, length, may_replay, .barrier = INT64_MAX};
    return spool;
}

void spool_free(struct spool *spool)
{
    if (!spool)
        return;
    spool_file_free(spool->file);
    buffer_clear(&spool->newest);
    fields_clear(&spool->trailers);
    recycle(spool);
}

/* ---- Where the bytes are kept ---- */

static int64_t memory_start(const struct spool *spool)
{
    return spool->size - (int64_t)spool->newest.len;
}

static bool is_too_large(const struct spool *spool)
{
    return MAX(spool->size, spool->declared) > spool->limits->replay_body_bytes;
}

static bool keeps_a_copy(const struct spool *spool)
{
    return spool->may_replay && !is_too_large(spool) && !spool->write_error && !spool->why_lost;
}

/* With no disk to go to, a body gives up its replay only as a last resort. A lead gives way long
 * before memory is tight, since other clients would lose retries by that. */
static bool is_pressed(const struct spool *spool)
{
    if (spool->lead)
        return !memory_is_ample();
    return spool->write_error && !spool->why_lost ? memory_is_full() : memory_is_tight();
}

static int64_t allowed_in_memory(const struct spool *spool)
{
    int64_t usual = spool->limits->body_memory_bytes;
    return is_pressed(spool) ? MIN(usual, SMALL_BODY_BYTES) : usual;
}

/* A write that goes well may overlap with reading the next part, if there is memory for that. */
static bool memory_is_used_up(const struct spool *spool)
{
    bool counts_tail = spool->file && (spool->write_error || is_pressed(spool));
    size_t held = spool->newest.len + (counts_tail ? spool->file->tail.len : 0);
    return (int64_t)held > allowed_in_memory(spool);
}

/* A file never shrinks, so it takes no more of a lead than it would of a copy. */
static bool can_spill_lead(const struct spool *spool)
{
    return spool->lead && !spool->write_error &&
           (!spool->file || spool->size - spool->file_start <= spool->limits->replay_body_bytes);
}

static void spill(struct spool *spool)
{
    if (!spool->file)
        spool->file_start = memory_start(spool);
    if (!spool->file && claim_add(spool->claim, CLAIM_SPOOL_FILE).share)
        spool->write_error = EMFILE;
    else if (!spool->file && room_for_descriptor(spool->owner))
        spool->file = spool_file_new(spool->store, spool->limits, spool->owner);
    if (spool->file && !spool->file->busy)
        spool_file_append(spool->file, &spool->newest);
    spool->write_error = spool->file ? spool->file->write_error : spool->write_error;
}

static const char *why_no_copy(const struct spool *spool)
{
    if (spool->write_error == EDQUOT || spool->write_error == ENOSPC)
        return "the spool is full; see limits.spool_total and the space in limits.spool_dir";
    if (is_shortage(spool->write_error))
        return "retryd has no file descriptor to spare for a spool file";
    return spool->write_error ? "the spool file cannot be written; see limits.spool_dir"
                              : "the body is larger than limits.body_memory";
}

static void drop_what_was_read(struct spool *spool)
{
    if (spool->offset == 0 || spool->offset < memory_start(spool))
        return;
    spool->why_lost = spool->why_lost ? spool->why_lost : why_no_copy(spool);
    buffer_drop(&spool->newest, (size_t)(spool->offset - memory_start(spool)));
    spool_file_free(spool->file);
    spool->file = NULL;
}

static bool reads_from(const struct spool *spool, int64_t start, const struct buffer *part)
{
    return spool->offset >= start && spool->offset < start + (int64_t)part->len;
}

void spool_tidy(struct spool *spool)
{
    struct spool_file *file = spool->file;
    if (file && file->block.len &&
        (!spool->reading ||
         !reads_from(spool, spool->file_start + file->block_start, &file->block) ||
         file->block.len > memory_fit(file->block.len)))
        buffer_clear(&file->block);
    if (file && file->write_error)
        spool->write_error = file->write_error;
    if (keeps_a_copy(spool) && spool->newest.len &&
        (memory_is_used_up(spool) || (file && spool->whole)))
        spill(spool);
    /* A body that has fitted is left alone, unless memory is short. */
    bool is_in_the_way = memory_is_used_up(spool) && (!spool->whole || is_pressed(spool));
    if (spool->reading && !keeps_a_copy(spool) &&
        (is_in_the_way || spool->has_last_reader || spool->why_lost))
        drop_what_was_read(spool);
    if (can_spill_lead(spool) && spool->newest.len && memory_is_used_up(spool))
        spill(spool);
}

/* ---- Writing ---- */

bool spool_has_room(struct spool *spool)
{
    spool_tidy(spool);
    return !memory_is_used_up(spool) &&
           (!spool->reading ||
            spool_unread_bytes(spool) <= MAX(spool->lead, allowed_in_memory(spool)));
}

bool spool_is_writing(const struct spool *spool)
{
    return keeps_a_copy(spool);
}

void spool_add_tap(struct spool *spool, struct spool_tap *tap)
{
    assert(spool->size == 0);
    tap->next = spool->taps;
    spool->taps = tap;
}

void spool_append(struct spool *spool, struct buffer *bytes, size_t count)
{
    for (struct spool_tap *tap = spool->taps; tap && count; tap = tap->next)
        tap->on_bytes(tap, slice_first(buffer_slice(bytes), count));
    size_t undigested = (size_t)MAX(0, DIGESTED_BYTES - spool->size);
    spool->digest =
        slice_hash(slice_first(buffer_slice(bytes), MIN(count, undigested)), spool->digest);
    spool->size += (int64_t)count;
    buffer_move(&spool->newest, bytes, count);
}

uint64_t spool_digest(const struct spool *spool)
{
    return spool->digest + (uint64_t)spool->declared;
}

bool spool_has_digest(const struct spool *spool)
{
    return spool->whole || spool->size >= DIGESTED_BYTES;
}

void spool_finish(struct spool *spool, const struct fields *trailers)
{
    spool->whole = true;
    fields_add_packed(&spool->trailers, fields_packed(trailers));
}

bool spool_is_whole(const struct spool *spool)
{
    return spool->whole;
}

const struct fields *spool_trailers(const struct spool *spool)
{
    return &spool->trailers;
}

/* ---- Reading ---- */

const char *spool_why_not_replayable(const struct spool *spool)
{
    if (is_too_large(spool))
        return "the body is larger than limits.replay_body";
    if (spool->file && spool->file->read_error)
        return "the spool file cannot be read";
    return spool->why_lost;
}

void spool_allow_replays(struct spool *spool)
{
    spool->may_replay = true;
}

void spool_end_replays(struct spool *spool)
{
    spool->may_replay = false;
    spool->has_last_reader = true;
}

void spool_allow_lead(struct spool *spool, int64_t bytes)
{
    spool->lead = bytes;
}

bool spool_is_free(const struct spool *spool)
{
    return spool->whole && !spool->reading;
}

void spool_start_reading(struct spool *spool)
{
    assert(!spool->why_lost);
    spool->reading = true;
    spool->offset = 0;
}

void spool_stop_reading(struct spool *spool)
{
    spool->reading = false;
    task_wake(spool->owner);
}

static struct slice rest_of(const struct spool *spool, int64_t start, const struct buffer *part)
{
    return slice_skip(buffer_slice(part), (size_t)(spool->offset - start));
}

static struct slice next_bytes(struct spool *spool)
{
    struct spool_file *file = spool->file;
    if (spool->offset >= memory_start(spool))
        return rest_of(spool, memory_start(spool), &spool->newest);
    int64_t start = spool->file_start;
    if (spool->offset >= start + file->size)
        return rest_of(spool, start + file->size, &file->tail);
    if (reads_from(spool, start + file->block_start, &file->block))
        return rest_of(spool, start + file->block_start, &file->block);
    if (!file->busy && !file->read_error)
        spool_file_load(file, spool->offset - start);
    return SLICE("");
}

struct slice spool_peek(struct spool *spool)
{
    return slice_first(next_bytes(spool), (size_t)MAX(0, spool->barrier - spool->offset));
}

void spool_hold_back_from(struct spool *spool, int64_t offset)
{
    spool->barrier = offset;
}

bool spool_is_held_back(const struct spool *spool)
{
    return spool->offset >= spool->barrier && spool->size > spool->barrier;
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

int64_t spool_unread_bytes(const struct spool *spool)
{
    return spool->size - spool->offset;
}

enum spool_reading spool_reading(const struct spool *spool)
{
    if (spool->file && spool->file->read_error)
        return SPOOL_UNREADABLE;
    if (spool->offset < spool->size)
        return SPOOL_HAS_MORE;
    return spool->whole ? SPOOL_ALL_READ : SPOOL_AWAITS_CLIENT;
}
