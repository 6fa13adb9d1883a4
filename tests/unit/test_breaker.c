#include "unit.h"

#include "retryd/policy/breaker.h"

#define THREE "breaker.failure_threshold=3"

struct bench {
    struct breaker breaker;
    struct breaker_policy policy;
    int64_t now_ms;
    uint32_t subject, identity;
};

static struct permit ask(struct bench *bench)
{
    return breaker_ask(&bench->breaker, &bench->policy,
                       (struct applicant){bench->subject, .identity = bench->identity},
                       bench->now_ms);
}

static void settle(struct bench *bench, struct permit *permit, enum health health)
{
    breaker_settle(&bench->breaker, &bench->policy, permit,
                   (struct evidence){health, .identity = bench->identity}, bench->now_ms);
}

/* Each letter is a request that ends at once: g for good, b for bad, u for unconnected. */
static void play(struct bench *bench, const char *requests)
{
    for (; *requests; requests++) {
        struct permit permit = ask(bench);
        assert_true(permit.held);
        settle(bench, &permit,
               *requests == 'g'   ? HEALTH_GOOD
               : *requests == 'b' ? HEALTH_BAD
                                  : HEALTH_UNREACHABLE);
    }
}

static void assert_opens_for(struct bench *bench, int64_t ms)
{
    assert_int_equal(bench->breaker.state, BREAKER_OPEN);
    bench->now_ms += ms - 1;
    assert_false(ask(bench).held);
    bench->now_ms += 1;
}

TEST(only_failures_in_a_row_open_it)
{
    struct bench bench = {.policy = POLICY(THREE).breaker};
    play(&bench, "bbgbbgbb");
    assert_int_equal(bench.breaker.state, BREAKER_CLOSED);
    play(&bench, "b");
    assert_opens_for(&bench, 1000);
}

TEST(the_open_time_doubles_to_its_limit_and_starts_over_after_a_recovery)
{
    struct bench bench = {.policy = POLICY(THREE, "breaker.open_timeout=1s..5s").breaker};
    play(&bench, "bb");
    for (const int *ms = (int[]){1000, 2000, 4000, 5000, 5000, 0}; *ms; ms++) {
        play(&bench, "b");
        assert_opens_for(&bench, *ms);
    }
    play(&bench, "gbbb");
    assert_opens_for(&bench, 1000);
}

TEST(half_open_admits_only_its_probes_and_an_abandoned_one_frees_its_place)
{
    struct bench bench = {.policy = POLICY(THREE, "breaker.probes=2").breaker};
    play(&bench, "bbb");
    bench.now_ms = 1000;
    struct permit first = ask(&bench);
    assert_true(first.probe && ask(&bench).probe);
    assert_false(ask(&bench).held);
    settle(&bench, &first, HEALTH_UNKNOWN);
    assert_true(ask(&bench).probe);
}

TEST(a_probe_that_never_ends_does_not_keep_it_shut)
{
    struct bench bench = {.policy = POLICY(THREE).breaker};
    play(&bench, "bbb");
    bench.now_ms = 1000;
    assert_true(ask(&bench).probe);
    bench.now_ms += 29999;
    assert_false(ask(&bench).held);
    bench.now_ms += 1;
    play(&bench, "g");
    assert_int_equal(bench.breaker.state, BREAKER_CLOSED);
}

TEST(a_result_from_before_a_state_change_is_ignored)
{
    struct bench bench = {.policy = POLICY("breaker.failure_threshold=1").breaker};
    struct permit slow_success = ask(&bench);
    struct permit slow_failure = ask(&bench);
    play(&bench, "b");
    settle(&bench, &slow_success, HEALTH_GOOD);
    assert_opens_for(&bench, 1000);
    play(&bench, "g");
    settle(&bench, &slow_failure, HEALTH_BAD);
    assert_int_equal(bench.breaker.state, BREAKER_CLOSED);
}

TEST(the_failure_rate_needs_enough_recent_requests)
{
    struct bench bench = {.policy = POLICY("breaker.failure_threshold=off",
                                           "breaker.failure_rate=50%", "breaker.min_requests=6")
                                        .breaker};
    play(&bench, "bbbbb");
    bench.now_ms += 30000;
    play(&bench, "ggggbbb");
    assert_int_equal(bench.breaker.state, BREAKER_CLOSED);
    bench.now_ms += 20000;
    play(&bench, "b");
    assert_int_equal(bench.breaker.state, BREAKER_OPEN);
}

