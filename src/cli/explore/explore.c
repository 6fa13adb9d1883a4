#include "explore.h"

#include "retryd/http/credential.h"
#include "run/child_env.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { USUAL_MAX_RUNS = 300, SHOWN_OUTPUT_BYTES = 2000 };

/* Strips the pattern of credentials, as are the audit's URLs that it is matched against. */
static const char *add_pattern(struct slice text, struct pattern_list *list)
{
    struct buffer pattern = {0};
    struct slice host = slice_first(text, slice_find(text, "/"));
    struct slice path = slice_skip(text, host.len);
    bool is_open = path.len && path.ptr[path.len - 1] == '*';
    buffer_add(&pattern, host);
    path_write_without_credentials(&pattern, slice_first(path, path.len - is_open));
    buffer_add_text(&pattern, is_open ? "*" : "");
    const char *flaw = pattern_list_add(list, buffer_slice(&pattern));
    buffer_clear(&pattern);
    return flaw;
}

static const char *add_patterns(char **texts, struct pattern_list *list)
{
    const char *flaw = NULL;
    for (; texts && *texts && !flaw; texts++)
        for (struct slice rest = slice_of(*texts), item;
             !flaw && slice_next_item(&rest, ", ", &item);)
            flaw = add_pattern(item, list);
    return flaw;
}

static bool is_action(const char *text)
{
    struct config_notes notes = {0};
    char *setting = xformat("fault f.action=%s", text);
    struct config *config = config_load(
        &(struct config_sources){.assignments = (char *const[]){setting, NULL}}, &notes);
    if (!config)
        failure("--fault: %s", notes.items[0].message);
    config_notes_clear(&notes);
    config_release(config);
    free(setting);
    return config != NULL;
}

static bool read_count(const struct invocation *invocation, enum flag flag, int64_t most,
                       int64_t *count)
{
    const char *text = flag_value(invocation, flag, NULL);
    return !text || (slice_to_number(slice_of(text), count) && *count > 0 && *count <= most);
}

static int read_accepted(struct exploration *exploration)
{
    const char *path = flag_value(exploration->invocation, FLAG_ACCEPT, NULL);
    json_error_t error;
    json_t *report = path ? json_load_file(path, 0, &error) : NULL;
    exploration->accepted = json_incref(json_object_get(report, "runs"));
    if (path && !json_is_array(exploration->accepted))
        failure("--accept %s: it is not a report of `retryd explore --json`: %s", path,
                report ? "it has no runs" : error.text);
    json_decref(report);
    return path && !json_is_array(exploration->accepted) ? EXIT_USAGE : 0;
}

static int read_options(struct exploration *exploration)
{
    static char *const usual[] = {"status 503", "reset", "lose-response", NULL};
    const struct invocation *invocation = exploration->invocation;
    const char *timeout = flag_value(invocation, FLAG_TIMEOUT, NULL);
    exploration->faults =
        flag_given(invocation, FLAG_FAULT) ? invocation->values[FLAG_FAULT] : usual;
    exploration->is_lasting = flag_given(invocation, FLAG_LASTING);
    const char *flaw = add_patterns(invocation->values[FLAG_MATCH], &exploration->wanted);
    flaw = flaw ? flaw : add_patterns(invocation->values[FLAG_SKIP], &exploration->skipped);
    flaw = flaw ? flaw : add_patterns(invocation->values[FLAG_EXCEPT], &exploration->skipped);
    if (flaw)
        return usage_error(invocation, "--match, --skip and --except: %s", flaw);
    if (timeout && (!duration_parse(slice_of(timeout), &exploration->limit_ms) ||
                    !exploration->limit_ms || exploration->limit_ms > 24 * HOUR_MS))
        return usage_error(invocation, "--timeout takes a duration up to 24h, such as 90s");
    if (!read_count(invocation, FLAG_MAX_RUNS, INT64_MAX, &exploration->max_runs))
        return usage_error(invocation, "--max-runs takes a number above 0");
    if (!read_count(invocation, FLAG_JOBS, MAX_JOBS, &exploration->jobs))
        return usage_error(invocation, "--jobs takes a number from 1 to %d", MAX_JOBS);
    if (flag_given(invocation, FLAG_ADMIN) &&
        (flag_given(invocation, FLAG_CAPTURE) || flag_given(invocation, FLAG_INTERCEPT) ||
         flag_given(invocation, FLAG_EXCEPT) || exploration->jobs > 1))
        return usage_error(invocation,
                           "--capture, --intercept, --except and --jobs are for private proxies; a "
                           "daemon has tls.intercept");
    for (; exploration->faults[exploration->fault_count]; exploration->fault_count++)
        if (!is_action(exploration->faults[exploration->fault_count]))
            return EXIT_USAGE;
    /* Find out now, and not after an hour of runs, if the JUnit file cannot be written. */
    const char *junit = flag_value(invocation, FLAG_JUNIT, NULL);
    return junit && write_file(junit, SLICE("")) ? EXIT_USAGE : read_accepted(exploration);
}

