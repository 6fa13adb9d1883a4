/* An upstream's retry budget: over the last ten seconds, retries and hedges may number a share of
 * its requests plus a reserve. A zeroed budget has its whole reserve. */
#pragma once

#include "retryd/policy/policy.h"
#include "retryd/policy/window.h"

struct budget {
    struct window window; /* marked: retries */
};

void budget_count_request(struct budget *budget, int64_t now_ms);
bool budget_has_room(struct budget *budget, const struct retry_policy *policy, int64_t now_ms);
void budget_spend(struct budget *budget, int64_t now_ms);
