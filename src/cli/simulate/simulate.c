/* `retryd simulate`: compares retry strategies in one simulated outage. */
#include "loading.h"
#include "outage.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_CLIENTS = 100000, MAX_CAPACITY = 10000000 };

/* Each variant is the user's configuration with just the strategy and the jitter replaced. */
static const struct {
    const char *name;
    enum strategy strategy;
    enum jitter jitter;
    bool stands_alone; /* each client has a retryd of its own */
} variants[] = {
    {"fixed", STRATEGY_FIXED, JITTER_NONE},
    {"linear", STRATEGY_LINEAR, JITTER_NONE},
    {"exponential", STRATEGY_EXPONENTIAL, JITTER_NONE},
    {"exponential, proportional jitter", STRATEGY_EXPONENTIAL, JITTER_PROPORTIONAL},
    {"exponential, equal jitter", STRATEGY_EXPONENTIAL, JITTER_EQUAL},
    {"exponential, full jitter", STRATEGY_EXPONENTIAL, JITTER_FULL},
    {"decorrelated jitter", STRATEGY_EXPONENTIAL, JITTER_DECORRELATED},
    {"auto", STRATEGY_AUTO, JITTER_PROPORTIONAL},
    {"the same, a retryd for each client", STRATEGY_AUTO, JITTER_PROPORTIONAL, true},
};

enum { RUN_COUNT = COUNT_OF(variants) + 1 };

static bool read_number(const struct invocation *invocation, enum flag flag, const char *otherwise,
                        int64_t min, int64_t max, int64_t *value)
{
    if (slice_to_number(slice_of(flag_value(invocation, flag, otherwise)), value) &&
        *value >= min && *value <= max)
        return true;
    usage_error(invocation, "--%s takes a whole number from %" PRId64 " to %" PRId64,
                flag_table[flag].name, min, max);
    return false;
}

static bool read_outage(const struct invocation *invocation, struct outage *outage)
{
    int64_t seed = 0;
    if (!duration_parse(slice_of(flag_value(invocation, FLAG_OUTAGE, "2s")), &outage->down_ms) ||
        outage->down_ms > 24 * HOUR_MS) {
        usage_error(invocation, "--outage takes a duration up to 24h, such as 500ms or 10s");
        return false;
    }
    bool good = read_number(invocation, FLAG_CLIENTS, "1000", 1, MAX_CLIENTS, &outage->clients) &&
                read_number(invocation, FLAG_CAPACITY, "400", 1, MAX_CAPACITY, &outage->capacity) &&
                read_number(invocation, FLAG_SEED, "1", 0, INT64_MAX - 1, &seed);
    outage->seed = (uint64_t)seed;
    return good;
}

static double success_percent(const struct outage *outage, const struct outage_run *run)
{
    return 100.0 * (double)run->successes / (double)outage->clients;
}

static void print_table(const struct outage *outage, const struct outage_run *runs)
{
    printf("%" PRId64 " clients meet a server that is down for %s, then serves %" PRId64
           " requests a second.\n\n%-34s %8s %8s %14s %9s\n",
           outage->clients, duration_format(outage->down_ms).text, outage->capacity, "strategy",
           "success", "calls", "peak retries/s", "finish");
    for (const struct outage_run *run = runs; run < runs + RUN_COUNT; run++)
        printf("%-34s %7.1f%% %8" PRId64 " %14" PRId64 " %8.1fs\n", run->name,
               success_percent(outage, run), run->calls, run->peak_per_second,
               (double)run->finish_ms / 1000);
}

static void print_as_json(const struct outage *outage, const struct outage_run *runs)
{
    json_t *list = json_array();
    for (const struct outage_run *run = runs; run < runs + RUN_COUNT; run++)
        json_array_append_new(list, json_pack("{ss sf sI sI sI}", "name", run->name,
                                              "success_percent", success_percent(outage, run),
                                              "calls", (json_int_t)run->calls, "peak_per_second",
                                              (json_int_t)run->peak_per_second, "finish_ms",
                                              (json_int_t)run->finish_ms));
    print_json(json_pack("{sI sI sI so}", "clients", (json_int_t)outage->clients, "outage_ms",
                         (json_int_t)outage->down_ms, "capacity", (json_int_t)outage->capacity,
                         "strategies", list));
}

static int write_chart(const char *path, const struct outage *outage, const struct outage_run *runs)
{
    struct buffer svg = {0};
    outage_draw(outage, runs, RUN_COUNT, &svg);
    int status = write_file(path, buffer_slice(&svg));
    buffer_clear(&svg);
    return status;
}

static int simulate(const struct invocation *invocation)
{
    struct outage outage;
    struct config *config = read_outage(invocation, &outage) ? load_config(invocation) : NULL;
    if (!config)
        return EXIT_USAGE;
    struct outage_run runs[RUN_COUNT] = {0};
    for (size_t i = 0; i < RUN_COUNT; i++) {
        struct policy policy = config->policy;
        bool is_variant = i < COUNT_OF(variants);
        if (is_variant) {
            policy.retry.strategy = variants[i].strategy;
            policy.retry.jitter = variants[i].jitter;
            /* A max_retries meant for another strategy would leave `auto` only its quick
             * retries. */
            if (variants[i].strategy == STRATEGY_AUTO)
                policy.retry.max_retries = SETTING_AUTO;
        }
        runs[i].name = is_variant ? variants[i].name : "your config";
        outage_simulate(&outage, &policy, !is_variant || !variants[i].stands_alone, &runs[i]);
    }
    if (flag_given(invocation, FLAG_JSON))
        print_as_json(&outage, runs);
    else
        print_table(&outage, runs);
    const char *chart = flag_value(invocation, FLAG_SVG, NULL);
    int status = chart ? write_chart(chart, &outage, runs) : EXIT_SUCCESS;
    for (size_t i = 0; i < RUN_COUNT; i++)
        free(runs[i].slots);
    config_release(config);
    return status;
}

const struct command command_simulate = {
    .name = "simulate",
    .operands = "",
    .flags = WITH_CONFIG | WITH(FLAG_CLIENTS) | WITH(FLAG_OUTAGE) | WITH(FLAG_CAPACITY) |
             WITH(FLAG_SEED) | WITH(FLAG_SVG) | WITH(FLAG_JSON),
    .run = simulate,
    .summary = "Compare backoff strategies in one simulated outage",
    .details =
        "Runs the real retry code in virtual time. Each client has one request to make, and\n"
        "breakers and budgets are left out. Every row uses your configuration, with the\n"
        "strategy and jitter that it names; the two for `auto` also use `max_retries = auto`.",
};
