/* Input that has been taken off a socket long before its turn. It waits in a spool. */
#pragma once

#include "retryd/io/spool.h"

struct overflow;

/* It holds the configuration. Its file counts for the upstream and the client of `claim`. */
struct overflow *overflow_new(struct spool_store *store, struct config *config,
                              const struct claim *claim, struct task *owner);
/* Does nothing with NULL. */
void overflow_free(struct overflow *overflow);

/* If it has none, the owner is woken when there may be. */
bool overflow_has_room(struct overflow *overflow);
/* Takes all of `bytes`. */
void overflow_add(struct overflow *overflow, struct buffer *bytes);
/* Moves the oldest bytes to `out`, or else wakes the owner when the disk has given them. Returns
 * SPOOL_HAS_MORE unless the overflow is empty then, or has failed. */
enum spool_reading overflow_take(struct overflow *overflow, struct buffer *out);
