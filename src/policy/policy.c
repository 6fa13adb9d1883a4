#include "retryd/policy/policy.h"

bool status_set_has(const struct status_set *set, int status)
{
    return status >= FIRST_ERROR_STATUS && status <= LAST_STATUS &&
           set->has[status - FIRST_ERROR_STATUS];
}

bool method_set_has(const struct method_set *set, struct slice method)
{
    struct slice rest = slice_of(set->names);
    struct slice name;
    while (slice_next_item(&rest, " ", &name))
        if (slice_equal(name, method))
            return true;
    return false;
}

int64_t response_timeout_ms(const struct timeouts *timeouts, bool repeatable)
{
    if (timeouts->response_ms != SETTING_AUTO)
        return timeouts->response_ms;
    /* Giving up on a request that cannot be sent again gains nothing. */
    return repeatable ? 2 * MINUTE_MS : FOREVER_MS;
}
