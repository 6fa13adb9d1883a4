/* `retryd status`: shows a running daemon's totals, upstreams and breakers. */
#include "breaker.h"
#include "remote.h"

#include "retryd/observe/suggestions.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *colour_of(const char *state)
{
    if (strcmp(state, "closed") == 0)
        return "\x1b[32m";
    return strcmp(state, "open") == 0 ? "\x1b[31m" : "\x1b[33m";
}

static char *name_of(const json_t *row)
{
    const char *scope = json_text_at(row, "scope");
    return xformat("%s%s%s%s", json_text_or_empty(row, "upstream"), scope ? " (" : "",
                   scope ? scope : "", scope ? ")" : "");
}

static void print_upstreams(const json_t *rows)
{
    const char *no_colour = getenv("NO_COLOR");
    bool colours = isatty(STDOUT_FILENO) && !(no_colour && *no_colour);
    size_t i = 0;
    const json_t *row = NULL;
    int width = (int)strlen("UPSTREAM");
    json_array_foreach (rows, i, row) {
        char *name = name_of(row);
        width = MAX(width, (int)strlen(name));
        free(name);
    }
    printf("%-*s  %-19s %8s %8s %8s %8s %8s %8s\n", width, "UPSTREAM", "BREAKER", "REQUESTS",
           "RESCUED", "FAILED", "RETRIES", "WAITING", "GAVE UP");
    json_array_foreach (rows, i, row) {
        char *name = name_of(row);
        char *state = breaker_in_words(row);
        printf("%-*s  %s%-19s%s", width, name,
               colours ? colour_of(json_text_or_empty(row, "state")) : "", state,
               colours ? "\x1b[0m" : "");
        for (const char *const *key =
                 (const char *const[]){"requests", "recovered", "failed", "retries", "waiting",
                                       "gave_up_waiting", NULL};
             *key; key++)
            printf(" %8" PRId64, json_number_at(row, *key));
        putchar('\n');
        free(name);
        free(state);
    }
}

/* An older daemon sends no bounds, and then nothing is printed. */
static void print_bounds(json_t *bounds)
{
    const char *name = NULL;
    const json_t *usage = NULL;
    const char *before = "\nIn use: ";
    json_object_foreach (bounds, name, usage) {
        int64_t limit = json_number_at(usage, "limit");
        bool is_size = is_one_of(name, "memory spool stale");
        if (limit == 0)
            continue;
        printf("%s%s %" PRId64 "%% of ", before, name, json_number_at(usage, "used") * 100 / limit);
        if (is_size)
            fputs(size_format(limit).text, stdout);
        else
            printf("%" PRId64, limit);
        before = strcmp(name, "requests") == 0 ? ",\n        " : ", ";
    }
    fputs(json_object_size(bounds) ? "\n" : "", stdout);
}

static void print_advice(const json_t *status)
{
    struct buffer text = {0};
    advice_write(json_object_get(status, "causes"), json_object_get(status, "suggestions"), &text);
    if (text.len)
        printf("\nWhat has failed most:%s\n", buffer_text(&text));
    buffer_clear(&text);
}

static void print_status(const json_t *status)
{
    const json_t *totals = json_object_get(status, "totals");
    const json_t *upstreams = json_object_get(status, "upstreams");
    const char *proxy = json_string_value(json_array_get(json_object_get(status, "proxy"), 0));
    int64_t seconds = json_number_at(status, "uptime_ms") / 1000;
    printf("retryd %s on %s, up %" PRId64 ":%02d:%02d\n", json_text_or_empty(status, "version"),
           proxy ? proxy : "", seconds / 3600, (int)(seconds / 60 % 60), (int)(seconds % 60));
    printf("%" PRId64 " request%s: %" PRId64 " rescued, %" PRId64 " failed",
           json_number_at(totals, "requests"), plural(json_number_at(totals, "requests")),
           json_number_at(totals, "recovered"),
           json_number_at(totals, "failed") + json_number_at(totals, "rejected"));
    if (json_number_at(totals, "gave_up_waiting"))
        printf(", %" PRId64 " gave up waiting", json_number_at(totals, "gave_up_waiting"));
    printf("; %" PRId64 " under way\n\n", json_number_at(status, "active_requests"));
    if (json_object_get(status, "seed"))
        printf("The test rig is on, with the seed %" PRId64 "%s.\n\n",
               json_number_at(status, "seed"),
               json_is_true(json_object_get(status, "retries_are_off"))
                   ? "; retries are off until a reset"
                   : "");
    if (json_array_size(upstreams))
        print_upstreams(upstreams);
    else
        printf("No upstreams yet. Try: curl -x http://%s http://example.com/\n",
               proxy ? proxy : "");
    print_bounds(json_object_get(status, "bounds"));
    print_advice(status);
}

/* Takes the daemon's status, which may be NULL, and returns it with the upstreams; or NULL. */
static json_t *with_upstreams(struct remote *remote, json_t *status)
{
    json_t *upstreams = status ? remote_call(remote, "GET", "upstreams", NULL) : NULL;
    if (!upstreams) {
        json_decref(status);
        return NULL;
    }
    /* Drop the members that only serve to draw the dashboard. */
    json_object_del(status, "seconds");
    json_object_del(status, "reasons");
    json_object_del(status, "ca_certificate");
    json_object_set_new(status, "upstreams", upstreams);
    return status;
}

static void show(const struct invocation *invocation, json_t *status)
{
    bool watches = flag_given(invocation, FLAG_WATCH);
    struct buffer line = {0};
    if (!flag_given(invocation, FLAG_JSON)) {
        fputs(watches && isatty(STDOUT_FILENO) ? "\x1b[H\x1b[2J" : "", stdout);
        print_status(status);
        fputs(watches ? "\n" : "", stdout);
        json_decref(status);
    } else if (watches) {
        json_write_line(status, &line);
        fputs(buffer_text(&line), stdout);
    } else {
        print_json(status);
    }
    buffer_clear(&line);
}

static int status(const struct invocation *invocation)
{
    struct remote remote;
    json_t *answer = remote_open(&remote, invocation, "status");
    while ((answer = with_upstreams(&remote, answer))) {
        show(invocation, answer);
        if (!flag_given(invocation, FLAG_WATCH) || fflush(stdout) != 0)
            break;
        sleep(1);
        answer = remote_call(&remote, "GET", "status", NULL);
    }
    remote_fini(&remote);
    return remote.status;
}

const struct command command_status = {
    .name = "status",
    .operands = "",
    .flags = WITH_REMOTE | WITH(FLAG_WATCH),
    .run = status,
    .summary = "Show a running daemon's upstreams and breakers",
    .details = "Breakers that are not closed come first, then the upstreams used most recently.",
};