TEST(the_number_of_waiting_requests_let_go_doubles_every_200_ms)
{
    struct bench bench = {.policy = POLICY(THREE).breaker};
    play(&bench, "bbb");
    bench.now_ms = 1000;
    play(&bench, "g");
    for (int released = 0, wanted = 1; wanted <= 64; wanted *= 2, bench.now_ms += 200) {
        while (breaker_ask(&bench.breaker, &bench.policy, (struct applicant){.waited = true},
                           bench.now_ms)
                   .held)
            released++;
        assert_int_equal(released, wanted);
    }
}

TEST(no_order_of_events_leaves_it_stuck)
{
    struct breaker_policy policy = POLICY(THREE).breaker;
    for (uint64_t seed = 0; seed < 3000; seed++) {
        struct random random = {seed};
        struct permit permits[8] = {0};
        struct bench bench = {.policy = policy};
        bench.policy.probes = 1 + random_below(&random, 3);
        bench.policy.failure_threshold = seed % 2 ? SETTING_AUTO : 1 + random_below(&random, 3);
        bench.breaker.is_endpoint = seed % 4 == 1;
        for (int event = 0; event < 200; event++) {
            struct permit *permit = &permits[random_below(&random, COUNT_OF(permits))];
            bench.now_ms += random_below(&random, 4) ? 0 : random_below(&random, 3000);
            bench.subject = (uint32_t)random_below(&random, 5);
            bench.identity = (uint32_t)random_below(&random, 50);
            if (permit->held)
                settle(&bench, permit, (enum health)random_below(&random, 4));
            else
                *permit = ask(&bench);
        }
        for (size_t i = 0; i < COUNT_OF(permits); i++)
            settle(&bench, &permits[i], HEALTH_UNKNOWN);
        assert_int_equal(bench.breaker.probes_out + bench.breaker.early.out, 0);
        if (bench.breaker.state == BREAKER_OPEN)
            bench.now_ms += policy.open_timeout.max_ms;
        play(&bench, "g");
        assert_int_equal(bench.breaker.state, BREAKER_CLOSED);
    }
}

/* ---- failure_threshold = auto ---- */

static struct bench a_host(void)
{
    return (struct bench){.policy = POLICY(NULL).breaker};
}

static struct bench an_endpoint(void)
{
    return (struct bench){.breaker.is_endpoint = true, .policy = POLICY(NULL).breaker};
}

TEST(a_host_opens_for_three_endpoints_and_not_for_two)
{
    struct bench bench = a_host();
    for (bench.subject = 1; bench.subject <= 2; bench.subject++)
        play(&bench, "bbbbbbbbbbbbbbbbbbbbbbbbb");
    assert_int_equal(bench.breaker.state, BREAKER_CLOSED);
    play(&bench, "b");
    assert_opens_for(&bench, 1000);
}

TEST(three_requests_without_a_connection_open_the_host_and_not_their_endpoint)
{
    struct bench host = a_host();
    struct bench host_port = an_endpoint();
    play(&host, "uuu");
    play(&host_port, "uuuuuu");
    assert_int_equal(host.breaker.state, BREAKER_OPEN);
    assert_int_equal(host_port.breaker.state, BREAKER_CLOSED);
    play(&host_port, "bbb");
    assert_int_equal(host_port.breaker.state, BREAKER_OPEN);
}

TEST(it_does_not_open_within_a_second_of_a_success)
{
    struct bench bench = an_endpoint();
    play(&bench, "g");
    bench.now_ms += 999;
    play(&bench, "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbb");
    bench.now_ms += 1;
    play(&bench, "b");
    assert_int_equal(bench.breaker.state, BREAKER_OPEN);
}

/* Returns how often it has opened. The requests are too far apart for a success to protect it. */
static int play_chance(struct bench *bench, struct random *random, double rate, int requests)
{
    int openings = 0;
    for (int i = 0; i < requests; i++, bench->now_ms += 3000) {
        bool was_closed = bench->breaker.state == BREAKER_CLOSED;
        play(bench, random_unit(random) < rate ? "b" : "g");
        openings += was_closed && bench->breaker.state == BREAKER_OPEN;
    }
    return openings;
}

