/* `retryd explore`, in these parts:
 *   explore.c   its options, and the order of its work
 *   rows.c      the kinds of call that clean runs show, and what is usual for each
 *   cells.c     each fault against each call, and the runs that it takes to judge that
 *   runners.c   the processes that make the runs, one for each of --jobs
 *   trial.c     one run of the command against a daemon's rig, in such a process
 *   report.c    what is printed */
#pragma once

#include "remote.h"
#include "run/session.h"

#include <stdio.h>

enum { MAX_JOBS = 64 };

/* What became of one run. */
struct trial {
    bool is_void; /* there has been a message, or a signal: the exploration is over */
    int status;
    bool has_timed_out, has_struck;
    bool has_sealed_tunnels;
    int64_t took_ms;
    json_t *audit; /* the caller releases it */
};

/* One kind of call, and what the clean runs have shown of it. */
struct row {
    char *call;      /* a pattern for call_kind_matches() */
    json_t *example; /* as the audit lists it */
    int64_t fewest_calls, most_calls, most_writes, most_repeats;
    bool is_planned;    /* to be struck */
    bool is_unsteady;   /* its number of writes differs between clean runs */
    bool is_occasional; /* one of the clean runs at the start has not made it */
    bool shares_keys;   /* a clean run has sent it a key that went to another host too */
    bool is_seen;       /* in the run that is being merged */
};

struct rows {
    struct row *items;
    size_t count, runs;
    int64_t usual_findings[RULE_COUNT];
};

/* What is wrong with a run. Zeroed, nothing is. */
struct trouble {
    bool fails, hangs;
    int64_t duplicates;
    const struct row *doubled; /* unless that is only the struck one */
    unsigned rules; /* a bit for each rule of the audit that --lasting has made it break */
};

/* One fault against one call of a row. */
struct cell {
    const struct row *row;
    const char *position; /* "first", "second" or "last" */
    int64_t number;       /* of that call, from 1 */
    const char *action;
    enum { WAITING, STRIKING, CHECKING, STRETCHING, STRIKING_AGAIN, JUDGED, LEFT_OUT } stage;
    struct trouble trouble;
    bool has_passed, has_struck, is_flaky, is_accepted;
    int misses;       /* runs that have not made the call */
    int64_t extra_ms; /* how much longer than a clean run the first strike took */
    char *log;
};

struct runner {
    pid_t pid;
    FILE *orders, *results;
    bool is_busy;
    struct cell *cell; /* that it works on, or NULL */
};

struct exploration {
    const struct invocation *invocation;
    struct pattern_list wanted, skipped;
    char *const *faults;
    size_t fault_count;
    int64_t max_runs, jobs;
    int64_t limit_ms; /* for one run */
    bool is_lasting;
    json_t *accepted; /* the runs of --accept, or NULL */

    struct launcher launcher;
    struct runner runners[MAX_JOBS];
    char *proxy; /* of a running daemon, as a URL */
    char *logs;  /* the folder for the command's output */
    struct rows rows;
    struct cell *cells; /* row by row */
    size_t cell_count;
    int64_t usual_ms;        /* of a clean run */
    bool has_sealed_tunnels; /* a run has sent HTTPS that retryd could not see into */
};

/* rows.c */

/* Adds the kinds of call in a clean run's audit, and folds the parts in which it differs from the
 * earlier ones. */
void rows_merge(struct rows *rows, const json_t *audit);
/* Notes what is usual, from the audit of a clean run. Call it once no more will be merged. */
void rows_note_clean_run(struct rows *rows, const json_t *audit, bool is_learning);
void rows_remove(struct rows *rows, size_t index);
/* Returns how many more writes the server has had than in a clean run. Sets `other` if some are of
 * another row than the struck one. */
int64_t rows_count_duplicates(const struct rows *rows, const struct row *struck,
                              const json_t *audit, const struct row **other);
/* Returns a bit for each rule on retrying that a lasting fault has made the app break. It has
 * spared the first `spared` calls of its row. */
unsigned rows_broken_rules(const struct rows *rows, const struct row *struck, int64_t spared,
                           const json_t *audit);
/* Whether two rows of different explorations are the same, whatever their loopback ports. */
bool rows_are_alike(const char *call, const char *other);

/* cells.c */
void cells_plan(struct exploration *exploration);
/* Returns false if it could not finish. */
bool cells_try_all(struct exploration *exploration);
/* Returns the fault that strikes the cell, without a name. */
json_t *cell_fault(const struct exploration *exploration, const struct cell *cell);
bool cell_has_finding(const struct cell *cell);
/* Whether no fault has struck the call, though every clean run makes it. */
bool cell_is_untested(const struct cell *cell);
struct short_text cell_verdict(const struct cell *cell);

/* runners.c */

/* Returns 0, or an exit status after a message. Call runners_stop() either way. */
int runners_start(struct exploration *exploration);
void runners_stop(struct exploration *exploration);
/* Has the runner run the command once, with its output in `log`. Takes `fault`, which may be NULL.
 */
void runner_order(const struct exploration *exploration, struct runner *runner, json_t *fault,
                  const char *log);
/* Waits for a busy runner's trial, and returns that runner; or NULL if none is busy. */
struct runner *runners_await(struct exploration *exploration, struct trial *trial);

/* trial.c */

/* Makes a run for each order, until there are no more. */
void trials_serve(const struct invocation *invocation, FILE *orders, FILE *results);

/* report.c */

/* Returns a name for the cell's call. The caller frees it. */
char *report_name(const struct cell *cell);
/* Adds at most the last `most` bytes of a log to `out`. */
void report_read_end(const char *log, size_t most, struct buffer *out);
/* Prints the report, and writes any JUnit file. Returns the exit status. */
int report_all(const struct exploration *exploration);
