/* The answers that are kept. Any thread may call these. */
#pragma once

#include "retryd/filters/stale.h"

/* SHA-256, so that nobody can forge a request that gets another's answer. */
struct stale_key {
    unsigned char bytes[32];
};

struct stale_answer {
    struct blob *head, *body; /* the head is packed fields */
    int64_t unix_ms; /* when it came: on the wall clock, which runs on while a laptop sleeps */
    int64_t age_ms;  /* at that time */
};

/* A GET under way. A write to its resource spoils it, since its answer may be from before that. So
 * does a reset of its shard. */
struct stale_reading {
    struct resource *resource;
    bool is_spoilt;
    uint64_t shard; /* as stale_shard_of() gives it */
    struct stale_key key;
    LIST_ENTRY(stale_reading) link;
};

/* A hash of the name, which may be NULL. */
uint64_t stale_shard_of(const char *name);
/* `place` is a hash of the URL without its query. */
void stale_begin(struct stale_store *store, struct stale_reading *reading, uint64_t place);
void stale_end(struct stale_store *store, struct stale_reading *reading);
/* Takes the blobs. With none, it only drops what was kept. */
void stale_replace(struct stale_store *store, const struct stale_reading *reading,
                   struct stale_answer answer, int64_t limit);
/* Holds the blobs for the caller. They are NULL if there is none. */
struct stale_answer stale_find(struct stale_store *store, const struct stale_reading *reading);

bool stale_is_in_use(const struct stale_store *store);
void stale_note_write(struct stale_store *store, uint64_t place);
