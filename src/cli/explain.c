/* `retryd explain`: puts a request through the real parser, routes and verdict, and sends nothing.
 */
#include "loading.h"
#include "strategy.h"

#include "retryd/classify/effects.h"
#include "retryd/classify/hints.h"
#include "retryd/classify/safe_posts.h"
#include "retryd/classify/traits.h"
#include "retryd/http1/request.h"
#include "retryd/observe/advice.h"
#include "retryd/policy/backoff.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

struct subject {
    struct request request;
    const struct route *route;
    const struct policy *policy;
    struct traits traits;
};

static struct flaw parse_subject(const struct invocation *invocation, struct request *request)
{
    struct buffer head = {0};
    bool is_grpc = slice_is_nocase(slice_of(invocation->operands[0]), "grpc");
    for (const char *c = is_grpc ? "POST" : invocation->operands[0]; *c; c++)
        buffer_printf(&head, "%c", toupper((unsigned char)*c));
    buffer_printf(&head, " %s HTTP/1.0\r\n%s", invocation->operands[1],
                  is_grpc ? "Content-Type: application/grpc\r\n" : "");
    for (char **header = invocation->values[FLAG_HEADER]; header && *header; header++)
        buffer_printf(&head, "%s\r\n", *header);
    if (flag_given(invocation, FLAG_DATA))
        buffer_printf(&head, "Content-Length: %zu\r\n",
                      strlen(flag_value(invocation, FLAG_DATA, "")));
    buffer_add_text(&head, "\r\n");
    struct flaw flaw = request_parse(request, buffer_slice(&head), NULL);
    buffer_clear(&head);
    request->head.is_http2 = true; /* or it could not be a gRPC call */
    return flaw.status ? flaw : request_interpret(request, NULL);
}

static const char *why_repeatable(const struct subject *subject)
{
    const struct retry_policy *retry = &subject->policy->retry;
    if (subject->request.is_connect)
        return "a tunnel's dial is retried, but nothing that passes through it";
    if (subject->traits.single_use)
        return "its signature is good for one use";
    if (subject->traits.appends && !subject->traits.keyed)
        return "it appends, and so counts as a POST";
    if (!subject->traits.appends && method_set_has(&retry->methods, subject->request.head.method))
        return "its method is in retry.methods";
    if (subject->traits.post && !retry->safe_posts.ignores_protocols)
        return "its protocol makes a repeat harmless";
    if (subject->traits.needs_key)
        return "retryd adds an Idempotency-Key";
    if (subject->traits.keyed)
        return "it has an idempotency key";
    if (subject->traits.is_safe_post)
        return "its body only reads, and retry.safe_posts covers it";
    if (request_method_is(&subject->request, "POST") &&
        (retry->safe_posts.graphql || retry->safe_posts.jsonrpc[0]))
        return framing_has_content(subject->request.framing)
                   ? "retry.safe_posts does not find that its body only reads"
                   : "only if retry.safe_posts finds that its body reads; give one with --data";
    if (subject->traits.grpc)
        return subject->traits.repeatable
                   ? "retry.grpc_codes has unavailable"
                   : "retry.grpc_codes lacks unavailable, and it has no idempotency key";
    return retry->idempotency_key == KEY_IGNORE
               ? "its method is not in retry.methods, and keys are ignored"
               : "its method is not in retry.methods, and it has no Idempotency-Key";
}

static json_t *judge_case(const struct subject *subject, const char *name, struct result result)
{
    struct retry_state retry_state = {0};
    result.retry_after_ms = NO_RETRY_AFTER;
    struct situation situation = {
        .policy = subject->policy,
        .traits = subject->traits,
        .result = &result,
        .replayable = true,
        .budget_has_room = true,
        .time_left_ms = subject->traits.total_ms,
    };
    struct verdict verdict = decide(&situation, &retry_state);
    json_t *judged =
        json_pack("{ss sb ss? ss?}", "after", name, "retried", verdict.action != ACTION_GIVE_UP,
                  "reason", reason_name(verdict.reason), "why", verdict.why);
    if (verdict.reason)
        json_object_set_new(
            judged, "advice",
            json_string(advice_info(verdict_advice(&verdict, &situation))->sentence));
    if (verdict.action == ACTION_REDIAL)
        json_object_set_new(judged, "redials_for_ms", json_integer(verdict.delay_ms));
    return judged;
}

