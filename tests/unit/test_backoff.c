#include "unit.h"

#include "retryd/policy/backoff.h"

#include <math.h>

static double backoff_delay_ms(const struct retry_policy *policy, int64_t step, double previous_ms,
                               double random)
{
    return delay_draw_ms(backoff_range(policy, step, previous_ms), random);
}

static void assert_schedule(struct policy policy, const int *seconds)
{
    for (int retry = 1; *seconds; retry++, seconds++)
        assert_int_equal(backoff_delay_ms(&policy.retry, retry, 0, 0.9), *seconds * 1000);
}

TEST(each_strategy_has_its_schedule)
{
    assert_schedule(POLICY("retry.jitter=none", "retry.strategy=fixed", "retry.base_delay=2s"),
                    (int[]){2, 2, 2, 0});
    assert_schedule(POLICY("retry.jitter=none", "retry.strategy=linear"), (int[]){1, 2, 3, 0});
    assert_schedule(POLICY("retry.jitter=none", "retry.strategy=exponential"),
                    (int[]){1, 2, 4, 8, 16, 30, 30, 0});
    assert_schedule(POLICY("retry.jitter=none", "retry.multiplier=3", "retry.strategy=exponential"),
                    (int[]){1, 3, 9, 27, 0});
}

static void assert_spread(struct policy policy, int retry, double previous, double low, double high)
{
    struct random random = {1};
    double least = INFINITY;
    double most = 0;
    for (int i = 0; i < 10000; i++) {
        double delay = backoff_delay_ms(&policy.retry, retry, previous, random_unit(&random));
        least = fmin(least, delay);
        most = fmax(most, delay);
    }
    double near = (high - low) / 100;
    assert_true(least >= low && least < low + near && most < high && most > high - near);
}

TEST(each_jitter_fills_its_range)
{
    assert_spread(POLICY("retry.jitter=proportional"), 6, 0, 2000, 6000);
    assert_spread(POLICY("retry.jitter=full"), 6, 0, 0, 4000);
    assert_spread(POLICY("retry.jitter=equal"), 6, 0, 2000, 4000);
    assert_spread(POLICY("retry.jitter=decorrelated"), 4, 0, 1000, 3000);
    assert_spread(POLICY("retry.jitter=decorrelated"), 5, 2500, 1000, 7500);
}

TEST(auto_puts_three_quick_delays_before_the_exponential_ones)
{
    struct policy policy = POLICY("retry.jitter=none");
    const int wanted_ms[] = {25, 50, 150, 1000, 2000, 4000};
    assert_int_equal(max_retries(&policy.retry), COUNT_OF(wanted_ms));
    for (size_t i = 0; i < COUNT_OF(wanted_ms); i++)
        assert_int_equal(backoff_delay_ms(&policy.retry, (int64_t)i + 1, 0, 0.9), wanted_ms[i]);
    assert_spread(POLICY(NULL), 2, 0, 25, 75);
}

/* Also checks that the window has room for them all. */
static void assert_delays(struct policy policy, bool may_be_blip, const int *wanted_ms)
{
    int64_t step = 0;
    int64_t retries = 0;
    int64_t sum_ms = 0;
    policy.retry.jitter = JITTER_NONE;
    for (; wanted_ms[retries]; retries++) {
        step = backoff_next_step(&policy.retry, step, may_be_blip);
        assert_int_equal(backoff_delay_ms(&policy.retry, step, 0, 0), wanted_ms[retries]);
        sum_ms += wanted_ms[retries];
    }
    assert_int_equal(policy.retry.strategy, STRATEGY_AUTO);
    assert_int_equal(max_retries(&policy.retry), retries);
    assert_in_range(retry_window_ms(&policy, false), sum_ms, 3 * sum_ms + 20 * SECOND_MS);
}

TEST(a_written_count_keeps_its_delays_but_from_three_up_the_first_is_quick)
{
    assert_delays(POLICY("retry.max_retries=2"), true, (int[]){1000, 2000, 0});
    assert_delays(POLICY("retry.max_retries=3"), true, (int[]){25, 2000, 4000, 0});
    assert_delays(POLICY("retry.max_retries=3"), false, (int[]){1000, 2000, 4000, 0});
    assert_delays(POLICY("retry.max_retries=7"), true,
                  (int[]){25, 2000, 4000, 8000, 16000, 30000, 30000, 0});
    assert_delays(POLICY("retry.max_retries=4", "retry.strategy=auto"), true,
                  (int[]){25, 50, 150, 1000, 0});
}

