/* How long to wait before a retry. */
#pragma once

#include "retryd/policy/policy.h"

struct delay_range {
    double low_ms;
    double high_ms;
};

/* The delays that retry number `retry` (from 1) can draw. Only decorrelated jitter looks at the
 * previous delay, which is 0 before the first. */
struct delay_range backoff_range(const struct retry_policy *policy, int64_t retry,
                                 double previous_ms);

/* One of them, picked by `random` in [0, 1). */
double backoff_delay_ms(const struct retry_policy *policy, int64_t retry, double previous_ms,
                        double random);
