/* What `retryd explore` prints: the grid of runs, the findings, and how to reproduce each. */
#include "explore.h"

#include "retryd/rig/redact.h"
#include "rig/junit.h"

#include <inttypes.h>

enum { CELL_WIDTH = 14, KEPT_OUTPUT_BYTES = 16 * 1024 };

/* ---- Reproducing a run ---- */

static void add_word(struct buffer *out, const char *word)
{
    buffer_add_text(out, out->len ? " " : "");
    write_shell_word(out, word);
}

/* CI keeps the report, so a URL on the command line loses its secrets too. */
static void add_argument(struct buffer *out, const char *argument)
{
    struct buffer text = {0};
    struct slice rest = slice_of(argument);
    while (rest.len) {
        struct slice plain = slice_first(rest, slice_search(rest, SLICE("://")));
        struct slice url = slice_skip(rest, plain.len);
        url.len = slice_find(url, " \t\n\"'`$<>|;)");
        struct blob *redacted = redact_url((struct redaction){0}, url);
        buffer_add(&text, plain);
        buffer_add(&text, blob_slice(redacted));
        blob_release(redacted);
        rest = slice_skip(rest, plain.len + url.len);
    }
    add_word(out, buffer_text(&text));
    buffer_clear(&text);
}

/* So does a header, a form, or the password that follows -u. */
static void add_operand(struct buffer *out, const char *operand, const char *previous)
{
    struct slice text = slice_of(operand);
    struct blob *redacted = redact_body((struct redaction){0}, SLICE("text/plain"), text);
    char *shown =
        is_one_of(previous, "-u --user") && strchr(operand, ':')
            ? xformat("%.*s:" REDACTED, SLICE_ARG(slice_first(text, slice_find(text, ":"))))
            : slice_dup(blob_slice(redacted));
    add_argument(out, shown);
    free(shown);
    blob_release(redacted);
}

static void add_flags(const struct invocation *invocation, uint64_t flags, struct buffer *out)
{
    for (int flag = 0; flag < FLAG_COUNT; flag++) {
        for (char **value = flags & WITH(flag) ? invocation->values[flag] : NULL; value && *value;
             value++) {
            buffer_printf(out, " --%s", flag_table[flag].name);
            if (flag_table[flag].argument)
                add_argument(out, *value);
        }
    }
}

static void add_keys(json_t *fault, bool as_settings, struct buffer *out)
{
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach (fault, key, value) {
        char *pair =
            json_is_string(value)
                ? xformat("%s%s=%s", as_settings ? "fault f." : "", key, json_string_value(value))
                : xformat("%s%s=%" JSON_INTEGER_FORMAT, as_settings ? "fault f." : "", key,
                          json_integer_value(value));
        buffer_add_text(out, as_settings ? " --set" : "");
        add_word(out, pair);
        free(pair);
    }
}

static char *reproduction_of(const struct exploration *exploration, const struct cell *cell)
{
    json_t *fault = cell_fault(exploration, cell);
    const struct invocation *invocation = exploration->invocation;
    struct buffer out = {0};
    add_word(&out, invocation->program);
    if (!exploration->proxy) {
        buffer_add_text(&out, " run");
        add_flags(invocation, WITH_SESSION, &out);
        buffer_add_text(&out, " --set rig.enabled=on --set retry.max_retries=0");
        add_keys(fault, true, &out);
        buffer_add_text(&out, " --");
    } else {
        buffer_add_text(&out, " fault add f");
        add_flags(invocation, WITH_CONFIG | WITH(FLAG_ADMIN), &out);
        add_keys(fault, false, &out);
        buffer_printf(&out, " && http_proxy=%s https_proxy=%s", exploration->proxy,
                      exploration->proxy);
    }
    for (int i = 0; i < invocation->operand_count; i++)
        add_operand(&out, invocation->operands[i], i ? invocation->operands[i - 1] : "");
    if (exploration->proxy) {
        buffer_add_text(&out, "; s=$?;");
        add_word(&out, invocation->program);
        buffer_add_text(&out, " fault remove f");
        add_flags(invocation, WITH_CONFIG | WITH(FLAG_ADMIN), &out);
        buffer_add_text(&out, "; (exit $s)");
    }
    json_decref(fault);
    return buffer_take_text(&out);
}

/* ---- Words ---- */

