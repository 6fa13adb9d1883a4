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

static int64_t unless_auto(int64_t setting, int64_t meaning)
{
    return setting == SETTING_AUTO ? meaning : setting;
}

int64_t max_retries(const struct retry_policy *retry)
{
    return unless_auto(retry->max_retries, retry->strategy == STRATEGY_AUTO ? 6 : 3);
}

int64_t max_retry_after_ms(const struct retry_policy *retry)
{
    return unless_auto(retry->max_retry_after_ms, retry->pace ? MINUTE_MS : 5 * SECOND_MS);
}

/* Giving up on a request that cannot be sent again gains nothing. */
static int64_t auto_response_ms(bool repeatable)
{
    return repeatable ? 2 * MINUTE_MS : FOREVER_MS;
}

int64_t response_timeout_ms(const struct timeouts *timeouts, bool repeatable)
{
    return unless_auto(timeouts->response_ms, auto_response_ms(repeatable));
}

int64_t connect_timeout_ms(const struct timeouts *timeouts, bool has_alternative)
{
    return unless_auto(timeouts->connect_ms, has_alternative ? SLOW_DIAL_MS : LONGEST_DIAL_MS);
}

int64_t total_timeout_ms(const struct timeouts *timeouts)
{
    return unless_auto(timeouts->total_ms, 10 * MINUTE_MS);
}

int64_t idle_timeout_ms(const struct timeouts *timeouts)
{
    return unless_auto(timeouts->idle_ms, 5 * MINUTE_MS);
}

int64_t cutoff_ms(const struct timeouts *timeouts)
{
    return timeouts->total_spares_attempts ? FOREVER_MS
                                           : unless_auto(timeouts->total_ms, FOREVER_MS);
}

int64_t response_idle_timeout_ms(const struct timeouts *timeouts, bool length_is_declared)
{
    return length_is_declared ? idle_timeout_ms(timeouts)
                              : unless_auto(timeouts->idle_ms, FOREVER_MS);
}

int64_t hang_timeout_ms(const struct timeouts *timeouts, bool repeatable)
{
    return timeouts->response_is_written ? response_timeout_ms(timeouts, repeatable)
                                         : auto_response_ms(repeatable);
}