/* ---- Learning ---- */

static bool is_listed(const struct pattern_list *list, const json_t *example)
{
    struct url url;
    url_parse(slice_of(json_text_or_empty(example, "url")), &url);
    host_port_parse(slice_of(json_text_or_empty(example, "upstream")), NO_PORT, &url.host_port);
    return pattern_list_matches(list, &url.host_port, &url.path);
}

/* A row that --match does not name stays, since its writes may be doubled. Returns whether any row
 * is to be struck. */
static bool choose_rows(struct exploration *exploration)
{
    struct rows *rows = &exploration->rows;
    bool has_any = false;
    for (size_t i = rows->count; i-- > 0;) {
        struct row *row = &rows->items[i];
        row->is_planned =
            !exploration->wanted.count || is_listed(&exploration->wanted, row->example);
        if (is_listed(&exploration->skipped, row->example))
            rows_remove(rows, i);
        else
            has_any |= row->is_planned;
    }
    return has_any;
}

/* What the clean runs at the start have shown. */
struct lesson {
    json_t *audits;
    int64_t longest_ms;
};

static char *log_of_runner(const struct exploration *exploration, const struct runner *runner)
{
    return xformat("%s/clean-%td.log", exploration->logs, runner - exploration->runners + 1);
}

static void explain_failure(const struct trial *trial, const char *log, const char *when)
{
    struct buffer output = {0};
    report_read_end(log, SHOWN_OUTPUT_BYTES, &output);
    fputs(buffer_text(&output), stderr);
    buffer_clear(&output);
    failure("the command %s with no fault%s; its output is in %s",
            trial->has_timed_out ? "runs into --timeout" : "fails", when, log);
}

/* Makes `count` clean runs at once. Returns whether all have passed. */
static bool run_clean(struct exploration *exploration, int64_t count, const char *when,
                      struct lesson *lesson)
{
    bool have_passed = true;
    struct trial trial;
    for (struct runner *runner = exploration->runners; runner < exploration->runners + count;
         runner++) {
        char *log = log_of_runner(exploration, runner);
        runner_order(exploration, runner, NULL, log);
        free(log);
    }
    for (struct runner *runner; (runner = runners_await(exploration, &trial));) {
        char *log = log_of_runner(exploration, runner);
        if (trial.status && !trial.is_void && have_passed)
            explain_failure(&trial, log, when);
        else if (!trial.is_void || !flag_given(exploration->invocation, FLAG_BEFORE))
            unlink(log);
        have_passed &= !trial.status && !trial.is_void;
        lesson->longest_ms = MAX(lesson->longest_ms, trial.took_ms);
        exploration->has_sealed_tunnels |= trial.has_sealed_tunnels;
        rows_merge(&exploration->rows, trial.audit);
        json_array_append_new(lesson->audits, trial.audit);
        free(log);
    }
    return have_passed;
}

/* The second round shows what changes from run to run, and that the runs do not harm each other. */
static bool learn(struct exploration *exploration, struct lesson *lesson)
{
    struct rows *rows = &exploration->rows;
    fputs("retryd: the command will run many times, and its writes really happen\n"
          "retryd: learning its requests\n",
          stderr);
    if (!run_clean(exploration, 1, ", so there is nothing to explore", lesson))
        return false;
    if (rows->count == 0) {
        failure("the command sent no request that retryd could see; HTTPS needs --intercept, and a "
                "program that ignores http_proxy --capture");
        return false;
    }
    if (!run_clean(exploration, exploration->jobs,
                   exploration->jobs > 1
                       ? " when it runs again, beside itself; try --before, or no --jobs"
                       : " when it runs again; --before can reset what a run leaves behind",
                   lesson))
        return false;
    bool has_any = choose_rows(exploration);
    for (size_t i = 0; i < json_array_size(lesson->audits); i++)
        rows_note_clean_run(rows, json_array_get(lesson->audits, i), true);
    if (!has_any)
        failure("none of the command's requests is left by --match and --skip");
    else if (exploration->has_sealed_tunnels)
        fputs("retryd: some HTTPS is not explored; that needs --intercept, and a server that "
              "tls.trust covers\n",
              stderr);
    return has_any;
}

