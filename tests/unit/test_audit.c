#include "unit.h"

#include "retryd/policy/backoff.h"
#include "retryd/rig/audit.h"

static const struct observation failed_get = {.fingerprint = {1},
                                              .method = "GET",
                                              .url = "http://a.test/",
                                              .status = 503,
                                              .retry_after_ms = -1};

/* The gaps end with -1. Returns the rules that were broken, each followed by a space. */
static char *judge(struct observation observation, const int64_t *gaps_ms)
{
    struct audit *audit = audit_new();
    struct buffer rules = {0};
    audit_observe(audit, &observation);
    for (; *gaps_ms != -1; gaps_ms++) {
        observation.start_ms = observation.end_ms + *gaps_ms;
        observation.end_ms = observation.start_ms + 40;
        audit_observe(audit, &observation);
    }
    json_t *report = audit_to_json(audit, NULL);
    const json_t *findings = json_object_get(report, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++)
        buffer_printf(&rules, "%s ", json_text_at(json_array_get(findings, i), "rule"));
    json_decref(report);
    audit_free(audit);
    return buffer_take_text(&rules);
}

static void assert_rules(struct observation observation, const int64_t *gaps_ms, const char *wanted)
{
    char *rules = judge(observation, gaps_ms);
    assert_string_equal(rules, wanted);
    free(rules);
}

TEST(timing_is_judged_only_with_enough_evidence)
{
    assert_rules(failed_get, (int64_t[]){0, 1, -1}, "");
    assert_rules(failed_get, (int64_t[]){0, 1, 2, -1}, "no_backoff ");
    assert_rules(failed_get, (int64_t[]){501, 502, 501, 503, -1}, "no_backoff no_jitter ");
    assert_rules(failed_get, (int64_t[]){101, 202, 401, -1}, "");
    assert_rules(failed_get, (int64_t[]){101, 202, 401, 803, -1}, "no_jitter ");
    assert_rules(failed_get, (int64_t[]){1001, 2002, 3001, -1}, "no_jitter ");
}

TEST(a_wait_that_the_server_dictates_is_no_mistake)
{
    struct observation told = failed_get;
    told.retry_after_ms = 1000;
    assert_rules(told, (int64_t[]){1001, 1001, 1001, 1001, -1}, "");
    assert_rules(told, (int64_t[]){800, -1}, "ignored_retry_after ");
}

TEST(parallel_copies_and_long_pauses_are_no_retries)
{
    struct observation post = failed_get;
    post.method = "POST";
    post.is_write = true;
    assert_rules(post, (int64_t[]){10, -1}, "unsafe_retry ");
    assert_rules(post, (int64_t[]){-30, 5, 5, 5, 5, -1}, "");
    assert_rules(post, (int64_t[]){61000, -1}, "");
    post.status = 429;
    assert_rules(post, (int64_t[]){10, -1}, "");
}

TEST(fewer_than_one_in_a_hundred_jittered_runs_is_accused)
{
    static char *const jitters[] = {"retry.jitter=proportional", "retry.jitter=full",
                                    "retry.jitter=equal", "retry.jitter=decorrelated"};
    for (size_t kind = 0; kind < COUNT_OF(jitters); kind++) {
        struct policy policy =
            POLICY(jitters[kind], "retry.strategy=exponential", "retry.base_delay=500ms");
        struct random random = {kind};
        int accused = 0;
        for (int run = 0; run < 3000; run++) {
            int64_t gaps_ms[7] = {[6] = -1};
            for (int i = 0; i < 6; i++)
                gaps_ms[i] = (int64_t)delay_draw_ms(
                    backoff_range(&policy.retry, i + 1, i ? (double)gaps_ms[i - 1] : 0),
                    random_unit(&random));
            char *rules = judge(failed_get, gaps_ms);
            accused += rules[0] != '\0';
            free(rules);
        }
        print_message("%s: %d of 3000 accused\n", jitters[kind], accused);
        assert_in_range(accused, 0, 29);
    }
}

TEST(findings_are_bounded)
{
    struct audit *audit = audit_new();
    for (uint64_t i = 0; i < (uint64_t)2 * MAX_WATCHED_REQUESTS; i++) {
        char *url = xformat("http://a.test/%d", (int)i);
        struct observation observation = {.fingerprint.hash = i,
                                          .method = "POST",
                                          .is_write = true,
                                          .url = url,
                                          .status = 503,
                                          .retry_after_ms = -1};
        audit_observe(audit, &observation);
        audit_observe(audit, &observation);
        free(url);
    }
    json_t *report = audit_to_json(audit, NULL);
    assert_int_equal(json_array_size(json_object_get(report, "findings")), MAX_FINDINGS);
    assert_int_equal(json_number_at(report, "unlisted"), 2 * MAX_WATCHED_REQUESTS - MAX_FINDINGS);
    json_decref(report);
    audit_free(audit);
}

/* A search to the end of the text for each of these names would take many minutes. */
TEST(names_of_keys_without_values_are_read_in_one_pass)
{
    struct buffer text = {0};
    struct fingerprint fingerprint = {0};
    for (int i = 0; i < 200000; i++)
        buffer_add_text(&text, "/dedup");
    fingerprint_add(&fingerprint, SLICE(""), buffer_slice(&text));
    assert_int_equal(fingerprint.key, 0);
    buffer_clear(&text);
}

RUN_TESTS(T(timing_is_judged_only_with_enough_evidence),
          T(a_wait_that_the_server_dictates_is_no_mistake),
          T(parallel_copies_and_long_pauses_are_no_retries),
          T(fewer_than_one_in_a_hundred_jittered_runs_is_accused), T(findings_are_bounded),
          T(names_of_keys_without_values_are_read_in_one_pass))
