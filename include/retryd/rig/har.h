/* What rig.record has kept, as the entries of a HAR file. Any thread may call these. */
#pragma once

#include "retryd/base/blob.h"
#include "retryd/observe/json.h"

enum { MAX_RECORDED_BODY_BYTES = 4 * 1024 * 1024 };

struct har *har_new(void);
void har_free(struct har *har);
void har_clear(struct har *har, const char *shard);

/* Takes the entry. `id` is its request's, and gives its place. */
void har_add(struct har *har, uint64_t id, const char *shard, json_t *entry);
/* Gives the file in pieces, each of which the taker releases. */
void har_write(struct har *har, const char *shard, void (*take)(void *context, struct blob *piece),
               void *context);
/* How many entries it has, of how many bytes, and how many it had no room for. */
json_t *har_describe(struct har *har);
