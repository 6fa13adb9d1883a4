#include "scripted.h"

#include "../../src/engine/exchange.h"

#define GET "GET http://a.test/ HTTP/1.1"
#define DOWNLOAD "GET http://a.test/a.tgz HTTP/1.1"
#define POST "POST http://a.test/ HTTP/1.1"
#define FALLBACK "route r.match=a.test", "route r.fallback=http://b.test"

static struct world world;
static unsigned taken[STEP_OVER];
static int64_t lateness_ms;

static void on_step(int from, int to)
{
    taken[from] |= 1U << to;
}

static void begin_with(char *const *settings)
{
    if (world.loop)
        world_fini(&world);
    world_init(&world, settings);
    world.engine.on_step = on_step;
    lateness_ms = 0;
}

#define BEGIN(...) begin_with((char *const[]){__VA_ARGS__, NULL})
#define PLAY(head, ...)                                                                            \
    world_play(&world, head, (struct plan[]){__VA_ARGS__},                                         \
               sizeof((struct plan[]){__VA_ARGS__}) / sizeof(struct plan), lateness_ms)

static void assert_ended(int status, int attempts, enum reason reason, int64_t took_ms)
{
    assert_int_equal(world.status, status);
    assert_int_equal(world.record.attempt_count, attempts);
    assert_int_equal(world.record.listed, attempts);
    assert_int_equal(world.record.reason, reason);
    assert_int_equal(world.took_ms, took_ms);
}

static void assert_breaker(const char *wanted)
{
    json_t *rows = upstreams_to_json(world.engine.upstreams, 1);
    assert_string_equal(json_text_at(json_array_get(rows, 0), "state"), wanted);
    json_decref(rows);
}

TEST(a_get_is_retried_until_it_is_answered)
{
    BEGIN(NULL);
    PLAY(GET, ANSWERS(503), {FAILURE_RESET}, ANSWERS(200, .has_interim = true));
    assert_ended(200, 3, REASON_NONE, 25 + 50);
    assert_true(world.is_whole && world.interims == 1 && world.outcome == OUTCOME_RECOVERED);
}

TEST(a_post_that_may_have_been_acted_on_is_not)
{
    BEGIN(NULL);
    PLAY(POST, REFUSES, {FAILURE_RESET}, ANSWERS(200));
    assert_ended(502, 2, REASON_UNSAFE_METHOD, 250);
}

TEST(the_last_real_answer_is_given_when_retrying_stops)
{
    BEGIN(NULL);
    PLAY(GET, ANSWERS(503), {FAILURE_RESET});
    assert_ended(503, 7, REASON_EXHAUSTED, 7225);
    assert_true(world.is_whole && world.body.len == 100);
}

TEST(a_dead_kept_alive_connection_costs_no_attempt)
{
    BEGIN(NULL);
    PLAY(GET, {FAILURE_CLOSED, .dead_keepalive = true}, ANSWERS(200));
    assert_ended(200, 1, REASON_NONE, 0);
}

TEST(a_dead_upstream_is_dialled_four_times_a_second_for_nine)
{
    BEGIN(NULL);
    PLAY(POST, REFUSES);
    assert_ended(502, 36, REASON_DEADLINE, 9000);
}

TEST(a_request_that_redials_goes_to_wait_at_a_breaker_that_has_opened)
{
    BEGIN("breaker.when_open=wait", "breaker.failure_threshold=1", "timeouts.total=1m");
    PLAY(GET, REFUSES);
    assert_breaker("open");
    PLAY(POST, REFUSES, REFUSES, ANSWERS(200));
    assert_ended(200, 3, REASON_NONE, 1000 + 2000 + 3000);
    json_decref(upstreams_force(world.engine.upstreams, "a.test:80", BREAKER_FORCED_OPEN, 9));
    PLAY(GET, ANSWERS(200));
    assert_ended(503, 0, REASON_BREAKER_OPEN, MINUTE_MS);
}

static struct call *force_open_and_start(struct service *service, struct order *order)
{
    json_decref(upstreams_force(world.engine.upstreams, "a.test:80", BREAKER_FORCED_OPEN, 9));
    return scripted_start(service, order);
}

