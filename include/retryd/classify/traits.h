/* Reads from messages the facts that the policy decides on. */
#pragma once

#include "retryd/http/request.h"
#include "retryd/policy/decide.h"

/* Apps forward headers, so a request that has been through this instance before is not yet a loop.
 * From SUSPECT_PASS passes on it gets one attempt, and at LOOPING_PASS it is refused. */
enum { SUSPECT_PASS = 3, LOOPING_PASS = 10 };

struct traits request_traits(const struct request *request, const struct policy *policy,
                             bool has_fallback);
/* Forbids both retries and hedges. */
void traits_forbid_retries(struct traits *traits);
/* Whether a request with this method is a read (RFC 9110 9.2.1). */
bool method_is_safe(struct slice method);
