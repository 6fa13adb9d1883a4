#include "explore.h"

#include "retryd/rig/call_kind.h"

#include <ctype.h>

/* Two calls that differ in more parts than this, besides a loopback port, are of two kinds. */
enum { MOST_CHANGING_PARTS = 4, MOST_TRIES = 11 };

/* ---- Folding what changes ---- */

/* Returns the part without its port, if it is a loopback host. */
static struct slice loopback_host_of(struct slice part)
{
    const char *colon = slice_find_last(part, ':');
    struct slice host = slice_first(part, colon ? (size_t)(colon - part.ptr) : 0);
    bool is_loopback = slice_glob(SLICE("127.*"), host) || slice_glob(SLICE("*localhost"), host) ||
                       slice_is(host, "[::1]") || slice_is(host, "0.0.0.0");
    return is_loopback ? host : SLICE("");
}

/* Returns what both begin with, up to a mark such as the dash in bucket-x7. */
static struct slice common_words(struct slice a, struct slice b)
{
    size_t kept = 0;
    for (size_t i = 0; i < MIN(a.len, b.len) && a.ptr[i] == b.ptr[i] && a.ptr[i] != '*'; i++)
        kept = isalnum((unsigned char)a.ptr[i]) ? kept : i + 1;
    return slice_first(a, kept);
}

/* Writes a pattern that covers both. Returns how many parts differ, or SIZE_MAX for two kinds. */
static size_t fold(const char *pattern, const char *call, struct buffer *out)
{
    size_t differences = 0;
    size_t place = 0;
    for (char separator = ' ', other = ' '; separator; place++) {
        struct slice ours = call_kind_next_part(&pattern, &separator);
        struct slice theirs = call_kind_next_part(&call, &other);
        struct slice host = place == 1 ? loopback_host_of(ours) : SLICE("");
        bool is_same = slice_glob(ours, theirs);
        if (separator != other || (place == 0 && !is_same))
            return SIZE_MAX;
        if (is_same) {
            buffer_add(out, ours);
        } else if (host.len && slice_equal(host, loopback_host_of(theirs))) {
            buffer_printf(out, "%.*s:*", SLICE_ARG(host));
        } else {
            buffer_printf(out, "%.*s*", SLICE_ARG(common_words(ours, theirs)));
            differences++;
        }
        buffer_add(out, (struct slice){&separator, separator != '\0'});
    }
    return differences;
}

static size_t count_differences(const char *pattern, const char *call)
{
    struct buffer unused = {0};
    size_t differences = fold(pattern, call, &unused);
    buffer_clear(&unused);
    return differences;
}

bool rows_are_alike(const char *call, const char *other)
{
    size_t place = 0;
    for (char ours = ' ', theirs = ' '; ours; place++) {
        struct slice a = call_kind_next_part(&call, &ours);
        struct slice b = call_kind_next_part(&other, &theirs);
        bool is_local = place == 1 && loopback_host_of(a).len;
        if (ours != theirs ||
            !slice_equal(is_local ? loopback_host_of(a) : a, is_local ? loopback_host_of(b) : b))
            return false;
    }
    return true;
}

static bool mark_as_seen(struct rows *rows, const char *call)
{
    bool is_known = false;
    for (size_t i = 0; i < rows->count; i++)
        if (call_kind_matches(rows->items[i].call, call))
            is_known = rows->items[i].is_seen = true;
    return is_known;
}

/* A call that is new takes the place of the likest one that has not come again. */
static void place_call(struct rows *rows, json_t *example)
{
    const char *call = json_text_or_empty(example, "call");
    struct row *likest = NULL;
    size_t fewest = MOST_CHANGING_PARTS + 1;
    for (size_t i = 0; i < rows->count; i++) {
        size_t differences =
            rows->items[i].is_seen ? SIZE_MAX : count_differences(rows->items[i].call, call);
        likest = differences < fewest ? &rows->items[i] : likest;
        fewest = MIN(fewest, differences);
    }
    if (!likest) {
        rows->items = array_extend(rows->items, rows->count, sizeof *rows->items);
        rows->items[rows->count++] =
            (struct row){xstrdup(call), json_incref(example), .is_seen = true};
        return;
    }
    struct buffer folded = {0};
    fold(likest->call, call, &folded);
    free(likest->call);
    likest->call = buffer_take_text(&folded);
    likest->is_seen = true;
}

void rows_remove(struct rows *rows, size_t index)
{
    free(rows->items[index].call);
    json_decref(rows->items[index].example);
    rows->count--;
    memmove(&rows->items[index], &rows->items[index + 1],
            (rows->count - index) * sizeof *rows->items);
}

static bool is_covered(const struct rows *rows, size_t index)
{
    for (size_t i = 0; i < rows->count; i++)
        if (i != index && call_kind_matches(rows->items[i].call, rows->items[index].call))
            return true;
    return false;
}

void rows_merge(struct rows *rows, const json_t *audit)
{
    const json_t *examples = json_object_get(audit, "endpoints");
    json_t *example = NULL;
    size_t at = 0;
    for (size_t i = 0; i < rows->count; i++)
        rows->items[i].is_seen = false;
    json_array_foreach (examples, at, example)
        mark_as_seen(rows, json_text_or_empty(example, "call"));
    json_array_foreach (examples, at, example)
        if (!mark_as_seen(rows, json_text_or_empty(example, "call")))
            place_call(rows, example);
    for (size_t i = rows->count; i-- > 0;)
        if (!rows->items[i].is_seen && is_covered(rows, i))
            rows_remove(rows, i);
}