TEST(a_breaker_that_opens_meanwhile_stops_a_redial_and_a_hedge)
{
    BEGIN(NULL);
    world.upstream.start = force_open_and_start;
    PLAY(GET, REFUSES);
    assert_ended(503, 1, REASON_BREAKER_OPEN, 0);
    BEGIN("retry.hedge_after=10ms", "breaker.enabled=off");
    world.upstream.start = force_open_and_start;
    PLAY(GET, ANSWERS(200, .head_ms = 50));
    assert_ended(200, 1, REASON_NONE, 50);
}

TEST(the_first_good_answer_wins_a_hedge)
{
    BEGIN("retry.hedge_after=10ms");
    PLAY(GET, ANSWERS(200, .head_ms = 500), ANSWERS(200, .head_ms = 5));
    assert_ended(200, 2, REASON_NONE, 15);
    PLAY(GET, ANSWERS(200, .head_ms = 500), ANSWERS(503));
    assert_ended(200, 2, REASON_NONE, 500);
}

TEST(a_fallback_follows_a_failed_dial_or_the_last_retry)
{
    BEGIN(FALLBACK, "retry.max_retries=0");
    PLAY(POST, REFUSES, ANSWERS(200));
    assert_ended(200, 2, REASON_NONE, 0);
    PLAY(GET, ANSWERS(503), ANSWERS(200));
    assert_ended(200, 2, REASON_NONE, 0);
}

TEST(a_full_table_of_upstreams_refuses_a_new_one)
{
    BEGIN("limits.max_upstreams=1");
    json_decref(upstreams_force(world.engine.upstreams, "b.test:80", BREAKER_FORCED_OPEN, 1));
    PLAY(GET, ANSWERS(200));
    assert_ended(503, 0, REASON_NONE, 0);
}

TEST(by_default_no_timeout_ends_a_long_poll_or_a_quiet_stream)
{
    BEGIN(NULL);
    PLAY(GET, ANSWERS(200, .head_ms = HOUR_MS, .is_chunked = true, .rest_ms = HOUR_MS));
    assert_ended(200, 1, REASON_NONE, 2 * HOUR_MS);
    PLAY(POST, ANSWERS(200, .rest_ms = HOUR_MS));
    assert_ended(200, 1, REASON_UNSAFE_METHOD, HOLD_MS + 5 * MINUTE_MS);
}

TEST(the_first_release_s_timeouts_do_end_them)
{
    BEGIN("retry.strategy=exponential", "timeouts.response=auto", "timeouts.total=10m",
          "timeouts.idle=5m");
    PLAY(GET, ANSWERS(200, .head_ms = HOUR_MS));
    assert_ended(504, 4, REASON_EXHAUSTED, 487000);
    PLAY(POST, ANSWERS(200, .head_ms = HOUR_MS));
    assert_ended(504, 1, REASON_UNSAFE_METHOD, 10 * MINUTE_MS);
    PLAY(GET, ANSWERS(200, .is_chunked = true, .rest_ms = HOUR_MS));
    assert_ended(200, 1, REASON_PERMANENT_ERROR, 5 * MINUTE_MS);
}

TEST(the_deadline_ends_a_late_wait_and_the_reading_of_a_slow_error)
{
    BEGIN("timeouts.total=500ms");
    PLAY(GET, ANSWERS(503, .rest_ms = 700));
    assert_ended(503, 1, REASON_DEADLINE, 700);
    lateness_ms = 600;
    PLAY(GET, ANSWERS(503), ANSWERS(200));
    assert_ended(503, 1, REASON_DEADLINE, 625);
}

TEST(an_app_that_has_left_twice_is_answered_before_it_leaves_again)
{
    BEGIN("breaker.enabled=off");
    world.leave_ms = 2000;
    for (int i = 0; i < 2; i++) {
        PLAY(GET, ANSWERS(503));
        assert_true(world.record.gave_up_waiting);
    }
    PLAY(GET, ANSWERS(503), ANSWERS(200, .head_ms = HOUR_MS));
    assert_ended(503, 2, REASON_DEADLINE, 1700);
}

