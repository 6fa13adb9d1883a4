/* Tells the processes of a wrapped command from other users' programs. A descendant may be another
 * user: under root, apt downloads as one. Finding that out reads many files, so a thread does it.
 */
#pragma once

#include "worker.h"

struct strangers;

/* `on_known` is called on the loop, once for each arrival. `refusal` has a status of 0 if the
 * arrival may come in. */
struct strangers *strangers_new(struct loop *loop,
                                void (*on_known)(void *context, const struct arrival *arrival,
                                                 struct problem refusal),
                                void *context);
/* Arrivals that are still unknown are refused. */
void strangers_free(struct strangers *strangers);

/* For our own user and for root, `on_known` is called at once if the kernel tells at once. */
void strangers_check(struct strangers *strangers, const struct arrival *arrival);
/* Counts the arrivals that are still unknown, except for late ones. */
int64_t strangers_unknown_count(const struct strangers *strangers);