static json_t *judge_cases(const struct subject *subject)
{
    const struct retry_policy *retry = &subject->policy->retry;
    json_t *cases = json_pack(
        "[o]", judge_case(subject, "no connection", (struct result){.failure = FAILURE_REFUSED}));
    if (subject->request.is_connect)
        return cases;
    json_array_append_new(cases,
                          judge_case(subject, "reset or timeout",
                                     (struct result){.failure = FAILURE_RESET, .sent = true}));
    for (int code = GRPC_OK + 1; subject->traits.grpc && code < GRPC_CODE_COUNT; code++)
        if (code == GRPC_UNAVAILABLE || grpc_code_set_has(retry->grpc_codes, code))
            json_array_append_new(
                cases, judge_case(subject, grpc_code_names[code],
                                  (struct result){.status = 200, .grpc_code = code, .sent = true}));
    for (int status = FIRST_ERROR_STATUS; status <= LAST_STATUS; status++) {
        bool is_listed = status_set_has(&retry->statuses, status) ||
                         status_set_has(&retry->any_method_statuses, status);
        if (!is_listed && !(status == 500 && retry->statuses.is_auto))
            continue;
        char name[32];
        snprintf(name, sizeof name, "status %d%s", status, is_listed ? "" : ", quick");
        json_array_append_new(
            cases, judge_case(subject, name, (struct result){.status = status, .sent = true}));
    }
    if (subject->traits.grpc)
        return cases;
    if (status_set_has(&retry->statuses, 429) || status_set_has(&retry->any_method_statuses, 429))
        json_array_append_new(
            cases, judge_case(subject, "403, rate limit",
                              (struct result){.status = 403, .is_throttled = true, .sent = true}));
    json_array_append_new(
        cases, judge_case(subject, "should-retry true",
                          (struct result){.status = 500, .invites_retry = true, .sent = true}));
    return cases;
}

/* Lists the other features that bear on the request, each as a sentence. */
static json_t *list_features(const struct subject *subject, const struct config *config)
{
    const struct retry_policy *retry = &subject->policy->retry;
    int64_t declared_ms = hints_of_request(&subject->request.head).deadline_ms;
    int64_t hint_ms = MIN(longest_asked_wait_ms(retry, &subject->traits),
                          MIN(retry_window_ms(subject->policy, false), subject->traits.total_ms));
    json_t *features = json_pack(
        "{so}", "hints",
        json_sprintf(
            "Retry-After and rate-limit headers are obeyed up to %s; should-retry: false stops",
            duration_format(hint_ms).text));
    struct situation silent = {subject->policy, subject->traits, .replayable = true};
    int64_t silence_ms = silence_before_copy_ms(&silent, &(struct retry_state){0});
    if (silence_ms != FOREVER_MS && silence_ms != SETTING_AUTO)
        json_object_set_new(
            features, "download",
            json_sprintf("a copy races it after %s of silence", duration_format(silence_ms).text));
    if (subject->traits.is_retry_by_sdk)
        json_object_set_new(features, "sdk",
                            json_string("it is an SDK's own retry, and gets one attempt"));
    if (declared_ms != FOREVER_MS)
        json_object_set_new(features, "deadline",
                            json_sprintf("no wait outlasts the %s that it declares",
                                         duration_format(declared_ms).text));
    if (retry->pace)
        json_object_set_new(features, "pace",
                            json_string("after a 429 it queues with the same credentials' "
                                        "requests, and spends no retries"));
    if (retry->stale_ms != FOREVER_MS && request_method_is(&subject->request, "GET") &&
        !framing_has_content(subject->request.framing) &&
        !slice_glob(SLICE("*no-store*"), head_value_named(&subject->request.head, "cache-control")))
        json_object_set_new(
            features, "stale",
            json_sprintf("when retrying stops, it gets its last good answer of up to %s ago",
                         duration_format(retry->stale_ms).text));
    if (config->trace.endpoint.text)
        json_object_set_new(
            features, "trace",
            json_sprintf("it and each attempt are a span for %s", config->trace.endpoint.text));
    return features;
}

