#include "explore.h"

#include <inttypes.h>
#include <unistd.h>

enum { MOST_MISSES = 3 };

/* ---- The plan ---- */

static const char *const positions[] = {"first", "second", "last"};

void cells_plan(struct exploration *exploration)
{
    for (size_t i = 0; i < exploration->rows.count; i++) {
        const struct row *row = &exploration->rows.items[i];
        if (!row->is_planned)
            continue;
        const int64_t numbers[] = {1, 2, row->fewest_calls};
        for (int64_t place = 0; place < MIN(row->fewest_calls, (int64_t)COUNT_OF(positions));
             place++) {
            for (size_t fault = 0; fault < exploration->fault_count; fault++) {
                size_t at = exploration->cell_count++;
                exploration->cells = array_extend(exploration->cells, at, sizeof(struct cell));
                exploration->cells[at] =
                    (struct cell){row,
                                  positions[place],
                                  numbers[place],
                                  exploration->faults[fault],
                                  LEFT_OUT,
                                  .log = xformat("%s/%zu.log", exploration->logs, at + 1)};
            }
        }
    }
    /* --max-runs goes to the first calls of all rows before any second one. */
    int64_t left = exploration->max_runs;
    for (size_t place = 0; place < COUNT_OF(positions); place++)
        for (size_t i = 0; i < exploration->cell_count; i++)
            if (exploration->cells[i].position == positions[place] && left-- > 0)
                exploration->cells[i].stage = WAITING;
}

json_t *cell_fault(const struct exploration *exploration, const struct cell *cell)
{
    const json_t *example = cell->row->example;
    const char *upstream = json_text_or_empty(example, "upstream");
    json_t *fault = json_pack("{ss ss* ss ss ss}", "side", "client", "match",
                              strstr(cell->row->call, upstream) ? upstream : NULL, "call",
                              cell->row->call, "action", cell->action, "ahead", "on");
    if (cell->number > 1)
        json_object_set_new(fault, "after", json_integer(cell->number - 1));
    if (!exploration->is_lasting)
        json_object_set_new(fault, "first", json_integer(1));
    else if (same_text(cell->action, "status 429"))
        json_object_set_new(fault, "retry_after", json_string("1s"));
    return fault;
}

/* ---- Verdicts ---- */

static bool is_trouble(struct trouble trouble)
{
    return trouble.fails || trouble.hangs || trouble.duplicates || trouble.rules;
}

bool cell_has_finding(const struct cell *cell)
{
    return cell->stage == JUDGED && is_trouble(cell->trouble);
}

bool cell_is_untested(const struct cell *cell)
{
    return cell->stage == JUDGED && !cell->has_struck && cell->number == 1 &&
           !cell->row->is_occasional;
}

struct short_text cell_verdict(const struct cell *cell)
{
    const struct trouble *trouble = &cell->trouble;
    const char *words[] = {trouble->hangs   ? "HANGS"
                           : trouble->fails ? "FAILS"
                                            : NULL,
                           trouble->rules ? "HAMMERS" : NULL, trouble->duplicates ? "TWICE" : NULL};
    struct short_text verdict = {""};
    char *end = verdict.text;
    for (size_t i = 0; i < COUNT_OF(words) && cell_has_finding(cell); i++)
        end = words[i] ? stpcpy(stpcpy(end, *verdict.text ? ", " : ""), words[i]) : end;
    if (end == verdict.text)
        stpcpy(end, cell->stage != JUDGED ? "left out"
                    : !cell->has_struck   ? "not reached"
                    : cell->is_flaky      ? "flaky"
                                          : "ok");
    return verdict;
}

static bool is_accepted_by(const struct cell *cell, const json_t *run)
{
    struct short_text verdict = cell_verdict(cell);
    struct slice rest = slice_of(verdict.text);
    struct slice known = slice_of(json_text_or_empty(run, "verdict"));
    for (struct slice word; slice_next_item(&rest, ",", &word);)
        if (slice_search(known, word) == known.len)
            return false;
    return same_text(json_text_at(run, "fault"), cell->action) &&
           same_text(json_text_at(run, "position"), cell->position) &&
           rows_are_alike(json_text_or_empty(run, "call"), cell->row->call);
}

static struct trouble trouble_of(const struct exploration *exploration, const struct cell *cell,
                                 const struct trial *trial)
{
    const struct rows *rows = &exploration->rows;
    bool is_lasting = exploration->is_lasting;
    if (!trial->has_struck)
        return (struct trouble){0};
    const struct row *doubled = NULL;
    int64_t duplicates = rows_count_duplicates(rows, cell->row, trial->audit, &doubled);
    return (struct trouble){
        trial->status && (!is_lasting || trial->has_timed_out), trial->has_timed_out, duplicates,
        doubled,
        is_lasting ? rows_broken_rules(rows, cell->row, cell->number - 1, trial->audit) : 0};
}

/* Only the trouble that comes in both runs counts. */
static void conclude(const struct exploration *exploration, struct cell *cell, struct trouble again)
{
    struct trouble first = cell->trouble;
    const json_t *run = NULL;
    size_t at = 0;
    cell->trouble = (struct trouble){first.fails && again.fails, first.hangs && again.hangs,
                                     MIN(first.duplicates, again.duplicates), again.doubled,
                                     first.rules && again.rules ? first.rules | again.rules : 0};
    cell->is_flaky = is_trouble(first) && !is_trouble(cell->trouble);
    cell->stage = JUDGED;
    json_array_foreach (exploration->accepted, at, run)
        cell->is_accepted |= cell_has_finding(cell) && is_accepted_by(cell, run);
}

