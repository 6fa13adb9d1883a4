/* Tells the processes of a wrapped command from other users' programs. A descendant may be another
 * user: under root, apt downloads as one. Finding that out reads many files, so a thread does it.
 */
#pragma once

#include "worker.h"

struct strangers;

/* `on_known` is called on the loop, once for each arrival. */
struct strangers *strangers_new(struct loop *loop,
                                void (*on_known)(void *context, const struct arrival *arrival,
                                                 bool is_stranger),
                                void *context);
/* Arrivals that are still unknown count as strangers. */
void strangers_free(struct strangers *strangers);

/* For our own user and for root, `on_known` is called at once. */
void strangers_check(struct strangers *strangers, const struct arrival *arrival);
