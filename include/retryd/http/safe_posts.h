/* Whether a POST only reads, by what its body says. In doubt it is a write. No I/O. */
#pragma once

#include "retryd/http/request.h"
#include "retryd/policy/decide.h"

/* A larger body is not looked into. */
enum { MAX_INSPECTED_BYTES = 256 * 1024 };

/* Whether it is worth waiting for the body. */
bool post_may_be_safe(const struct request *request, const struct safe_posts *rules);
bool post_is_safe(const struct request *request, const struct safe_posts *rules, struct slice body);
/* Whether it is GraphQL that most likely only reads. Enough to spare it blame, never to repeat it.
 */
bool post_seems_to_read(struct slice body);
/* The names of the GraphQL operations that it runs, between spaces. One with none goes by its first
 * field. */
void post_write_operations(struct slice body, struct buffer *out);