TEST(chance_seldom_opens_it_and_an_outage_does_within_twenty_requests)
{
    int openings = 0;
    for (uint64_t seed = 0; seed < 100; seed++) {
        struct random random = {seed};
        struct bench bench = an_endpoint();
        double rate = 0.1 * (double)(1 + seed % 4);
        play_chance(&bench, &random, rate, 50);
        openings += play_chance(&bench, &random, rate, 1000);
        play(&bench, "g");
        assert_int_equal(play_chance(&bench, &random, 1, 20), 1);
    }
    /* Three in a row would open it some 1,600 times in these 100,000 requests. */
    assert_in_range(openings, 0, 10);
}

static void fail_three_requests(struct bench *bench)
{
    for (bench->identity = 1; bench->identity <= 3; bench->identity++)
        play(bench, "b");
    assert_int_equal(bench->breaker.state, BREAKER_OPEN);
}

TEST(a_request_that_has_not_failed_probes_at_once_and_can_close_it)
{
    struct bench bench = an_endpoint();
    fail_three_requests(&bench);
    play(&bench, "b");
    for (bench.identity = 1; bench.identity <= 4; bench.identity++)
        assert_false(ask(&bench).held);
    assert_int_equal(breaker_probe_in_ms(&bench.breaker, bench.now_ms), 1000);
    struct permit probe = ask(&bench);
    assert_true(probe.probe && breaker_awaits_news(&bench.breaker, &bench.policy));
    bench.now_ms += 1000; /* it has become half-open meanwhile */
    breaker_tick(&bench.breaker, bench.now_ms);
    settle(&bench, &probe, HEALTH_GOOD);
    assert_int_equal(bench.breaker.state, BREAKER_CLOSED);
}

TEST(such_probes_come_three_at_once_and_then_four_a_second)
{
    struct bench bench = an_endpoint();
    fail_three_requests(&bench);
    int probes = 0;
    for (; bench.now_ms < 1000; bench.now_ms++, bench.identity++) {
        struct permit permit = ask(&bench);
        probes += permit.held;
        settle(&bench, &permit, HEALTH_BAD);
        assert_int_equal(probes, MIN(bench.now_ms + 1, 3) + bench.now_ms / 250);
    }
}

TEST(a_forced_or_counting_breaker_takes_no_early_probe)
{
    struct bench counting = {.policy = POLICY(THREE).breaker};
    struct bench forced = an_endpoint();
    fail_three_requests(&counting);
    breaker_force(&forced.breaker, BREAKER_FORCED_OPEN, 0);
    forced.identity = 1;
    assert_false(ask(&counting).held || ask(&forced).held);
}

TEST(a_probe_that_outlives_any_failure_lets_others_follow)
{
    struct bench bench = an_endpoint();
    play(&bench, "bbb");
    bench.now_ms = 1000;
    assert_true(ask(&bench).probe);
    bench.now_ms += 499;
    assert_false(ask(&bench).held);
    bench.now_ms += 1;
    assert_true(ask(&bench).held && ask(&bench).held);
}

RUN_TESTS(T(a_host_opens_for_three_endpoints_and_not_for_two),
          T(three_requests_without_a_connection_open_the_host_and_not_their_endpoint),
          T(it_does_not_open_within_a_second_of_a_success),
          T(chance_seldom_opens_it_and_an_outage_does_within_twenty_requests),
          T(a_request_that_has_not_failed_probes_at_once_and_can_close_it),
          T(such_probes_come_three_at_once_and_then_four_a_second),
          T(a_forced_or_counting_breaker_takes_no_early_probe),
          T(a_probe_that_outlives_any_failure_lets_others_follow),
          T(only_failures_in_a_row_open_it),
          T(the_open_time_doubles_to_its_limit_and_starts_over_after_a_recovery),
          T(half_open_admits_only_its_probes_and_an_abandoned_one_frees_its_place),
          T(a_probe_that_never_ends_does_not_keep_it_shut),
          T(a_result_from_before_a_state_change_is_ignored),
          T(the_failure_rate_needs_enough_recent_requests),
          T(the_number_of_waiting_requests_let_go_doubles_every_200_ms),
          T(no_order_of_events_leaves_it_stuck))