/* ---- What is usual ---- */

struct counts {
    int64_t calls, writes, repeats, shared_keys;
    int64_t strays, echoes; /* the calls and the doubled writes of is_stray() */
};

static bool has_row(const struct rows *rows, const char *call)
{
    for (size_t i = 0; i < rows->count; i++)
        if (call_kind_matches(rows->items[i].call, call))
            return true;
    return false;
}

/* A call that no clean run makes may be the row's own, sent to another host or with another
 * parameter. */
static bool is_stray(const struct rows *rows, const struct row *row, const json_t *kind)
{
    return same_text(json_text_at(kind, "endpoint"), json_text_at(row->example, "endpoint")) &&
           same_text(json_text_at(kind, "operation"), json_text_at(row->example, "operation")) &&
           !has_row(rows, json_text_or_empty(kind, "call"));
}

static struct counts counts_of(const struct rows *rows, const struct row *row, const json_t *audit)
{
    struct counts counts = {0};
    const json_t *kind = NULL;
    size_t at = 0;
    json_array_foreach (json_object_get(audit, "endpoints"), at, kind) {
        if (call_kind_matches(row->call, json_text_or_empty(kind, "call"))) {
            counts.calls += json_number_at(kind, "calls");
            counts.writes += json_number_at(kind, "writes");
            counts.repeats += json_number_at(kind, "repeats");
            counts.shared_keys += json_number_at(kind, "shared_keys");
        } else if (is_stray(rows, row, kind)) {
            counts.strays += json_number_at(kind, "calls");
            counts.echoes += json_number_at(kind, "echoes");
        }
    }
    return counts;
}

static int64_t count_findings(const json_t *audit, enum audit_rule rule)
{
    const json_t *finding = NULL;
    size_t at = 0;
    int64_t count = 0;
    json_array_foreach (json_object_get(audit, "findings"), at, finding)
        if (same_text(json_text_at(finding, "rule"), audit_rule_names[rule]))
            count += json_number_at(finding, "count");
    return count;
}

void rows_note_clean_run(struct rows *rows, const json_t *audit, bool is_learning)
{
    for (size_t i = 0; i < rows->count; i++) {
        struct row *row = &rows->items[i];
        struct counts counts = counts_of(rows, row, audit);
        row->is_occasional |= counts.calls == 0 && is_learning;
        row->shares_keys |= counts.shared_keys > 0;
        row->is_unsteady |= rows->runs && counts.writes != row->most_writes;
        if (counts.calls && (!row->fewest_calls || counts.calls < row->fewest_calls))
            row->fewest_calls = counts.calls;
        row->most_calls = MAX(row->most_calls, counts.calls);
        row->most_writes = MAX(row->most_writes, counts.writes);
        row->most_repeats = MAX(row->most_repeats, counts.repeats);
    }
    for (int rule = 0; rule < RULE_COUNT; rule++)
        rows->usual_findings[rule] = MAX(rows->usual_findings[rule], count_findings(audit, rule));
    rows->runs++;
}

/* A write whose count varies may be a heartbeat. So may one that a clean run repeats, unless the
 * fault has struck that very write. */
static int64_t count_duplicates(const struct rows *rows, const struct row *row, bool is_struck,
                                const json_t *audit)
{
    struct counts counts = row->most_writes ? counts_of(rows, row, audit) : (struct counts){0};
    bool count_tells = !row->is_unsteady && (is_struck || !row->most_repeats);
    /* A key protects a retry at another host, unless the app always sends it to both. */
    int64_t writes = counts.writes - (row->shares_keys ? 0 : counts.shared_keys) +
                     (is_struck ? counts.echoes : 0);
    return MAX(row->most_repeats ? 0 : counts.repeats, count_tells ? writes - row->most_writes : 0);
}

int64_t rows_count_duplicates(const struct rows *rows, const struct row *struck,
                              const json_t *audit, const struct row **other)
{
    int64_t count = 0;
    for (const struct row *row = rows->items; row < rows->items + rows->count; row++) {
        int64_t own = count_duplicates(rows, row, row == struck, audit);
        *other = own && row != struck ? row : *other;
        count += own;
    }
    return count;
}

unsigned rows_broken_rules(const struct rows *rows, const struct row *struck, int64_t spared,
                           const json_t *audit)
{
    static const enum audit_rule judged[] = {RULE_ENDLESS_RETRY, RULE_NO_BACKOFF,
                                             RULE_IGNORED_RETRY_AFTER};
    struct counts counts = counts_of(rows, struck, audit);
    int64_t calls = counts.calls + counts.strays;
    /* The audit does not know a retry that has a fresh id. */
    unsigned rules =
        calls - spared > MOST_TRIES * (struck->most_calls - spared) ? 1U << RULE_ENDLESS_RETRY : 0;
    /* An app that makes no more calls than usual has not retried, however alike they are.
     * To the audit, the retries of several calls that are the same look like one long run. */
    for (size_t i = 0; i < COUNT_OF(judged) && calls > struck->most_calls; i++)
        if (count_findings(audit, judged[i]) > rows->usual_findings[judged[i]] &&
            !(judged[i] == RULE_ENDLESS_RETRY && struck->most_repeats))
            rules |= 1U << judged[i];
    return rules;
}
