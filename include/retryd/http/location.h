/* Redirects for a client that reaches an upstream through a base URL. No I/O. */
#pragma once

#include "retryd/http/request.h"

bool location_needs_rebasing(const struct field *field, const struct request *request);

/* Writes `location` so that it leads the client to the same place: back through the listener if it
 * lies under the base URL, and to the upstream itself if not. */
void location_write_rebased(struct buffer *out, struct slice location,
                            const struct request *request);