/* Lists the delays, and returns the longest time until a response starts or retryd gives up. */
static int64_t list_delays(const struct subject *subject, json_t *delays)
{
    const struct policy *policy = subject->policy;
    int64_t connect_ms = subject->traits.connect_ms;
    int64_t response_ms = subject->request.is_connect
                              ? 0
                              : response_timeout_ms(&policy->timeouts, subject->traits.repeatable);
    int64_t total_ms = subject->traits.total_ms;
    int64_t last_ms = MIN(connect_ms + response_ms, total_ms);
    int64_t earlier_ms = subject->traits.repeatable ? last_ms : connect_ms;
    int64_t final_ms = subject->route && subject->route->fallback.text ? 2 * last_ms : last_ms;
    int64_t worst_ms = final_ms;
    struct delay_range range = {0};
    for (int64_t retry = 0, step = 0; retry < subject->traits.max_retries; retry++) {
        step = backoff_next_step(&policy->retry, step, true);
        range = backoff_range(&policy->retry, step, range.high_ms);
        json_array_append_new(delays, json_pack("{sI sI}", "min_ms", llround(range.low_ms),
                                                "max_ms", llround(range.high_ms)));
        worst_ms += earlier_ms + llround(range.high_ms);
    }
    if (policy->retry.strategy == STRATEGY_AUTO && subject->traits.max_retries)
        worst_ms += redial_window_ms(&policy->retry, false); /* of waiting for a connection */
    if (subject->traits.has_open_count && backoff_goes_on(&policy->retry, false))
        worst_ms = total_ms;
    /* At worst: the first attempt, the retry window, the last attempt, and one at the fallback. */
    worst_ms = MIN(worst_ms, earlier_ms + retry_window_ms(policy, false) + final_ms);
    bool may_queue = policy->breaker.enabled && policy->breaker.when_open == WHEN_OPEN_WAIT;
    return may_queue ? total_ms : MIN(worst_ms, total_ms);
}

static json_t *describe(const struct subject *subject, const struct config *config)
{
    const struct route *route = subject->route;
    json_t *delays = json_array();
    int64_t worst_ms = list_delays(subject, delays);
    const struct policy *policy = subject->policy;
    bool is_open_ended =
        !subject->request.is_connect && subject->traits.cutoff_ms == FOREVER_MS &&
        response_timeout_ms(&policy->timeouts, subject->traits.repeatable) == FOREVER_MS;
    int64_t window_ms = retry_window_ms(policy, false);
    json_t *report = must(json_pack(
        "{ss? ss sb ss so so sI so}", "route", route ? route->named.name : NULL, "upstream",
        host_port_format(&subject->request.url.host_port).text, "repeatable",
        subject->traits.repeatable && !subject->traits.single_use, "why", why_repeatable(subject),
        "cases", judge_cases(subject), "delays", delays, "worst_case_ms", (json_int_t)worst_ms,
        "fallback", json_from_text(route ? route->fallback.text : NULL)));
    json_object_set_new(report, "strategy", strategy_to_json(&policy->retry));
    json_object_set_new(report, "retry_window_ms",
                        window_ms == FOREVER_MS ? json_null() : json_integer(window_ms));
    json_object_set_new(report, "features", list_features(subject, config));
    json_object_set_new(report, "open_ended", json_boolean(is_open_ended));
    return report;
}

static struct short_text duration_at(const json_t *object, const char *key)
{
    return duration_format(json_number_at(object, key));
}

static void print_cases(const json_t *cases)
{
    size_t i = 0;
    const json_t *item = NULL;
    const char *advice = NULL;
    json_array_foreach (cases, i, item) {
        printf("%-12s%-17s ", i ? "" : "after", json_text_at(item, "after"));
        advice = advice ? advice : json_text_at(item, "advice");
        if (json_text_at(item, "reason"))
            printf("not retried (%s): %s\n", json_text_at(item, "reason"),
                   json_text_at(item, "why"));
        else if (json_object_get(item, "redials_for_ms"))
            printf("retried four times a second, for up to %s\n",
                   duration_at(item, "redials_for_ms").text);
        else
            puts("retried");
    }
    if (advice)
        printf("advice      %s\n", advice);
}