char *report_name(const struct cell *cell)
{
    struct buffer name = {0};
    struct slice rest = slice_of(cell->row->call);
    struct slice start = slice_first(rest, slice_find(rest, "/"));
    const char *url = json_text_or_empty(cell->row->example, "url");
    bool has_usual_port = slice_glob(
        slice_of(strncmp(url, "https:", strlen("https:")) == 0 ? "*:443" : "*:80"), start);
    buffer_add(&name, has_usual_port
                          ? slice_first(start, (size_t)(slice_find_last(start, ':') - start.ptr))
                          : start);
    buffer_add(&name, slice_skip(rest, start.len));
    if (cell->number > 1)
        buffer_printf(&name, " (call %" PRId64 ")", cell->number);
    return buffer_take_text(&name);
}

static char *describe_finding(const struct cell *cell)
{
    const struct trouble *trouble = &cell->trouble;
    struct buffer words = {0};
    if (trouble->fails)
        buffer_add_text(&words,
                        trouble->hangs ? "the command does not end in time" : "the command fails");
    for (int rule = 0; rule < RULE_COUNT; rule++)
        if (trouble->rules >> rule & 1)
            buffer_printf(&words, "%sthe audit finds %s", words.len ? ", and " : "",
                          audit_rule_names[rule]);
    if (trouble->duplicates)
        buffer_printf(&words, "%sa write reached the server twice", words.len ? ", and " : "");
    if (trouble->duplicates && trouble->doubled)
        buffer_printf(&words, ": %s", trouble->doubled->call);
    buffer_add_text(&words, cell->is_accepted ? " (accepted)" : "");
    return buffer_take_text(&words);
}

/* Whether the cell has passed by the client library's doing, and perhaps not by the app's. */
static bool proves_little(const struct exploration *exploration, const struct cell *cell)
{
    return !exploration->is_lasting && cell->has_struck && !cell_has_finding(cell) &&
           is_one_of(cell->action, "reset lose-response") &&
           json_is_true(json_object_get(cell->row->example, "client_resends"));
}

static const char resending[] = "Chromium and OkHttp send a request again by themselves after one "
                                "reset, so this proves little of the app; try --lasting";

void report_read_end(const char *log, size_t most, struct buffer *out)
{
    FILE *file = fopen(log, "re");
    if (!file)
        return;
    fseek(file, -(long)most, SEEK_END);
    out->len += fread(buffer_reserve(out, most), 1, most, file);
    fclose(file);
}

/* ---- The three forms ---- */

static void print_grid(const struct exploration *exploration)
{
    size_t faults = exploration->fault_count;
    bool has_footnote = false;
    int width = 0;
    for (size_t i = 0; i < exploration->cell_count; i += faults) {
        char *name = report_name(&exploration->cells[i]);
        width = MAX(width, (int)strlen(name));
        free(name);
    }
    printf("%*s", width, "");
    for (size_t i = 0; i < faults; i++)
        printf("  %-*s", i + 1 < faults ? CELL_WIDTH : 0, exploration->faults[i]);
    for (size_t row = 0; row < exploration->cell_count; row += faults) {
        char *name = report_name(&exploration->cells[row]);
        printf("\n%-*s", width, name);
        free(name);
        for (size_t i = 0; i < faults; i++) {
            const struct cell *cell = &exploration->cells[row + i];
            char *text = xformat("%s%s", cell_verdict(cell).text,
                                 proves_little(exploration, cell) ? "*" : "");
            has_footnote |= proves_little(exploration, cell);
            printf("  %-*s", i + 1 < faults ? MAX(CELL_WIDTH, (int)strlen(cell->action)) : 0, text);
            free(text);
        }
    }
    putchar('\n');
    if (has_footnote)
        printf("\n* %s.\n", resending);
}

static json_t *cell_to_json(const struct exploration *exploration, const struct cell *cell,
                            const char *reproduction)
{
    const json_t *example = cell->row->example;
    json_t *rules = json_array();
    for (int rule = 0; rule < RULE_COUNT; rule++)
        if (cell->trouble.rules >> rule & 1)
            json_array_append_new(rules, json_string(audit_rule_names[rule]));
    return json_pack(
        "{sO sO sO sO* ss ss sI ss ss sb sI so sb sb sb sb ss* so so*}", "method",
        json_object_get(example, "method"), "url", json_object_get(example, "url"), "endpoint",
        json_object_get(example, "endpoint"), "operation", json_object_get(example, "operation"),
        "call", cell->row->call, "position", cell->position, "number", (json_int_t)cell->number,
        "fault", cell->action, "verdict", cell_verdict(cell).text, "passed",
        exploration->is_lasting ? cell->has_passed : !cell->trouble.fails, "duplicate_writes",
        (json_int_t)cell->trouble.duplicates, "rules", rules, "struck", cell->has_struck, "flaky",
        cell->is_flaky, "timed_out", cell->trouble.hangs, "accepted", cell->is_accepted, "note",
        proves_little(exploration, cell) ? resending : NULL, "reproduce",
        json_from_text(reproduction), "output",
        cell_has_finding(cell) ? json_from_text(cell->log) : NULL);
}