TEST(a_small_response_that_is_cut_is_retried_unseen)
{
    BEGIN(NULL);
    PLAY(GET, ANSWERS(200, .cut_after = 10), ANSWERS(200));
    assert_ended(200, 2, REASON_NONE, 25);
    assert_int_equal(world.body.len, 100);
}

TEST(a_download_is_resumed_only_from_the_same_version)
{
    BEGIN("retry.hold_response=0");
    PLAY(GET, ANSWERS(200, .version = 1, .cut_after = 30));
    assert_true(world.is_whole && world.body.len == 100);
    PLAY(GET, ANSWERS(200, .version = 1, .cut_after = 30), ANSWERS(200, .version = 2));
    assert_ended(200, 2, REASON_PERMANENT_ERROR, 25);
    assert_true(!world.is_whole && world.body.len == 30);
}

TEST(a_silent_download_is_raced_and_no_error_of_a_copy_wins)
{
    BEGIN(NULL);
    PLAY(DOWNLOAD, ANSWERS(200, .head_ms = HOUR_MS), ANSWERS(200));
    assert_ended(200, 2, REASON_NONE, 5000);
    PLAY(DOWNLOAD, ANSWERS(200, .head_ms = 20000), ANSWERS(404), {FAILURE_RESET});
    assert_ended(200, 3, REASON_NONE, 20000);
    PLAY(DOWNLOAD, ANSWERS(200, .head_ms = MINUTE_MS));
    assert_ended(200, 3, REASON_NONE, MINUTE_MS);
    PLAY(DOWNLOAD "\r\nDPoP: proof", ANSWERS(200, .head_ms = MINUTE_MS));
    assert_ended(200, 1, REASON_NONE, MINUTE_MS);
}

TEST(a_stalled_body_is_raced_and_only_the_same_bytes_win)
{
    BEGIN("retry.hold_response=0");
    PLAY(GET, ANSWERS(200, .rest_ms = HOUR_MS), ANSWERS(200));
    assert_ended(200, 2, REASON_NONE, 5000);
    assert_true(world.is_whole && world.outcome == OUTCOME_RECOVERED);
    PLAY(GET, ANSWERS(200, .rest_ms = 20000), ANSWERS(200, .version = 2, .hides_version = true));
    assert_ended(200, 3, REASON_NONE, 20000);
    assert_true(world.is_whole && world.outcome == OUTCOME_OK);
    PLAY(GET, ANSWERS(200, .cut_after = 70), ANSWERS(200, .rest_ms = HOUR_MS), ANSWERS(200));
    assert_ended(200, 3, REASON_NONE, 25 + 5000);
}

TEST(a_race_that_outlives_its_first_attempt_has_at_most_three_copies)
{
    BEGIN("retry.hold_response=0");
    PLAY(GET, ANSWERS(200, .version = 1, .rest_ms = 12000, .cut_after = 50),
         ANSWERS(200, .version = 1, .head_ms = 30000));
    assert_true(world.is_whole && world.most_open_calls == MAX_COPIES);
}

TEST(a_body_with_no_validator_goes_on_only_from_a_copy_that_starts_the_same)
{
    BEGIN("retry.hold_response=0");
    PLAY(GET, ANSWERS(200, .cut_after = 30), ANSWERS(200));
    assert_true(world.is_whole && world.body.len == 100);
    world.shared = 29;
    PLAY(GET, ANSWERS(200, .cut_after = 30), ANSWERS(200, .version = 1, .hides_version = true));
    assert_ended(200, 2, REASON_PERMANENT_ERROR, 25);
    assert_true(!world.is_whole && world.body.len == 30);
    PLAY(GET, ANSWERS(200, .is_chunked = true, .rest_ms = 1000, .cut_after = 70), ANSWERS(200));
    assert_ended(200, 1, REASON_PERMANENT_ERROR, 2000);
}

