/* A request body on its way through: the client appends, and one attempt at a time reads it from
 * the start.
 *
 * The newest bytes are in memory. Past limits.body_memory, or when memory is tight, they move to an
 * unlinked file. If the file cannot take them, they are dropped once the reader has had them: the
 * body then still arrives whole, but only once. While an attempt reads, the client is held to its
 * pace, unless it is given a lead. */
#pragma once

#include "retryd/base/buffer.h"
#include "retryd/config/config.h"
#include "retryd/http/fields.h"
#include "retryd/io/claim.h"
#include "retryd/io/offload.h"

/* What the spools of one loop share. */
struct spool_store {
    struct offload *offload;
    _Atomic int64_t *used_bytes; /* by those of every loop */
};

struct spool;

const char *spool_directory(const struct limits_config *limits);

/* `length` is what the client declared, or -1. `limits` and `claim` must outlive the spool. Only a
 * body that `may_replay` is worth a file. The owner is woken when there is more room or more to
 * read. */
struct spool *spool_new(struct spool_store *store, const struct limits_config *limits,
                        int64_t length, bool may_replay, struct claim *claim, struct task *owner);
void spool_free(struct spool *spool);

/* Moves to the file, or drops, what is due. Call it on each wake. */
void spool_tidy(struct spool *spool);
/* Sees each byte of the body once, as it is appended. */
struct spool_tap {
    void (*on_bytes)(struct spool_tap *tap, struct slice bytes);
    struct spool_tap *next;
};

/* Before the first byte. The tap must last for as long as bytes are appended. */
void spool_add_tap(struct spool *spool, struct spool_tap *tap);

bool spool_has_room(struct spool *spool);
/* Whether it will make room by itself, without a reader. */
bool spool_is_writing(const struct spool *spool);
/* Takes the first `count` of `bytes`. */
void spool_append(struct spool *spool, struct buffer *bytes, size_t count);
/* The body is whole. It copies the trailers. */
void spool_finish(struct spool *spool, const struct fields *trailers);
/* A hash of the declared length and the first 16 KiB. It is final once spool_has_digest(). */
uint64_t spool_digest(const struct spool *spool);
bool spool_has_digest(const struct spool *spool);
bool spool_is_whole(const struct spool *spool);
const struct fields *spool_trailers(const struct spool *spool);

/* NULL if the body can be read again from its start, or else why not. */
const char *spool_why_not_replayable(const struct spool *spool);

/* Makes it one that `may_replay`, before any of it has come. */
void spool_allow_replays(struct spool *spool);
/* No new reader will come, so what the present one has had may go. */
void spool_end_replays(struct spool *spool);
/* From then on, the client may be this far ahead of the reader. The file takes what memory does
 * not. */
void spool_allow_lead(struct spool *spool, int64_t bytes);

/* Whether it is whole, and has no reader. */
bool spool_is_free(const struct spool *spool);
void spool_start_reading(struct spool *spool);
void spool_stop_reading(struct spool *spool);
/* The next bytes, valid until the next call on the spool. Empty if there are none yet. */
struct slice spool_peek(struct spool *spool);
void spool_advance(struct spool *spool, size_t count);
/* Readers get nothing from there on. INT64_MAX lifts that. */
void spool_hold_back_from(struct spool *spool, int64_t offset);
bool spool_is_held_back(const struct spool *spool);
int64_t spool_read_offset(const struct spool *spool);
int64_t spool_unread_bytes(const struct spool *spool);

enum spool_reading {
    SPOOL_HAS_MORE,
    SPOOL_AWAITS_CLIENT,
    SPOOL_ALL_READ,
    SPOOL_UNREADABLE, /* the file has failed */
};

enum spool_reading spool_reading(const struct spool *spool);
