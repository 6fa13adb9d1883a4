/* The schedule: how long to wait before each retry, and for how long retries go on. */
#pragma once

#include "retryd/policy/policy.h"

struct delay_range {
    double low_ms;
    double high_ms;
};

/* With strategy = auto, up to this many quick steps come before the exponential ones. */
enum { QUICK_STEPS = 3 };

/* Returns the step of the schedule that follows `previous`, which is 0 before the first retry.
 * Quick steps are left out unless the failure `may_be_blip`. */
int64_t backoff_next_step(const struct retry_policy *policy, int64_t previous, bool may_be_blip);
/* Whether `step` lies past the end of the schedule, for a request that may have `most` retries. */
bool backoff_is_past_end(const struct retry_policy *policy, int64_t step, int64_t most);

/* Returns the range from which a step's delay is drawn. Only decorrelated jitter looks at the
 * previous delay, which is 0 before the first. */
struct delay_range backoff_range(const struct retry_policy *policy, int64_t step,
                                 double previous_ms);

/* Returns the delay in `range` that `random`, in [0, 1), picks. */
double delay_draw_ms(struct delay_range range, double random);

/* Whether the step after `previous` is a quick one, or the first of an `auto` schedule that has
 * none. */
bool backoff_next_is_early(const struct retry_policy *policy, int64_t previous);

/* In these, `is_patient` says that the request is a plain download under `retryd run`. */

/* Returns retry.window, without what other keys add to it. */
int64_t plain_window_ms(const struct retry_policy *policy, bool is_patient);
/* Whether that is so long that the usual schedule's last step is repeated until it ends. */
bool backoff_goes_on(const struct retry_policy *policy, bool is_patient);
/* Returns how long a request waits for its upstream to take connections. */
int64_t redial_window_ms(const struct retry_policy *policy, bool is_patient);
/* Returns how long after a request's first failure a retry may begin, or FOREVER_MS. */
int64_t retry_window_ms(const struct policy *policy, bool is_patient);
