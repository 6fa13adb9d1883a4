#include "unit.h"

#include "retryd/policy/budget.h"
#include "retryd/policy/decide.h"
#include "retryd/policy/latency.h"

static struct situation a_get(const struct policy *policy, const struct result *result)
{
    return (struct situation){
        .policy = policy,
        .traits = {.read = true, .repeatable = true, .hedgeable = true, .max_retries = 3},
        .result = result,
        .replayable = true,
        .budget_has_room = true,
        .time_left_ms = 60000,
    };
}

static bool sends_again(struct verdict verdict)
{
    return verdict.action != ACTION_PROCEED && verdict.action != ACTION_GIVE_UP;
}

static bool coin(struct random *random)
{
    return random_below(random, 2);
}

static struct result random_result(struct random *random)
{
    static const int statuses[] = {200, 404, 409, 429, 500, 502, 503, 504};
    struct result result = {.retry_after_ms = random_below(random, 3) * 4000 - 1,
                            .probe = coin(random)};
    if (coin(random))
        result.status = statuses[random_below(random, COUNT_OF(statuses))];
    else
        result.failure = (enum failure)(1 + random_below(random, FAILURE_COUNT - 1));
    result.sent = result.status || (result.failure != FAILURE_BREAKER_OPEN && coin(random));
    result.dead_keepalive = result.sent && !result.status && coin(random);
    return result;
}

static struct situation random_situation(const struct policy *policy, const struct result *result,
                                         struct random *random)
{
    struct situation s = a_get(policy, result);
    s.traits.read = s.traits.hedgeable = coin(random);
    s.traits.keyed = !s.traits.read && coin(random);
    s.traits.repeatable = s.traits.read || s.traits.keyed || coin(random);
    s.traits.conditional = !s.traits.read && coin(random);
    s.traits.single_use = !random_below(random, 4);
    s.has_fallback = coin(random);
    return s;
}

static void check_promises(const struct situation *s, struct verdict verdict, bool sent_before)
{
    const struct result *result = s->result;
    bool may_have_acted = result->sent && result->status != 429;
    if (!sends_again(verdict))
        return;
    assert_false(may_have_acted && !s->traits.repeatable);
    assert_false(may_have_acted && s->traits.conditional && result->failure);
    assert_false(result->sent && (!s->replayable || s->traits.single_use));
    assert_false(s->committed && !s->resumable);
    assert_true(verdict.delay_ms < s->time_left_ms + (verdict.action == ACTION_REDIAL));
    if (verdict.action == ACTION_FALL_BACK)
        assert_false(s->committed || (!s->traits.read && (sent_before || result->sent)));
    if (verdict.action == ACTION_RETRY && result->sent)
        assert_true(s->budget_has_room && verdict.draws_budget &&
                    verdict.delay_ms >= result->retry_after_ms);
}

TEST(no_run_of_results_breaks_a_promise_or_goes_on_for_ever)
{
    struct policy policies[] = {
        POLICY("retry.any_method_statuses=429"),
        POLICY("retry.any_method_statuses=429", "retry.strategy=exponential")};
    int verdicts[ACTION_GIVE_UP + 1] = {0};
    for (uint64_t seed = 0; seed < 100000; seed++) {
        struct random random = {seed};
        struct result result;
        struct situation s = random_situation(&policies[seed % 2], &result, &random);
        struct retry_state retry_state = {0};
        struct verdict verdict = {ACTION_RETRY};
        for (int sends = 1; sends_again(verdict); sends += verdict.action != ACTION_REDIAL) {
            assert_in_range(sends, 1, 1 + 3 + 1 + 1); /* first, retries, resend, fallback */
            result = random_result(&random);
            s.replayable = random_below(&random, 8);
            s.committed |= !random_below(&random, 8);
            s.resumable = coin(&random);
            s.budget_has_room = random_below(&random, 8);
            s.time_left_ms = random_below(&random, 20000) - 1000;
            s.random = random_unit(&random);
            s.age_ms += 1 + random_below(&random, 1000);
            s.upstream_mostly_fails = !random_below(&random, 4);
            bool sent_before = retry_state.sent;
            verdict = decide(&s, &retry_state);
            check_promises(&s, verdict, sent_before);
            assert_true((verdict.action == ACTION_GIVE_UP) <= (verdict.reason != REASON_NONE));
            verdicts[verdict.action]++;
        }
    }
    assert_true(verdicts[ACTION_RETRY] && verdicts[ACTION_RESEND] && verdicts[ACTION_FALL_BACK] &&
                verdicts[ACTION_REDIAL]);
}