/* ---- The command ---- */

static int learn_and_try(struct exploration *exploration)
{
    int64_t given_ms = exploration->limit_ms;
    struct lesson lesson = {json_array()};
    exploration->limit_ms = given_ms ? given_ms : HOUR_MS;
    bool has_learnt = learn(exploration, &lesson);
    json_decref(lesson.audits);
    if (!has_learnt)
        return EXIT_USAGE;
    exploration->limit_ms = given_ms ? given_ms : MINUTE_MS + 3 * lesson.longest_ms;
    exploration->usual_ms = lesson.longest_ms;
    cells_plan(exploration);
    bool is_whole = cells_try_all(exploration);
    int status = report_all(exploration);
    return is_whole ? status : EXIT_USAGE;
}

static void exploration_fini(struct exploration *exploration)
{
    for (size_t i = 0; i < exploration->cell_count; i++) {
        if (!cell_has_finding(&exploration->cells[i]) && exploration->cells[i].stage >= JUDGED)
            unlink(exploration->cells[i].log);
        free(exploration->cells[i].log);
    }
    while (exploration->rows.count)
        rows_remove(&exploration->rows, exploration->rows.count - 1);
    if (exploration->logs)
        rmdir(exploration->logs); /* unless it holds the output of a run that has failed */
    pattern_list_clear(&exploration->wanted);
    pattern_list_clear(&exploration->skipped);
    json_decref(exploration->accepted);
    free(exploration->rows.items);
    free(exploration->cells);
    free(exploration->logs);
    free(exploration->proxy);
}

static int explore(const struct invocation *invocation)
{
    struct exploration exploration = {invocation, .max_runs = USUAL_MAX_RUNS, .jobs = 1};
    signal(SIGPIPE, SIG_IGN); /* or `| head` would leave a daemon with its retries off */
    int status = read_options(&exploration);
    if (!status) {
        exploration.logs = xformat("%s/retryd-explore-XXXXXX", env_or("TMPDIR", "/tmp"));
        status = mkdtemp(exploration.logs)
                     ? runners_start(&exploration)
                     : failure("cannot make %s: %s", exploration.logs, strerror(errno));
        status = status ? EXIT_USAGE : learn_and_try(&exploration);
        runners_stop(&exploration);
    }
    exploration_fini(&exploration);
    int stop_signal = exploration.launcher.stop_signal;
    fflush(stdout);
    /* The status tells of findings, also after `| head`. A full disk is an error. */
    struct stat output;
    if (fstat(fileno(stdout), &output) == 0 && S_ISFIFO(output.st_mode))
        clearerr(stdout);
    launcher_repeat_interrupt(&exploration.launcher, EXIT_SIGNALLED + stop_signal);
    return stop_signal ? EXIT_SIGNALLED + stop_signal : status;
}

const struct command command_explore = {
    .name = "explore",
    .operands = "-- COMMAND [ARGUMENT]...",
    .min_operands = 1,
    .max_operands = INT32_MAX,
    .flags = WITH_SESSION | WITH(FLAG_ADMIN) | WITH(FLAG_MATCH) | WITH(FLAG_SKIP) |
             WITH(FLAG_FAULT) | WITH(FLAG_TIMEOUT) | WITH(FLAG_MAX_RUNS) | WITH(FLAG_LASTING) |
             WITH(FLAG_ACCEPT) | WITH(FLAG_BEFORE) | WITH(FLAG_JOBS) | WITH(FLAG_JUNIT) |
             WITH(FLAG_JSON),
    .run = explore,
    .summary = "Fail each request of a test command in turn",
    .details =
        "Runs it twice to learn its calls. Then each fault strikes the first, the second and\n"
        "the last call of each kind, with retryd's own retries off. Its writes really happen.\n"
        "Exits with 1 for a finding, and with 2 if it could not try everything.\n"
        "--admin drives a running daemon, and clears its history and audit.",
};
