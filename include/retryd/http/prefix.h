/* A 128-bit hash of the start of a body, by which another copy can be shown to start the same. It
 * keeps the hash at 4 KiB and at each doubling too, so that a difference shows early. No I/O. */
#pragma once

#include "retryd/base/slice.h"

struct prefix;

struct prefix *prefix_new(void);
/* Does nothing with NULL. */
void prefix_free(struct prefix *prefix);
void prefix_add(struct prefix *prefix, struct slice bytes);
/* Whether `copy`, which is no longer than `whole`, is known to differ from the start of that. Once
 * their lengths are equal, false means that they are the same. */
bool prefix_differs(const struct prefix *copy, const struct prefix *whole);