static void print_report(const json_t *report)
{
    size_t i = 0;
    const json_t *item = NULL;
    printf("route       %s\nupstream    %s\nrepeatable  %s: %s\n",
           json_text_at(report, "route") ? json_text_at(report, "route")
                                         : "none; the general settings apply",
           json_text_at(report, "upstream"),
           json_is_true(json_object_get(report, "repeatable")) ? "yes" : "no",
           json_text_at(report, "why"));
    print_cases(json_object_get(report, "cases"));
    printf("strategy    ");
    print_strategy(json_object_get(report, "strategy"));
    json_array_foreach (json_object_get(report, "delays"), i, item) {
        printf("%-12sretry %-12zu%s", i ? "" : "delays", i + 1, duration_at(item, "min_ms").text);
        if (!json_equal(json_object_get(item, "min_ms"), json_object_get(item, "max_ms")))
            printf(" to %s", duration_at(item, "max_ms").text);
        putchar('\n');
    }
    if (json_number_at(json_object_get(report, "strategy"), "goes_on_for_ms"))
        printf("%-12slater retries repeat the last delay\n", "");
    if (json_array_size(json_object_get(report, "delays")) &&
        json_number_at(report, "retry_window_ms"))
        printf("%-12sno retry begins more than %s after the first failure\n", "",
               duration_at(report, "retry_window_ms").text);
    const char *feature = NULL;
    json_object_foreach (json_object_get(report, "features"), feature, item)
        printf("%-12s%s\n", feature, json_string_value(item));
    if (json_text_at(report, "fallback"))
        printf("fallback    %s\n", json_text_at(report, "fallback"));
    printf(
        json_is_true(json_object_get(report, "open_ended"))
            ? "worst case  no wait begins after %s, but an attempt lasts as long as the app waits\n"
            : "worst case  %s until the response starts or retryd gives up\n",
        duration_at(report, "worst_case_ms").text);
}

static void read_body(struct subject *subject, struct slice body)
{
    struct traits *traits = &subject->traits;
    struct form_scan scan = {0};
    if (body_may_hold_nonce(&subject->request))
        form_scan_add(&scan, body);
    struct post_facts facts = post_read(post_syntax_of(&subject->request, traits),
                                        &subject->policy->retry.safe_posts, body);
    traits->single_use |= scan.has_nonce;
    traits->is_safe_post |= facts.is_safe;
    traits->repeatable |= facts.is_safe;
    buffer_clear(&facts.operations);
}

static int explain(const struct invocation *invocation)
{
    struct subject subject;
    struct request *request = &subject.request;
    struct flaw flaw = parse_subject(invocation, request);
    struct config *config = flaw.status ? NULL : load_config(invocation);
    if (!config) {
        request_fini(request);
        return flaw.status ? usage_error(invocation, "%s", flaw.why) : EXIT_USAGE;
    }
    subject.route = config_route(config, &request->url.host_port,
                                 request->is_connect ? NULL : &request->url.path);
    /* A POST with no type, to a route that has retry.grpc_codes, is taken for a gRPC call. */
    request->is_grpc |= request_method_is(request, "POST") &&
                        !head_find(&request->head, HEADER_CONTENT_TYPE) && subject.route &&
                        subject.route->policy.retry.grpc_codes;
    subject.policy = config_policy(config, subject.route, request->is_grpc);
    subject.traits =
        request_traits(request, subject.policy, subject.route && subject.route->fallback.text);
    read_body(&subject, slice_of(flag_value(invocation, FLAG_DATA, "")));
    json_t *report = describe(&subject, config);
    print_as_asked(invocation, report, print_report);
    if (!flag_given(invocation, FLAG_JSON) && request->url.tls &&
        !pattern_list_matches(&config->tls.intercept, &request->url.host_port, NULL))
        puts("note        this host is not in tls.intercept: unless a base URL or `run "
             "--intercept`\n"
             "            leads to it, only the connection is retried");
    json_decref(report);
    request_fini(request);
    config_release(config);
    return EXIT_SUCCESS;
}

const struct command command_explain = {
    .name = "explain",
    .operands = "METHOD URL",
    .min_operands = 2,
    .max_operands = 2,
    .flags = WITH_CONFIG | WITH(FLAG_HEADER) | WITH(FLAG_DATA) | WITH(FLAG_JSON),
    .run = explain,
    .summary = "Say what would happen to a request",
    .details =
        "Shows its route, what is retried and why, the delays and the worst-case time.\n"
        "That time leaves out uploading and Retry-After; timeouts.total bounds the latter.\n"
        "For a gRPC call, METHOD is grpc, and URL ends with /SERVICE/METHOD. Nothing is sent.",
};
