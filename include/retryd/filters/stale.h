/* retry.stale: keeps the last good answer to a GET, and serves it when retrying has stopped (RFC
 * 5861 4). It is no cache: a request always goes to the upstream first. */
#pragma once

#include "retryd/call/call.h"

/* All workers share one. */
struct stale_store *stale_store_new(void);
void stale_store_free(struct stale_store *store);
/* Drops the answers of that shard, or all if it is NULL. */
void stale_store_clear(struct stale_store *store, const char *shard);
int64_t stale_store_bytes(const struct stale_store *store);

struct stale_filter {
    struct service service;
    struct service *next;
    struct stale_store *store;
};

/* It is the start function of `service`. An order that it has no part in goes straight on. */
struct call *stale_filter_start(struct service *service, struct order *order);