TEST(retry_after_is_a_floor_with_a_little_jitter_above_it)
{
    struct policy policy = POLICY(NULL);
    struct result result = {.status = 429, .sent = true, .retry_after_ms = 5000};
    struct situation s = a_get(&policy, &result);
    assert_int_equal(decide(&s, &(struct retry_state){0}).delay_ms, 5000);
    s.random = 0.999;
    assert_in_range(decide(&s, &(struct retry_state){0}).delay_ms, 5490, 5500);
    s.time_left_ms = 4000;
    assert_int_equal(decide(&s, &(struct retry_state){0}).reason, REASON_RETRY_AFTER_TOO_LONG);
}

TEST(a_retry_that_the_breaker_refuses_is_spent_and_keeps_the_schedule)
{
    struct policy policy = POLICY("retry.jitter=none", "retry.strategy=exponential");
    struct result result = {.failure = FAILURE_BREAKER_OPEN, .retry_after_ms = NO_RETRY_AFTER};
    struct situation s = a_get(&policy, &result);
    struct retry_state retry_state = {0};
    assert_int_equal(decide(&s, &retry_state).reason, REASON_BREAKER_OPEN);
    retry_state.retries = retry_state.step = 1;
    assert_int_equal(decide(&s, &retry_state).delay_ms, 2000);
    assert_int_equal(decide(&s, &retry_state).delay_ms, 4000);
    assert_int_equal(decide(&s, &retry_state).reason, REASON_BREAKER_OPEN);
}

TEST(only_a_probe_that_the_network_failed_goes_back_to_wait_for_free)
{
    struct policy policy = POLICY("breaker.when_open=wait", "retry.strategy=exponential");
    struct result result = {
        .failure = FAILURE_REFUSED, .probe = true, .retry_after_ms = NO_RETRY_AFTER};
    struct situation s = a_get(&policy, &result);
    assert_int_equal(decide(&s, &(struct retry_state){0}).delay_ms, 0);
    result.failure = FAILURE_LOCAL;
    assert_int_equal(decide(&s, &(struct retry_state){0}).delay_ms, 500);
    result.failure = FAILURE_BREAKER_OPEN;
    s.time_left_ms = -5;
    assert_int_equal(decide(&s, &(struct retry_state){.retries = 1}).reason, REASON_BREAKER_OPEN);
}

/* ---- strategy = auto ---- */

/* Fails a GET in the same way until it is given up. The list of delays ends with 0. */
static void assert_delays(struct situation s, const int *delays_ms, enum reason reason)
{
    struct retry_state retry_state = {0};
    s.traits.max_retries = max_retries(&s.policy->retry);
    for (; *delays_ms; delays_ms++) {
        assert_int_equal(decide(&s, &retry_state).delay_ms, *delays_ms);
        s.age_ms += *delays_ms + s.result->duration_ms;
    }
    assert_int_equal(decide(&s, &retry_state).reason, reason);
}

TEST(the_quick_retries_are_left_out_after_429_and_while_most_attempts_fail)
{
    struct policy policy = POLICY("retry.jitter=none");
    struct result result = {.status = 503, .sent = true, .retry_after_ms = NO_RETRY_AFTER};
    struct situation s = a_get(&policy, &result);
    assert_delays(s, (int[]){25, 50, 150, 1000, 2000, 4000, 0}, REASON_EXHAUSTED);
    s.upstream_mostly_fails = true;
    assert_delays(s, (int[]){1000, 2000, 4000, 0}, REASON_EXHAUSTED);
    s.upstream_mostly_fails = false;
    result.status = 429;
    assert_delays(s, (int[]){1000, 2000, 4000, 0}, REASON_EXHAUSTED);
}

TEST(no_retry_begins_nine_seconds_after_the_first_failure_unless_a_setting_says_so)
{
    struct policy policy = POLICY("retry.jitter=none");
    struct result result = {
        .status = 503, .sent = true, .retry_after_ms = NO_RETRY_AFTER, .duration_ms = 2500};
    struct situation s = a_get(&policy, &result);
    s.age_ms = 30000;
    assert_delays(s, (int[]){25, 50, 150, 1000, 0}, REASON_DEADLINE);
    char *const lifters[] = {"retry.max_retry_after=5s", "timeouts.total=10m",
                             "breaker.when_open=wait"};
    for (size_t i = 0; i < COUNT_OF(lifters); i++) {
        policy = POLICY("retry.jitter=none", lifters[i]);
        assert_delays(s, (int[]){25, 50, 150, 1000, 2000, 4000, 0}, REASON_EXHAUSTED);
    }
}

TEST(no_wait_outlasts_an_app_whose_patience_is_known)
{
    struct policy policy = POLICY("retry.jitter=none");
    struct result result = {.status = 503, .sent = true, .retry_after_ms = NO_RETRY_AFTER};
    struct situation s = a_get(&policy, &result);
    s.answer_by_ms = 1700;
    assert_delays(s, (int[]){25, 50, 150, 1000, 0}, REASON_DEADLINE);
}

