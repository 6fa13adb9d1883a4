#include "strategy.h"

#include "retryd/policy/backoff.h"

#include <inttypes.h>
#include <stdio.h>

json_t *strategy_to_json(const struct retry_policy *retry)
{
    static const char *const names[] = {"fixed", "linear", "exponential", "auto"};
    bool fills_window = retry->max_retries == SETTING_AUTO && backoff_goes_on(retry, false);
    return must(json_pack("{ss sI so}", "name", names[retry->strategy], "max_retries",
                          (json_int_t)max_retries(retry), "goes_on_for_ms",
                          fills_window ? json_integer(retry->window_ms) : json_null()));
}

void print_strategy(const json_t *strategy)
{
    int64_t retries = json_number_at(strategy, "max_retries");
    int64_t window_ms = json_number_at(strategy, "goes_on_for_ms");
    if (window_ms)
        printf("%s, with retries for up to %s\n", json_text_at(strategy, "name"),
               duration_format(window_ms).text);
    else
        printf("%s, with at most %" PRId64 " %s\n", json_text_at(strategy, "name"), retries,
               retries == 1 ? "retry" : "retries");
}
