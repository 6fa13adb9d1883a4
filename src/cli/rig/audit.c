#include "remote.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void write_finding(const json_t *finding, struct buffer *out)
{
    buffer_printf(out, "%s: %s %s", json_text_at(finding, "rule"), json_text_at(finding, "method"),
                  json_text_at(finding, "url"));
    if (json_text_at(finding, "listener"))
        buffer_printf(out, " (listener %s)", json_text_at(finding, "listener"));
    buffer_printf(out, "\n  seen: from %s, %s", json_text_at(finding, "time"),
                  json_text_at(finding, "evidence"));
    if (json_number_at(finding, "count") > 1)
        buffer_printf(out, "; %" PRId64 " times", json_number_at(finding, "count"));
    buffer_printf(out, "\n  fix:  %s\n", json_text_at(finding, "fix"));
}

/* Those of one rule, or with NULL all. Returns how many. */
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

static void add_as_xml(struct buffer *out, struct slice text)
{
    while (text.len) {
        size_t plain = slice_find(text, "<>&");
        buffer_add(out, slice_first(text, plain));
        if (plain < text.len)
            buffer_printf(out, "&#%d;", text.ptr[plain]);
        text = slice_skip(text, plain + 1);
    }
}

/* One test case for each rule. */
static int write_junit(const char *path, const json_t *report)
{
    struct buffer cases = {0};
    struct buffer xml = {0};
    size_t i = 0;
    int failures = 0;
    const json_t *rule = NULL;
    json_array_foreach (json_object_get(report, "rules"), i, rule) {
        struct buffer text = {0};
        size_t count = write_findings(report, json_string_value(rule), &text);
        buffer_printf(&cases, "  <testcase classname=\"retryd.audit\" name=\"%s\">",
                      json_string_value(rule));
        if (count) {
            buffer_printf(&cases, "<failure message=\"findings: %zu\">", count);
            add_as_xml(&cases, buffer_slice(&text));
            buffer_add_text(&cases, "</failure>");
        }
        buffer_add_text(&cases, "</testcase>\n");
        failures += count > 0;
        buffer_clear(&text);
    }
    buffer_printf(&xml,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<testsuite name=\"retryd audit\" tests=\"%zu\" failures=\"%d\" "
                  "errors=\"0\">\n%s</testsuite>\n",
                  i, failures, buffer_text(&cases));
    int status = write_file(path, buffer_slice(&xml));
    buffer_clear(&cases);
    buffer_clear(&xml);
    return status;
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
    json_t *report =
        remote_init(&remote, invocation) ? remote_call(&remote, "GET", "audit", NULL) : NULL;
    int status = remote.status;
    if (report) {
        const char *junit = flag_value(invocation, FLAG_JUNIT, NULL);
        if (flag_given(invocation, FLAG_JSON))
            print_json(json_incref(report));
        else
            print_report(report);
        status = junit ? write_junit(junit, report) : EXIT_SUCCESS;
        if (json_array_size(json_object_get(report, "findings")))
            status = EXIT_FAILURE;
    }
    json_decref(report);
    remote_fini(&remote);
    return status;
}

const struct command command_audit = {
    .name = "audit",
    .operands = "",
    .flags = WITH_REMOTE | WITH(FLAG_JUNIT),
    .run = audit,
    .summary = "Report mistakes in the app's own retries",
    .details = "Each finding comes with its evidence and a fix. Exits with 1 if there is any, "
               "so\nthat CI can gate on it.",
};
