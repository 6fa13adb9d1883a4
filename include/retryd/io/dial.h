/* A TCP connection to whichever of a name's addresses answers first (RFC 8305 5). */
#pragma once

#include "retryd/base/address.h"
#include "retryd/io/stream.h"

struct dial;

/* Starts a dial that tries each address within `patience_ms`. The owner decides when to give up.
 * `source` is the address to dial from, and is usually unset. */
struct dial *dial_new(const struct address_list *addresses, const struct address *source,
                      int64_t patience_ms, struct task *owner);
/* Freeing NULL does nothing. */
void dial_free(struct dial *dial);

/* Call on each wake. Returns the connection, which the caller then owns, and sets `peer`. NULL with
 * `error` 0 means not yet; with an errno, it means that every address has failed. */
struct stream *dial_run(struct dial *dial, struct address *peer, int *error);
