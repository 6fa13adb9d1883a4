#include "retryd/policy/backoff.h"

#include <math.h>

static double plain_delay_ms(const struct retry_policy *policy, int64_t step)
{
    static const double quick_ms[QUICK_STEPS] = {25, 50, 150};
    double base = (double)policy->base_delay_ms;
    switch (policy->strategy) {
    case STRATEGY_FIXED:
        return base;
    case STRATEGY_LINEAR:
        return base * (double)step;
    case STRATEGY_AUTO:
        if (step <= QUICK_STEPS)
            return quick_ms[step - 1];
        step -= QUICK_STEPS;
        break;
    case STRATEGY_EXPONENTIAL:
        break;
    }
    /* The largest settings give 1e198, which a double holds. */
    return base * pow((double)policy->multiplier_per_mille / 1000, (double)(step - 1));
}

struct delay_range backoff_range(const struct retry_policy *policy, int64_t step,
                                 double previous_ms)
{
    double base = (double)policy->base_delay_ms;
    double cap = (double)policy->max_delay_ms;
    double delay = fmin(plain_delay_ms(policy, step), cap);
    bool is_quick = policy->strategy == STRATEGY_AUTO && step <= QUICK_STEPS;
    /* The cap narrows the range and not the draw, or clients would pile up on the cap itself. */
    switch (is_quick && policy->jitter == JITTER_DECORRELATED ? JITTER_PROPORTIONAL
                                                              : policy->jitter) {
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

double delay_draw_ms(struct delay_range range, double random)
{
    return range.low_ms + (range.high_ms - range.low_ms) * random;
}