TEST(a_job_pays_for_a_lasting_outage_once)
{
    BEGIN(NULL);
    world.is_wrapped = true;
    PLAY(DOWNLOAD, ANSWERS(503));
    assert_in_range(world.took_ms, 55000, 60000);
    clock_hold_at(clock_now_ms() + 5000);
    PLAY(DOWNLOAD, ANSWERS(503));
    assert_ended(503, 1, REASON_DEADLINE, 0);
    PLAY(DOWNLOAD, REFUSES);
    assert_ended(502, 1, REASON_DEADLINE, 0);
    PLAY(DOWNLOAD, ANSWERS(200));
    PLAY(DOWNLOAD, ANSWERS(503), ANSWERS(200));
    assert_true(world.status == 200 && world.is_whole);
}

TEST(a_job_pays_for_lasting_cuts_once)
{
    BEGIN("retry.hold_response=0");
    world.is_wrapped = true;
    PLAY(DOWNLOAD, ANSWERS(200, .cut_after = 30));
    assert_in_range(world.took_ms, 55000, 60000);
    PLAY(DOWNLOAD, ANSWERS(200, .cut_after = 30));
    assert_ended(200, 1, REASON_DEADLINE, 0);
    PLAY(DOWNLOAD, ANSWERS(200));
    PLAY(GET, ANSWERS(200, .version = 1, .rest_ms = 4900, .cut_after = 70),
         ANSWERS(200, .version = 1));
    assert_true(world.is_whole);
}

TEST(a_cut_after_commit_is_a_failure_and_a_long_probe_a_success)
{
    BEGIN("breaker.failure_threshold=1");
    for (int i = 0; i < 2; i++) {
        PLAY(POST, ANSWERS(200, .is_chunked = true, .cut_after = 30));
        assert_breaker("open");
        clock_hold_at(clock_now_ms() + 3000);
    }
    world.leave_ms = 1500;
    PLAY(GET, ANSWERS(200, .is_chunked = true, .rest_ms = HOUR_MS));
    assert_breaker("closed");
}

TEST(the_tests_above_have_taken_every_edge_between_the_steps)
{
    for (int step = 0; step < STEP_OVER; step++)
        if (taken[step] != step_successors[step])
            fail_msg("from step %d, these were not taken: %#x", step,
                     step_successors[step] & ~taken[step]);
}

/* ---- The first two promises ---- */

static bool one_in(struct random *random, int64_t count)
{
    return random_below(random, count) == 0;
}

static struct plan random_plan(struct random *random)
{
    static const enum failure failures[] = {FAILURE_RESET, FAILURE_CLOSED, FAILURE_MALFORMED};
    static const int statuses[] = {200, 200, 200, 200, 404, 429, 500, 502, 503};
    struct plan plan = {.status = statuses[random_below(random, COUNT_OF(statuses))]};
    if (one_in(random, 6))
        return REFUSES;
    if (one_in(random, 5)) {
        plan.failure = failures[random_below(random, COUNT_OF(failures))];
        plan.dead_keepalive = plan.failure != FAILURE_MALFORMED && one_in(random, 2);
    }
    plan.has_interim = one_in(random, 5);
    plan.head_ms = one_in(random, 3) ? random_below(random, one_in(random, 2) ? 4000 : 20000) : 0;
    plan.rest_ms = one_in(random, 3) ? random_below(random, one_in(random, 2) ? 4000 : 20000) : 0;
    plan.cut_after = one_in(random, 2) ? random_below(random, 100) : 0;
    plan.version = one_in(random, 3) ? (int)random_below(random, 3) : 1;
    plan.is_chunked = one_in(random, 3);
    plan.ignores_range = one_in(random, 4);
    return plan;
}

static bool has_body_of(int version)
{
    for (size_t i = 0; i < world.body.len; i++)
        if (buffer_slice(&world.body).ptr[i] != content_at(&world, version, (int64_t)i))
            return false;
    return true;
}

