#include "retryd/policy/backoff.h"

#include <math.h>
#include <sys/param.h>

/* The usual retry window ends before OkHttp gives up, which it does after 10 s. */
enum { USUAL_WINDOW_MS = 9000, PATIENT_WINDOW_MS = 60000 };

/* A user who sets max_retries but no strategy expects exponential delays that add up to a certain
 * wait. So then at most one quick step is made, in place of the first exponential one. */
static int64_t count_quick_steps(const struct retry_policy *policy)
{
    if (policy->strategy != STRATEGY_AUTO)
        return 0;
    if (policy->max_retries == SETTING_AUTO || policy->strategy_is_written)
        return QUICK_STEPS;
    return policy->max_retries >= 3;
}

int64_t backoff_next_step(const struct retry_policy *policy, int64_t previous, bool may_be_blip)
{
    int64_t quick_steps = count_quick_steps(policy);
    bool has_replaced_first_slow_step = quick_steps == 1 && previous == 1;
    return MAX(previous, may_be_blip ? 0 : quick_steps) + 1 + has_replaced_first_slow_step;
}

/* Quick steps that were left out count as spent, but a small `most` gets slow ones instead. */
bool backoff_is_past_end(const struct retry_policy *policy, int64_t step, int64_t most)
{
    return count_quick_steps(policy) == QUICK_STEPS && step > MAX(most, INT64_C(2) * QUICK_STEPS);
}

bool backoff_next_is_early(const struct retry_policy *policy, int64_t previous)
{
    return policy->strategy == STRATEGY_AUTO && previous < MAX(1, count_quick_steps(policy));
}

static bool is_quick_step(const struct retry_policy *policy, int64_t step)
{
    return step <= count_quick_steps(policy);
}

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
        if (step <= count_quick_steps(policy))
            return count_quick_steps(policy) == 1 ? fmin(quick_ms[0], base) : quick_ms[step - 1];
        step -= count_quick_steps(policy);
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
    bool is_quick = is_quick_step(policy, step);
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

/* Compares values, and not whether keys are set, since a file may spell the defaults out. */
static bool is_usual_schedule(const struct retry_policy *policy)
{
    return policy->max_retries == SETTING_AUTO && policy->base_delay_ms == SECOND_MS &&
           policy->multiplier_per_mille == 2000 && policy->jitter != JITTER_DECORRELATED;
}

/* Returns the sum of the schedule's longest delays, or 0 for the usual schedule, which
 * USUAL_WINDOW_MS already covers. */
static int64_t own_schedule_ms(const struct retry_policy *policy)
{
    double sum_ms = 0;
    struct delay_range range = {0};
    int64_t retries = is_usual_schedule(policy) ? 0 : max_retries(policy);
    /* Leave out the quick steps, since the schedule is longest without them. */
    for (int64_t step = backoff_next_step(policy, 0, false);
         retries > 0 && !backoff_is_past_end(policy, step, max_retries(policy));
         retries--, step = backoff_next_step(policy, step, false)) {
        range = backoff_range(policy, step, range.high_ms);
        sum_ms += range.high_ms;
    }
    return llround(sum_ms);
}

int64_t plain_window_ms(const struct retry_policy *policy, bool is_patient)
{
    if (policy->window_ms != SETTING_AUTO)
        return policy->window_ms;
    return is_patient ? PATIENT_WINDOW_MS : USUAL_WINDOW_MS;
}

bool backoff_goes_on(const struct retry_policy *policy, bool is_patient)
{
    return policy->strategy == STRATEGY_AUTO &&
           plain_window_ms(policy, is_patient) > USUAL_WINDOW_MS;
}

int64_t redial_window_ms(const struct retry_policy *policy, bool is_patient)
{
    return MAX(plain_window_ms(policy, is_patient),
               policy->window_ms == SETTING_AUTO ? own_schedule_ms(policy) : 0);
}

int64_t retry_window_ms(const struct policy *policy, bool is_patient)
{
    const struct retry_policy *retry = &policy->retry;
    if (retry->strategy != STRATEGY_AUTO)
        return FOREVER_MS;
    if (retry->window_ms != SETTING_AUTO)
        return retry->window_ms;
    /* Each of these settings says that the app waits longer, and so lifts the window. */
    if (retry->pace || retry->max_retry_after_ms != SETTING_AUTO ||
        policy->timeouts.total_ms != SETTING_AUTO || policy->breaker.when_open == WHEN_OPEN_WAIT)
        return FOREVER_MS;
    /* Attempts take time too, so a schedule's delays come on top. */
    return MAX(plain_window_ms(retry, is_patient), USUAL_WINDOW_MS + own_schedule_ms(retry));
}
