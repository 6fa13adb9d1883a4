/* What rig.record has kept, as the entries of a HAR file. Any thread may call these. */
#pragma once

#include "retryd/base/blob.h"
#include "retryd/io/loop.h"
#include "retryd/observe/json.h"

enum { MAX_RECORDED_BODY_BYTES = 4 * 1024 * 1024 };

struct har *har_new(void);
/* Every slot must have been filled, and the loops given to har_await_jobs() must still exist. */
void har_free(struct har *har);
/* Drops a shard's entries, or all with NULL. Requests already under way add none afterwards. */
void har_clear(struct har *har, const char *shard);

/* The place of one request's entry, from when the request begins until it is filled. */
struct har_slot;

/* `id` is the request's, and gives the entry its place. */
struct har_slot *har_open_slot(struct har *har, uint64_t id, const char *shard);
/* Takes the slot and the entry. */
void har_fill(struct har_slot *slot, json_t *entry);

/* An entry that takes too long to make on a loop. */
struct har_job {
    /* Runs on the recording's own thread, and frees the job. It gives NULL unless `is_wanted`. */
    json_t *(*make_entry)(struct har_job *job, bool is_wanted);
    size_t body_bytes;
};

/* Starts the recording's thread if need be. Returns whether it runs and is not far behind. */
bool har_takes_jobs(struct har *har);
/* Takes the slot and the job. */
void har_fill_later(struct har_slot *slot, struct har_job *job);

/* Calls `then` on `loop` once the jobs that have been given so far are done. It frees `context`
 * afterwards. False, with nothing taken, if too many are waiting. */
bool har_await_jobs(struct har *har, struct loop *loop, void (*then)(void *context), void *context);

/* The entries at one moment, in the order of their requests' ids. Each text is a JSON object. */
struct har_copy {
    struct har_text {
        uint64_t id;
        struct blob *text; /* an entry whose text is NULL is taken out */
    } * items;
    size_t count;
    int64_t dropped;
};

/* Copies the entries of a shard, or all with NULL. It shares their texts, and so costs little. */
struct har_copy har_copy(struct har *har, const char *shard);
/* Returns the text of a request's entry, which the caller releases, or NULL. */
struct blob *har_hold_entry(struct har *har, uint64_t id);
void har_copy_fini(struct har_copy *copy);
/* Returns the text of a request's entry, or NULL. */
struct blob *har_copy_find(const struct har_copy *copy, uint64_t id);
/* Passes the HAR file to `take` in pieces, each of which `take` must release. */
void har_write(const struct har_copy *copy, void (*take)(void *context, struct blob *piece),
               void *context);

/* Reports the number of entries, their bytes, and how many were dropped for lack of room. */
json_t *har_describe(struct har *har);
