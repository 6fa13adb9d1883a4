#include "retryd/classify/hints.h"

#include <math.h>

enum meaning {
    WAIT,
    QUOTA,
    REMAINDER,
    RESET,
    SHOULD_RETRY,
    RETRY_COUNT, /* from here on, they are said by requests */
    ATTEMPT,
    GOOGLE_ATTEMPT,
    DEADLINE
};

/* Of the headers with one meaning, the first that is there and well-formed wins. */
static const struct hint {
    const char *name;
    enum meaning meaning;
    int64_t unit_ms;
} hints[] = {
    {"retry-after-ms", WAIT, 1},                 /* OpenAI, Azure */
    {"x-ms-retry-after-ms", WAIT, 1},            /* Azure */
    {"retry-after", WAIT, SECOND_MS},            /* RFC 9110 10.2.3; OpenAI's SDKs take fractions */
    {"ratelimit", QUOTA},                        /* draft-ietf-httpapi-ratelimit-headers */
    {"ratelimit-remaining", REMAINDER},          /* its first versions; GitLab */
    {"x-ratelimit-remaining", REMAINDER},        /* GitHub */
    {"ratelimit-reset", RESET, SECOND_MS},       /* seconds in the draft, an epoch time at GitLab */
    {"x-ratelimit-reset", RESET, SECOND_MS},     /* an epoch time at GitHub */
    {"x-should-retry", SHOULD_RETRY},            /* OpenAI, Anthropic */
    {"stripe-should-retry", SHOULD_RETRY},       /* Stripe */
    {"x-stainless-retry-count", RETRY_COUNT},    /* SDKs that Stainless generates */
    {"grpc-previous-rpc-attempts", RETRY_COUNT}, /* gRFC A6 */
    {"amz-sdk-request", ATTEMPT},                /* AWS SDKs: "attempt=2; max=3" */
    {"x-goog-api-client", GOOGLE_ATTEMPT},       /* Google's: "gl-go/1 gccl-attempt-count/2" */
    {"x-stainless-timeout", DEADLINE, SECOND_MS},      /* Stainless */
    {"x-stainless-read-timeout", DEADLINE, SECOND_MS}, /* Stainless, in Python */
    {"x-envoy-expected-rq-timeout-ms", DEADLINE, 1},   /* Envoy */
};

// NOLINTBEGIN(bugprone-macro-parentheses): `each` is declared here
#define FOR_EACH_HINT(each, wanted)                                                                \
    for (const struct hint *each = hints; (each) < hints + COUNT_OF(hints); (each)++)              \
        if ((each)->meaning == (wanted))
// NOLINTEND(bugprone-macro-parentheses)

/* Parses digits, with or without a fraction, to ms, rounded up. Anything else gives a negative. */
static int64_t read_ms(struct slice text, int64_t unit_ms)
{
    struct slice whole;
    int64_t units = 0;
    int64_t fraction = 0;
    bool has_fraction = slice_cut(&text, '.', &whole);
    text = slice_first(text, 9);
    if (!slice_to_number(whole, &units) || (has_fraction && !slice_to_number(text, &fraction)))
        return NO_RETRY_AFTER;
    return MIN(units, FOREVER_MS / SECOND_MS - 1) * unit_ms +
           (int64_t)ceil((double)(fraction * unit_ms) / pow(10, (double)text.len));
}

/* Returns the VALUE of NAME=VALUE in a list of parameters, or an empty slice. */
static struct slice parameter(struct slice list, const char *name)
{
    for (struct slice value, key; slice_next_item(&list, ";,", &value);)
        if (slice_cut(&value, '=', &key) && slice_is_nocase(slice_trim(key), name))
            return slice_trim(value);
    return SLICE("");
}

static bool is_zero(struct slice text)
{
    return read_ms(text, 1) == 0;
}

struct quota {
    bool is_spent;
    int64_t reset_ms;
};

/* Reads a RateLimit header. It has one item for each policy, as in `"burst";r=0;t=2`; or in the
 * draft's seventh version, one item in all. */
static void read_quota_list(struct slice list, struct quota *quota)
{
    if (is_zero(parameter(list, "remaining")))
        *quota = (struct quota){true, read_ms(parameter(list, "reset"), SECOND_MS)};
    for (struct slice item; slice_next_item(&list, ",", &item);)
        if (is_zero(parameter(item, "r")))
            *quota = (struct quota){true,
                                    MAX(quota->reset_ms, read_ms(parameter(item, "t"), SECOND_MS))};
}

/* The upstream's own Date makes the wait right even if its clock and ours differ. */
static int64_t wait_until_ms(const struct head *response, int64_t unix_ms, int64_t unix_now_ms)
{
    int64_t its_now_ms = head_date_ms(response, HEADER_DATE);
    return MAX(0, unix_ms - (its_now_ms < 0 ? unix_now_ms : its_now_ms));
}

