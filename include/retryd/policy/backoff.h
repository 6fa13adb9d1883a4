/* How long to wait before a retry. */
#pragma once

#include "retryd/policy/policy.h"

struct delay_range {
    double low_ms;
    double high_ms;
};

/* With strategy = auto, this many quick steps come before the exponential ones. */
enum { QUICK_STEPS = 3 };

/* The delays that a step of the schedule (from 1) can draw. Only decorrelated jitter looks at the
 * previous delay, which is 0 before the first. */
struct delay_range backoff_range(const struct retry_policy *policy, int64_t step,
                                 double previous_ms);

/* One of them, picked by `random` in [0, 1). */
double delay_draw_ms(struct delay_range range, double random);