static void play_at_random(struct random *random, int *wholes, int *cuts)
{
    static const char *const once[] = {POST, "PATCH http://a.test/ HTTP/1.1",
                                       DOWNLOAD "\r\nDPoP: proof"};
    static const char keyed[] = POST "\r\nIdempotency-Key: 1";
    static const char *const again[] = {GET, GET, DOWNLOAD, DOWNLOAD, keyed};
    struct plan plans[12];
    bool hides_versions = one_in(random, 2);
    for (size_t i = 0; i < COUNT_OF(plans); i++) {
        plans[i] = random_plan(random);
        plans[i].hides_version = hides_versions;
    }
    world.shared = random_below(random, 100);
    world.is_wrapped = one_in(random, 2);
    bool goes_once = one_in(random, 3);
    world.stalls = one_in(random, 2) ? random : NULL;
    world.leave_ms = one_in(random, 5) ? 1 + random_below(random, 5000) : 0;
    world_play(&world,
               goes_once ? once[random_below(random, COUNT_OF(once))]
                         : again[random_below(random, COUNT_OF(again))],
               plans, COUNT_OF(plans), random_below(random, 2) * 300);
    assert_true(!goes_once || world.arrivals <= 1);
    assert_true(world.is_whole ? world.body.len == 100 : world.body.len <= 100);
    assert_true(world.version >= 0 ? has_body_of(world.version)
                                   : has_body_of(0) || has_body_of(1) || has_body_of(2));
    assert_true(world.most_open_calls <= MAX_COPIES);
    assert_true(world.is_whole || world.record.reason || world.leave_ms);
    *wholes += world.is_whole && world.outcome == OUTCOME_RECOVERED;
    *cuts += !world.is_whole && world.body.len;
    clock_hold_at(clock_now_ms() + random_below(random, 2000));
}

TEST(no_upstream_makes_it_repeat_a_write_or_pass_off_damage_as_whole)
{
    char *const *const settings[] = {
        (char *const[]){NULL},
        (char *const[]){"retry.hold_response=0", "timeouts.idle=2s", "timeouts.response=3s", NULL},
        (char *const[]){FALLBACK, "retry.hedge_after=100ms", "timeouts.total=5s", NULL},
        (char *const[]){"retry.max_retries=5", "breaker.when_open=wait",
                        "breaker.failure_threshold=2", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        struct random random = {i};
        int wholes = 0;
        int cuts = 0;
        begin_with(settings[i]);
        for (int request = 0; request < 5000; request++)
            play_at_random(&random, &wholes, &cuts);
        assert_true(wholes > 200 && cuts > 200);
    }
    world_fini(&world);
}

RUN_TESTS(T(a_get_is_retried_until_it_is_answered), T(a_post_that_may_have_been_acted_on_is_not),
          T(the_last_real_answer_is_given_when_retrying_stops),
          T(a_dead_kept_alive_connection_costs_no_attempt),
          T(a_dead_upstream_is_dialled_four_times_a_second_for_nine),
          T(a_request_that_redials_goes_to_wait_at_a_breaker_that_has_opened),
          T(a_breaker_that_opens_meanwhile_stops_a_redial_and_a_hedge),
          T(the_first_good_answer_wins_a_hedge),
          T(a_fallback_follows_a_failed_dial_or_the_last_retry),
          T(a_full_table_of_upstreams_refuses_a_new_one),
          T(by_default_no_timeout_ends_a_long_poll_or_a_quiet_stream),
          T(the_first_release_s_timeouts_do_end_them),
          T(the_deadline_ends_a_late_wait_and_the_reading_of_a_slow_error),
          T(an_app_that_has_left_twice_is_answered_before_it_leaves_again),
          T(a_small_response_that_is_cut_is_retried_unseen),
          T(a_download_is_resumed_only_from_the_same_version),
          T(a_silent_download_is_raced_and_no_error_of_a_copy_wins),
          T(a_stalled_body_is_raced_and_only_the_same_bytes_win),
          T(a_race_that_outlives_its_first_attempt_has_at_most_three_copies),
          T(a_body_with_no_validator_goes_on_only_from_a_copy_that_starts_the_same),
          T(a_job_pays_for_a_lasting_outage_once), T(a_job_pays_for_lasting_cuts_once),
          T(a_cut_after_commit_is_a_failure_and_a_long_probe_a_success),
          T(the_tests_above_have_taken_every_edge_between_the_steps),
          T(no_upstream_makes_it_repeat_a_write_or_pass_off_damage_as_whole))
