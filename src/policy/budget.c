#include "retryd/policy/budget.h"

enum { SPAN_SECONDS = 10, SPAN_MS = SPAN_SECONDS * 1000 };

void budget_count_request(struct budget *budget, int64_t now_ms)
{
    window_slot(&budget->window, SPAN_MS, now_ms)->requests++;
}

bool budget_has_room(struct budget *budget, const struct retry_policy *policy, int64_t now_ms)
{
    if (policy->budget_per_mille == SETTING_OFF)
        return true;
    struct tally recent = window_sum(&budget->window, SPAN_MS, now_ms);
    return recent.marked < recent.requests * policy->budget_per_mille / 1000 +
                               policy->budget_reserve * SPAN_SECONDS;
}

void budget_spend(struct budget *budget, int64_t now_ms)
{
    window_slot(&budget->window, SPAN_MS, now_ms)->marked++;
}
