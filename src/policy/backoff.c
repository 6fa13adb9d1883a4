#include "retryd/policy/backoff.h"

#include <math.h>

static double plain_delay_ms(const struct retry_policy *policy, int64_t retry)
{
    double base = (double)policy->base_delay_ms;
    switch (policy->strategy) {
    case STRATEGY_FIXED:
        return base;
    case STRATEGY_LINEAR:
        return base * (double)retry;
    case STRATEGY_EXPONENTIAL:
        break;
    }
    /* The largest settings give 1e198, which a double holds. */
    return base * pow((double)policy->multiplier_per_mille / 1000, (double)(retry - 1));
}

struct delay_range backoff_range(const struct retry_policy *policy, int64_t retry,
                                 double previous_ms)
{
    double base = (double)policy->base_delay_ms;
    double cap = (double)policy->max_delay_ms;
    double delay = fmin(plain_delay_ms(policy, retry), cap);
    /* The cap narrows the range and not the draw, or clients would pile up on the cap itself. */
    switch (policy->jitter) {
    case JITTER_PROPORTIONAL:
        return (struct delay_range){delay / 2, fmin(delay * 1.5, cap)};
    case JITTER_FULL:
        return (struct delay_range){0, delay};
    case JITTER_EQUAL:
        return (struct delay_range){delay / 2, delay};
    case JITTER_DECORRELATED:
        return (struct delay_range){fmin(base, cap / 2), fmin(3 * fmax(previous_ms, base), cap)};
    case JITTER_NONE:
        break;
    }
    return (struct delay_range){delay, delay};
}

double backoff_delay_ms(const struct retry_policy *policy, int64_t retry, double previous_ms,
                        double random)
{
    struct delay_range range = backoff_range(policy, retry, previous_ms);
    return range.low_ms + (range.high_ms - range.low_ms) * random;
}