TEST(a_request_without_a_connection_waits_nine_seconds_and_spends_no_retry)
{
    struct policy policy = POLICY(NULL);
    struct result result = {.failure = FAILURE_REFUSED, .retry_after_ms = NO_RETRY_AFTER};
    struct situation s = a_get(&policy, &result);
    struct retry_state retry_state = {0};
    for (; s.age_ms < 9000; s.age_ms += 250) {
        struct verdict verdict = decide(&s, &retry_state);
        assert_int_equal(verdict.action, ACTION_REDIAL);
        assert_int_equal(verdict.delay_ms, 9000 - s.age_ms);
    }
    assert_int_equal(retry_state.retries, 0);
    assert_int_equal(decide(&s, &retry_state).reason, REASON_DEADLINE);
    s.has_fallback = true;
    assert_int_equal(decide(&s, &(struct retry_state){0}).action, ACTION_FALL_BACK);
    s.has_fallback = false;
    s.traits.max_retries = 0;
    assert_int_equal(decide(&s, &(struct retry_state){0}).reason, REASON_EXHAUSTED);
}

TEST(a_request_is_hedged_once)
{
    struct policy policy = POLICY("retry.hedge_after=1s");
    struct situation s = a_get(&policy, NULL);
    struct retry_state retry_state = {0};
    assert_true(decide(&s, &retry_state).draws_budget);
    assert_int_equal(decide(&s, &retry_state).action, ACTION_PROCEED);
}

TEST(a_download_that_is_not_hedged_is_still_raced)
{
    struct policy policy = POLICY("retry.hedge_after=p95");
    struct situation s = a_get(&policy, NULL);
    s.traits.names_download = s.lacks_percentile = true;
    assert_int_equal(silence_before_copy_ms(&s, &(struct retry_state){0}), 5000);
    s.lacks_percentile = s.traits.hedgeable = false;
    assert_int_equal(silence_before_copy_ms(&s, &(struct retry_state){0}), 5000);
}

TEST(a_read_that_the_policy_does_not_repeat_is_not_hedged)
{
    struct policy policy = POLICY("retry.hedge_after=1s");
    struct situation s = a_get(&policy, NULL);
    s.traits.repeatable = false;
    assert_int_equal(decide(&s, &(struct retry_state){0}).action, ACTION_PROCEED);
    s.traits.repeatable = s.committed = true;
    assert_int_equal(decide(&s, &(struct retry_state){0}).action, ACTION_PROCEED);
    s.committed = s.traits.hedgeable = false;
    assert_int_equal(decide(&s, &(struct retry_state){0}).action, ACTION_PROCEED);
}

static int spend_all(struct budget *budget, const struct policy *policy, int64_t now_ms)
{
    int spent = 0;
    for (; budget_has_room(budget, &policy->retry, now_ms); spent++)
        budget_spend(budget, now_ms);
    return spent;
}

TEST(the_budget_is_a_share_plus_a_reserve_over_ten_seconds)
{
    struct policy policy = POLICY(NULL);
    struct budget budget = {0};
    assert_int_equal(spend_all(&budget, &policy, 50000), 100);
    for (int i = 0; i < 1000; i++)
        budget_count_request(&budget, 55000);
    assert_int_equal(spend_all(&budget, &policy, 59999), 200);
    assert_int_equal(spend_all(&budget, &policy, 60000), 100);
    assert_int_equal(spend_all(&budget, &policy, 80000), 100);
}

TEST(the_percentile_follows_the_upstream)
{
    struct latency latency = {0};
    latency_add(&latency, 5);
    assert_int_equal(latency_percentile_ms(&latency, 950, 20), FOREVER_MS);
    for (int i = 0; i < 1000; i++)
        latency_add(&latency, i % 100);
    assert_in_range(latency_percentile_ms(&latency, 950, 20), 95, 110);
    for (int i = 0; i < 10000; i++)
        latency_add(&latency, 10);
    assert_in_range(latency_percentile_ms(&latency, 950, 20), 11, 12);
}

RUN_TESTS(T(the_quick_retries_are_left_out_after_429_and_while_most_attempts_fail),
          T(no_retry_begins_nine_seconds_after_the_first_failure_unless_a_setting_says_so),
          T(no_wait_outlasts_an_app_whose_patience_is_known),
          T(a_request_without_a_connection_waits_nine_seconds_and_spends_no_retry),
          T(no_run_of_results_breaks_a_promise_or_goes_on_for_ever),
          T(retry_after_is_a_floor_with_a_little_jitter_above_it),
          T(a_retry_that_the_breaker_refuses_is_spent_and_keeps_the_schedule),
          T(only_a_probe_that_the_network_failed_goes_back_to_wait_for_free),
          T(a_request_is_hedged_once), T(a_download_that_is_not_hedged_is_still_raced),
          T(a_read_that_the_policy_does_not_repeat_is_not_hedged),
          T(the_budget_is_a_share_plus_a_reserve_over_ten_seconds),
          T(the_percentile_follows_the_upstream))