static struct quota read_quota(const struct head *response, int64_t unix_now_ms)
{
    static const int64_t year_2001_ms = INT64_C(1000000000) * SECOND_MS;
    struct quota quota = {.reset_ms = NO_RETRY_AFTER};
    FOR_EACH_HINT (hint, QUOTA)
        FOR_EACH_FIELD (field, response)
            if (slice_is_nocase(field->name, hint->name))
                read_quota_list(field->value, &quota);
    FOR_EACH_HINT (hint, REMAINDER)
        quota.is_spent |= is_zero(head_value_named(response, hint->name));
    FOR_EACH_HINT (hint, RESET) {
        int64_t ms = read_ms(head_value_named(response, hint->name), hint->unit_ms);
        ms /= ms / 1000 >= year_2001_ms ? 1000 : 1; /* an epoch time in ms */
        if (quota.is_spent && quota.reset_ms < 0)
            quota.reset_ms = ms >= year_2001_ms ? wait_until_ms(response, ms, unix_now_ms) : ms;
    }
    return quota;
}

static int64_t read_wait_ms(const struct head *response, int64_t unix_now_ms)
{
    FOR_EACH_HINT (hint, WAIT) {
        int64_t ms = read_ms(head_value_named(response, hint->name), hint->unit_ms);
        if (ms >= 0)
            return ms;
    }
    int64_t date_ms = head_date_ms(response, HEADER_RETRY_AFTER);
    return date_ms < 0 ? NO_RETRY_AFTER : wait_until_ms(response, date_ms, unix_now_ms);
}

int64_t hints_wait_ms(const struct head *response, int64_t unix_now_ms)
{
    int64_t ms = read_wait_ms(response, unix_now_ms);
    return ms >= 0 ? ms : read_quota(response, unix_now_ms).reset_ms;
}

void hints_read_result(const struct head *response, int64_t unix_now_ms, struct result *result)
{
    result->retry_after_ms = hints_wait_ms(response, unix_now_ms);
    result->is_throttled = response->status == 403 && (result->retry_after_ms >= 0 ||
                                                       read_quota(response, unix_now_ms).is_spent);
    FOR_EACH_HINT (hint, SHOULD_RETRY) {
        result->forbids_retry |= slice_is_nocase(head_value_named(response, hint->name), "false");
        result->invites_retry |= slice_is_nocase(head_value_named(response, hint->name), "true");
    }
}

static struct slice google_attempt(struct slice words)
{
    for (struct slice word; slice_next_item(&words, " ", &word);)
        if (slice_consume(&word, "gccl-attempt-count/"))
            return word;
    return SLICE("");
}

static void read_request_hint(const struct hint *hint, struct slice value,
                              struct request_hints *found)
{
    if (hint->meaning == RETRY_COUNT)
        found->is_retry |= read_ms(value, 1) > 0;
    else if (hint->meaning == ATTEMPT)
        found->is_retry |= read_ms(parameter(value, "attempt"), 1) > 1;
    else if (hint->meaning == GOOGLE_ATTEMPT)
        found->is_retry |= read_ms(google_attempt(value), 1) > 1;
    else if (hint->meaning == DEADLINE && read_ms(value, hint->unit_ms) > 0)
        found->deadline_ms = MIN(found->deadline_ms, read_ms(value, hint->unit_ms));
}

struct request_hints hints_of_request(const struct head *request)
{
    struct request_hints found = {.deadline_ms = FOREVER_MS};
    FOR_EACH_FIELD (field, request) {
        /* Unrolled, this becomes a switch on the length. */
#pragma GCC unroll 32
        for (size_t i = 0; i < COUNT_OF(hints); i++)
            if (hints[i].meaning >= RETRY_COUNT && slice_is_nocase(field->name, hints[i].name))
                read_request_hint(&hints[i], field->value, &found);
    }
    return found;
}

bool is_tracing_header(struct slice name)
{
    static const char *const names[] = {"traceparent",
                                        "tracestate",
                                        "b3",
                                        "sentry-trace",
                                        "uber-trace-id",
                                        "x-amzn-trace-id",
                                        "x-cloud-trace-context",
                                        "x-datadog-trace-id",
                                        "x-datadog-parent-id",
                                        "request-id",
                                        "x-request-id",
                                        "x-correlation-id",
                                        "x-ms-client-request-id",
                                        "amz-sdk-invocation-id"};
    bool is_listed = slice_consume(&(struct slice){name.ptr, name.len}, "x-b3-");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        is_listed |= slice_is_nocase(name, names[i]);
    for (size_t i = 0; i < COUNT_OF(hints); i++)
        is_listed |= (hints[i].meaning >= RETRY_COUNT && hints[i].meaning <= GOOGLE_ATTEMPT) &&
                     slice_is_nocase(name, hints[i].name);
    return is_listed;
}