/* CI keeps the file, so the command's output loses its secrets. */
static void add_to_junit(const struct exploration *exploration, const struct cell *cell,
                         struct junit_case test, struct junit *junit)
{
    struct buffer output = {0};
    if (cell->stage == JUDGED && flag_given(exploration->invocation, FLAG_JUNIT))
        report_read_end(cell->log, KEPT_OUTPUT_BYTES, &output);
    if (proves_little(exploration, cell))
        buffer_printf(&output, "retryd: %s\n", resending);
    struct blob *redacted =
        redact_body((struct redaction){0}, SLICE("text/plain"), buffer_slice(&output));
    test.output = blob_slice(redacted);
    test.is_skipped = cell->stage != JUDGED || !cell->has_struck || cell->is_accepted;
    if (test.is_skipped && !test.message)
        test.message = cell->stage == JUDGED ? "the run did not make this call" : "it was left out";
    junit_add(junit, test);
    blob_release(redacted);
    buffer_clear(&output);
}

static void report_cell(const struct exploration *exploration, const struct cell *cell,
                        json_t *runs, struct junit *junit)
{
    char *call = report_name(cell);
    char *name = xformat("%s, %s", call, cell->action);
    char *finding = cell_has_finding(cell) ? describe_finding(cell) : NULL;
    char *reproduction = reproduction_of(exploration, cell);
    char *details = xformat("  output:    %s\n  reproduce: %s\n", cell->log, reproduction);
    add_to_junit(exploration, cell,
                 (struct junit_case){name, finding, slice_of(finding ? details : "")}, junit);
    if (cell->stage == JUDGED)
        json_array_append_new(runs, cell_to_json(exploration, cell, reproduction));
    if (finding && !flag_given(exploration->invocation, FLAG_JSON))
        printf("\n%s: %s\n%s", name, finding, details);
    free(details);
    free(reproduction);
    free(finding);
    free(name);
    free(call);
}

int report_all(const struct exploration *exploration)
{
    bool is_json = flag_given(exploration->invocation, FLAG_JSON);
    struct junit junit = {"explore"};
    json_t *runs = json_array();
    int64_t struck = 0;
    int64_t accepted = 0;
    const struct cell *untested = NULL;
    if (!is_json)
        print_grid(exploration);
    for (size_t i = 0; i < exploration->cell_count; i++) {
        report_cell(exploration, &exploration->cells[i], runs, &junit);
        struck += exploration->cells[i].stage == JUDGED && exploration->cells[i].has_struck;
        accepted += exploration->cells[i].is_accepted;
        untested = cell_is_untested(&exploration->cells[i]) ? &exploration->cells[i] : untested;
    }
    int64_t count = (int64_t)json_array_size(runs);
    json_int_t left_out = (int64_t)exploration->cell_count - count;
    if (is_json)
        print_json(json_pack("{sO sI}", "runs", runs, "left_out", left_out));
    else
        printf("\n%" PRId64 " run%s, %d with a finding%s\n", count, plural(count), junit.failures,
               accepted ? " that is not accepted" : "");
    json_decref(runs);
    int status = junit_write(&junit, flag_value(exploration->invocation, FLAG_JUNIT, NULL));
    if (count == exploration->max_runs && left_out)
        status = failure("--max-runs has left out %" JSON_INTEGER_FORMAT
                         " more, so the command is not fully tested",
                         left_out);
    if (exploration->has_sealed_tunnels)
        status = failure("some HTTPS has passed unseen, so the command is not fully tested; %s, or "
                         "give --except for its host",
                         flag_given(exploration->invocation, FLAG_INTERCEPT)
                             ? "add its server's CA to tls.trust"
                             : "give --intercept");
    if (count && !struck)
        status = failure("no fault has struck, since each run sends other requests");
    else if (untested)
        status = failure("no run has made the call %s again, so it is not tested; --before can "
                         "reset a cache, and --skip leaves it out",
                         untested->row->call);
    else if (struck < count)
        fprintf(stderr, "retryd: %" PRId64 " of the runs did not make their call\n",
                count - struck);
    return junit.failures ? EXIT_FAILURE : status ? EXIT_USAGE : 0;
}