TEST(a_written_delay_leaves_auto_on_and_the_window_fits_it)
{
    struct policy spelt_out =
        POLICY("retry.base_delay=1s", "retry.multiplier=2", "retry.max_delay=30s");
    assert_int_equal(retry_window_ms(&spelt_out, false), 9 * SECOND_MS);
    assert_delays(POLICY("retry.base_delay=5s"), true, (int[]){25, 50, 150, 5000, 10000, 20000, 0});
    assert_delays(POLICY("retry.multiplier=4"), true, (int[]){25, 50, 150, 1000, 4000, 16000, 0});
}

TEST(delays_at_the_cap_are_still_spread_below_it)
{
    assert_spread(POLICY("retry.jitter=proportional"), 20, 0, 15000, 30000);
    assert_spread(POLICY("retry.jitter=decorrelated"), 20, 29000, 1000, 30000);
}

TEST(the_largest_settings_do_not_overflow_at_100_retries)
{
    struct policy policy = POLICY("retry.strategy=exponential", "retry.base_delay=24h",
                                  "retry.max_delay=24h", "retry.multiplier=100");
    for (int jitter = JITTER_PROPORTIONAL; jitter <= JITTER_DECORRELATED; jitter++) {
        policy.retry.jitter = jitter;
        double delay = 0;
        for (int retry = 1; retry <= 100; retry++) {
            delay = backoff_delay_ms(&policy.retry, retry, delay, 0.99);
            assert_in_range(delay, 12 * HOUR_MS, 24 * HOUR_MS);
        }
    }
}

/* ---- The contention model of the AWS backoff simulator ---- */

enum { WRITERS = 100, RUNS = 100 };

struct writer {
    double at_ms; /* when its next message reaches the database; INFINITY once it is done */
    bool writes;
    int version;
    int retries;
    double delay_ms;
};

static double message_ms(struct random *random)
{
    double radius = sqrt(-2 * log(1 - random_unit(random)));
    return fabs(10 + 2 * radius * cos(2 * M_PI * random_unit(random)));
}

static int count_writes(const struct retry_policy *policy, struct random *random)
{
    struct writer writers[WRITERS] = {0};
    int version = 0;
    int writes = 0;
    for (int i = 0; i < WRITERS; i++)
        writers[i].at_ms = message_ms(random);
    while (version < WRITERS) {
        struct writer *next = writers;
        for (struct writer *other = writers; other < writers + WRITERS; other++)
            next = other->at_ms < next->at_ms ? other : next;
        writes += next->writes;
        if (!next->writes) {
            next->version = version;
        } else if (next->version == version) {
            version++;
            next->at_ms = INFINITY;
        } else {
            next->delay_ms =
                backoff_delay_ms(policy, ++next->retries, next->delay_ms, random_unit(random));
            next->at_ms += next->delay_ms;
        }
        next->at_ms += message_ms(random);
        next->at_ms += message_ms(random);
        next->writes = !next->writes;
    }
    return writes;
}

static void assert_mean_writes(char *jitter, char *base_delay, int published)
{
    struct policy policy =
        POLICY("retry.strategy=exponential", jitter, base_delay, "retry.max_delay=2s");
    struct random random = {7};
    int total = 0;
    for (int run = 0; run < RUNS; run++)
        total += count_writes(&policy.retry, &random);
    print_message("%s, %s: %d writes, published %d\n", jitter, base_delay, total / RUNS, published);
    assert_in_range(total / RUNS, published * 95 / 100, published * 105 / 100);
}

TEST(contention_matches_the_published_model_within_five_percent)
{
    assert_mean_writes("retry.jitter=none", "retry.base_delay=0", 2425);
    assert_mean_writes("retry.jitter=none", "retry.base_delay=10ms", 1851);
    assert_mean_writes("retry.jitter=equal", "retry.base_delay=10ms", 812);
    assert_mean_writes("retry.jitter=full", "retry.base_delay=10ms", 796);
    assert_mean_writes("retry.jitter=decorrelated", "retry.base_delay=5ms", 1003);
}

RUN_TESTS(T(auto_puts_three_quick_delays_before_the_exponential_ones),
          T(a_written_count_keeps_its_delays_but_from_three_up_the_first_is_quick),
          T(a_written_delay_leaves_auto_on_and_the_window_fits_it),
          T(each_strategy_has_its_schedule), T(each_jitter_fills_its_range),
          T(delays_at_the_cap_are_still_spread_below_it),
          T(the_largest_settings_do_not_overflow_at_100_retries),
          T(contention_matches_the_published_model_within_five_percent))