/* ---- The runs ---- */

static char *log_of_check(const struct cell *cell)
{
    return xformat("%s.clean", cell->log);
}

/* A run that is only held up shows which writes come by the clock, and not by a retry. */
static json_t *stretching_fault(const struct exploration *exploration, const struct cell *cell)
{
    enum { MARGIN_MS = 200 };
    json_t *fault = cell_fault(exploration, cell);
    json_object_set_new(fault, "action",
                        json_sprintf("delay %" PRId64 "ms", cell->extra_ms * 3 / 2 + MARGIN_MS));
    json_object_set_new(fault, "first", json_integer(1));
    json_object_del(fault, "retry_after");
    return fault;
}

static void order_run(const struct exploration *exploration, struct runner *runner)
{
    const struct cell *cell = runner->cell;
    char *log = cell->stage == CHECKING ? log_of_check(cell) : xstrdup(cell->log);
    json_t *fault = cell->stage == CHECKING     ? NULL
                    : cell->stage == STRETCHING ? stretching_fault(exploration, cell)
                                                : cell_fault(exploration, cell);
    runner_order(exploration, runner, fault, log);
    free(log);
}

/* Returns false if the command fails whatever retryd does, so that no fault is to blame. */
static bool take_check(struct exploration *exploration, const struct cell *cell,
                       const struct trial *trial)
{
    char *log = log_of_check(cell);
    if (trial->status) {
        failure("the command now fails with no fault too, so no fault is blamed; if a run leaves "
                "something behind, --before can reset it; its output is in %s",
                log);
    } else {
        rows_note_clean_run(&exploration->rows, trial->audit, false);
        unlink(log);
    }
    free(log);
    return !trial->status;
}

/* Trouble is checked by a clean run, and must then come again. Returns false if all is over. */
static bool take_trial(struct exploration *exploration, struct cell *cell,
                       const struct trial *trial)
{
    if (trial->is_void)
        return false;
    exploration->has_sealed_tunnels |= trial->has_sealed_tunnels;
    if (cell->stage == CHECKING) {
        cell->stage = cell->trouble.doubled ? STRETCHING : STRIKING_AGAIN;
        return take_check(exploration, cell, trial);
    }
    if (cell->stage == STRETCHING) {
        if (!trial->status)
            rows_note_clean_run(&exploration->rows, trial->audit, false);
        cell->stage = STRIKING_AGAIN;
        return true;
    }
    struct trouble trouble = trouble_of(exploration, cell, trial);
    cell->has_passed = trial->status == 0;
    cell->has_struck |= trial->has_struck;
    if (cell->stage == STRIKING && (is_trouble(trouble) || (trial->status && !trial->has_struck))) {
        cell->trouble = trouble;
        cell->extra_ms = MAX(0, trial->took_ms - exploration->usual_ms);
        cell->stage = CHECKING;
    } else if (cell->has_struck || cell->row->is_occasional || ++cell->misses == MOST_MISSES) {
        conclude(exploration, cell, trouble);
    }
    return true;
}

static struct short_text estimate(int64_t ms)
{
    int64_t unit_ms = ms > 90 * SECOND_MS ? MINUTE_MS : SECOND_MS;
    return duration_format(MAX(1, (ms + unit_ms / 2) / unit_ms) * unit_ms);
}

static void show_progress(const struct cell *cell, int64_t done, int64_t count, int64_t took_ms)
{
    char *name = report_name(cell);
    fprintf(stderr, "[%" PRId64 "/%" PRId64 "] %s, %s: %s", done, count, name, cell->action,
            cell_verdict(cell).text);
    if (done < count)
        fprintf(stderr, "; about %s left", estimate(took_ms * (count - done) / done).text);
    fputc('\n', stderr);
    free(name);
}

static void give_work(struct exploration *exploration, struct runner *runner, size_t *next)
{
    while (*next < exploration->cell_count && exploration->cells[*next].stage != WAITING)
        ++*next;
    if (*next == exploration->cell_count)
        return;
    runner->cell = &exploration->cells[*next];
    runner->cell->stage = STRIKING;
    order_run(exploration, runner);
}

bool cells_try_all(struct exploration *exploration)
{
    int64_t count = MIN((int64_t)exploration->cell_count, exploration->max_runs);
    int64_t began_ms = clock_now_ms();
    int64_t done = 0;
    size_t next = 0;
    bool goes_on = true;
    fprintf(stderr, "retryd: %" PRId64 " run%s of about %s in all\n", count, plural(count),
            estimate(count * exploration->usual_ms / MIN(count, exploration->jobs)).text);
    for (int64_t i = 0; i < exploration->jobs; i++)
        give_work(exploration, &exploration->runners[i], &next);
    struct trial trial;
    for (struct runner *runner; (runner = runners_await(exploration, &trial));) {
        goes_on = goes_on && take_trial(exploration, runner->cell, &trial);
        json_decref(trial.audit);
        if (goes_on && runner->cell->stage != JUDGED) {
            order_run(exploration, runner);
        } else if (goes_on) {
            show_progress(runner->cell, ++done, count, clock_now_ms() - began_ms);
            give_work(exploration, runner, &next);
        }
    }
    return goes_on;
}
