/* Whether a POST only reads, by what its body says. In doubt it is a write. No I/O. */
#pragma once

#include "retryd/http/request.h"
#include "retryd/policy/decide.h"

/* A larger body is not looked into. */
enum { MAX_INSPECTED_BYTES = 256 * 1024 };

/* Whether it is worth waiting for the body. */
bool post_may_be_safe(const struct request *request, const struct safe_posts *rules);
bool post_is_safe(const struct request *request, const struct safe_posts *rules, struct slice body);
/* Whether a GraphQL request, or one in its batch, runs an operation whose name fits `pattern`. */
bool post_has_operation(const struct request *request, struct slice body, struct slice pattern);
