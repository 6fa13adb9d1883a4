/* `retryd audit`: reports the mistakes that the rig has found in an app's own retries. */
#include "junit.h"
#include "remote.h"

#include <inttypes.h>
#include <stdio.h>

static void write_finding(const json_t *finding, struct buffer *out)
{
    buffer_printf(out, "%s: %s %s", json_text_at(finding, "rule"), json_text_at(finding, "method"),
                  json_text_at(finding, "url"));
    if (json_text_at(finding, "listener"))
        buffer_printf(out, " (listener %s)", json_text_at(finding, "listener"));
    if (json_text_at(finding, "shard"))
        buffer_printf(out, " (shard %s)", json_text_at(finding, "shard"));
    buffer_printf(out, "\n  seen: from %s, %s", json_text_at(finding, "time"),
                  json_text_at(finding, "evidence"));
    if (json_number_at(finding, "count") > 1)
        buffer_printf(out, "; %" PRId64 " times", json_number_at(finding, "count"));
    buffer_printf(out, "\n  fix:  %s\n", json_text_at(finding, "fix"));
}

/* Writes the findings of one rule, or all if `rule` is NULL. Returns how many. */
static size_t write_findings(const json_t *report, const char *rule, struct buffer *out)
{
    size_t i = 0;
    size_t count = 0;
    const json_t *finding = NULL;
    json_array_foreach (json_object_get(report, "findings"), i, finding) {
        if (rule && !slice_is(slice_of(rule), json_text_at(finding, "rule")))
            continue;
        write_finding(finding, out);
        count++;
    }
    return count;
}

/* Adds one test case for each rule. */
static void judge_rules(const json_t *report, bool is_strict, struct junit *junit)
{
    size_t i = 0;
    const json_t *rule = NULL;
    json_array_foreach (json_object_get(report, "rules"), i, rule) {
        const char *name = json_string_value(rule);
        struct buffer text = {0};
        size_t count = write_findings(report, name, &text);
        char *message = xformat("findings: %zu", count);
        bool fails =
            count && (is_strict || !same_text(name, audit_rule_names[RULE_DUPLICATE_WRITE]));
        junit_add(junit, (struct junit_case){name, fails ? message : NULL, buffer_slice(&text)});
        free(message);
        buffer_clear(&text);
    }
}

static void add_strict_case(struct junit *junit, const char *name, const char *complaint)
{
    junit_add(junit, (struct junit_case){name, complaint});
    if (complaint)
        failure("%s: %s", name, complaint);
}

/* An audit that could not have found anything is no pass. */
static void judge_coverage(const json_t *report, const json_t *faults, struct junit *junit)
{
    size_t i = 0;
    const json_t *fault = NULL;
    add_strict_case(junit, "requests",
                    json_number_at(report, "requests") ? NULL : "no request was seen");
    json_array_foreach (faults, i, fault) {
        char *name = xformat("fault %s", json_text_or_empty(fault, "name"));
        add_strict_case(junit, name, json_number_at(fault, "hits") ? NULL : "it never struck");
        free(name);
    }
}

static void print_report(const json_t *report)
{
    struct buffer text = {0};
    int64_t count =
        (int64_t)write_findings(report, NULL, &text) + json_number_at(report, "unlisted");
    printf("%s%sfindings: %" PRId64 "; requests seen: %" PRId64 "; retries among them: %" PRId64
           "\n",
           buffer_text(&text), count ? "\n" : "", count, json_number_at(report, "requests"),
           json_number_at(report, "retries"));
    if (json_number_at(report, "retries") == 0)
        puts(
            "The app has not retried anything, so there was nothing to judge. Make it fail with a\n"
            "fault that has side=client; for HTTPS, its host must be in tls.intercept.");
    buffer_clear(&text);
}

static int audit(const struct invocation *invocation)
{
    struct remote remote;
    struct junit junit = {"audit"};
    bool is_strict = flag_given(invocation, FLAG_STRICT);
    json_t *report = remote_open(&remote, invocation, "audit");
    json_t *faults = report && is_strict ? remote_call(&remote, "GET", "faults", NULL) : NULL;
    int status = remote.status;
    if (!status) {
        print_as_asked(invocation, report, print_report);
        judge_rules(report, is_strict, &junit);
        if (is_strict)
            judge_coverage(report, faults, &junit);
        status = junit_write(&junit, flag_value(invocation, FLAG_JUNIT, NULL));
        status = junit.failures ? EXIT_FAILURE : status;
    }
    json_decref(faults);
    json_decref(report);
    remote_fini(&remote);
    return status;
}

const struct command command_audit = {
    .name = "audit",
    .operands = "",
    .flags = WITH_REMOTE | WITH(FLAG_JUNIT) | WITH(FLAG_STRICT) | WITH(FLAG_SHARD),
    .run = audit,
    .summary = "Report mistakes in the app's own retries",
    .details = "Each finding comes with its evidence and a fix. Exits with 1 if there is any, "
               "so\nthat CI can gate on it; for duplicate_write, only with --strict.",
};
