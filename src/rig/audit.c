/* Groups observations into streaks, and keeps what the rules find. */
#include "audit_rules.h"

#include "retryd/base/thread.h"
#include "retryd/observe/clock.h"

#include <uthash.h>

enum {
    /* After a longer pause, the same request is taken for a new one. */
    LONGEST_GAP_MS = 60000,
    /* An app that times out may be back before we have seen it leave. */
    OVERLAP_MS = 20,
};

struct watched {
    uint64_t identity;
    struct streak streak;
    unsigned reported; /* a bit for each rule */
    bool is_crowded;
    UT_hash_handle hh;
};

struct audit {
    pthread_mutex_t lock;
    struct watched *watched; /* least recently seen first */
    json_t *findings;        /* by rule, listener, method and URL */
    int64_t requests, retries, unlisted;
};

struct audit *audit_new(void)
{
    struct audit *audit = xcalloc(sizeof *audit);
    pthread_mutex_init(&audit->lock, NULL);
    audit->findings = must(json_object());
    return audit;
}

static void forget(struct audit *audit, struct watched *watched)
{
    HASH_DEL(audit->watched, watched);
    free(watched);
}

void audit_clear(struct audit *audit)
{
    HOLD(&audit->lock);
    while (audit->watched)
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow HASH_DEL's new head
        forget(audit, audit->watched);
    json_object_clear(audit->findings);
    audit->requests = audit->retries = audit->unlisted = 0;
}

void audit_free(struct audit *audit)
{
    audit_clear(audit);
    json_decref(audit->findings);
    free(audit);
}

static void report(struct audit *audit, struct watched *watched, enum rule_id rule,
                   const struct observation *retry, const char *evidence)
{
    const struct rule_info *info = &audit_rules[rule];
    char *key = xformat("%s %s %s %s", info->name, retry->listener ? retry->listener : "",
                        retry->method, retry->url);
    json_t *finding = json_object_get(audit->findings, key);
    bool is_new_streak = !(watched->reported & 1U << rule);
    watched->reported |= 1U << rule;
    if (finding) {
        json_object_set_new(finding, "count",
                            json_integer(json_number_at(finding, "count") + is_new_streak));
        if (rule == RULE_ENDLESS_RETRY)
            json_object_set_new(finding, "evidence", json_string(evidence));
    } else if (json_object_size(audit->findings) == MAX_FINDINGS) {
        audit->unlisted += is_new_streak;
    } else {
        json_object_set_new(audit->findings, key,
                            json_pack("{ss ss ss ss? ss ss ss si}", "rule", info->name, "method",
                                      retry->method, "url", retry->url, "listener", retry->listener,
                                      "time", clock_format(watched->streak.first_unix_ms).text,
                                      "evidence", evidence, "fix", info->fix, "count", 1));
    }
    free(key);
}

static void judge_retry(struct audit *audit, struct watched *watched,
                        const struct observation *retry)
{
    struct streak *streak = &watched->streak;
    audit->retries++;
    streak->retries++;
    streak->new_keys = retry->key == streak->previous.key ? 0 : streak->new_keys + 1;
    streak->timing_is_unclear |= streak->previous.retry_after_ms > 0;
    if (streak->gap_count < KEPT_GAPS)
        streak->gaps_ms[streak->gap_count++] = MAX(0, retry->start_ms - streak->previous.end_ms);
    for (int rule = 0; rule < RULE_COUNT; rule++) {
        struct buffer evidence = {0};
        audit_rules[rule].judge(streak, retry, &evidence);
        if (evidence.len)
            report(audit, watched, rule, retry, buffer_text(&evidence));
        buffer_clear(&evidence);
    }
}

static struct watched *watch(struct audit *audit, const struct observation *observation)
{
    struct watched *watched = xcalloc(sizeof *watched);
    watched->identity = observation->identity;
    watched->streak.first_unix_ms = observation->unix_ms;
    if (HASH_COUNT(audit->watched) == MAX_WATCHED_REQUESTS)
        forget(audit, audit->watched);
    return watched;
}

void audit_observe(struct audit *audit, const struct observation *observation)
{
    HOLD(&audit->lock);
    struct watched *watched = NULL;
    HASH_FIND(hh, audit->watched, &observation->identity, sizeof observation->identity, watched);
    audit->requests++;
    if (watched) {
        HASH_DEL(audit->watched, watched);
        const struct observation *previous = &watched->streak.previous;
        int64_t gap_ms = observation->start_ms - previous->end_ms;
        if (gap_ms > LONGEST_GAP_MS + MAX(previous->retry_after_ms, 0)) {
            free(watched);
            watched = NULL;
        } else if (gap_ms < (previous->status ? 0 : -OVERLAP_MS)) {
            /* Several parts of the app want the same thing, and their tries cannot be told apart.
             */
            watched->is_crowded = true;
        } else if (!watched->is_crowded) {
            judge_retry(audit, watched, observation);
        }
    }
    if (observation->status && observation->status < 400) {
        free(watched);
        return;
    }
    watched = watched ? watched : watch(audit, observation);
    watched->streak.previous = *observation;
    watched->streak.previous.method = watched->streak.previous.url =
        watched->streak.previous.listener = NULL;
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow the table's head in HASH_DEL
    HASH_ADD(hh, audit->watched, identity, sizeof watched->identity, watched);
}

json_t *audit_to_json(struct audit *audit)
{
    HOLD(&audit->lock);
    json_t *findings = json_array();
    json_t *rules = json_array();
    const char *key = NULL;
    json_t *finding = NULL;
    json_object_foreach (audit->findings, key, finding)
        json_array_append_new(findings, json_deep_copy(finding));
    for (int rule = 0; rule < RULE_COUNT; rule++)
        json_array_append_new(rules, json_string(audit_rules[rule].name));
    return must(json_pack("{so sI sI sI so}", "findings", findings, "unlisted",
                          (json_int_t)audit->unlisted, "requests", (json_int_t)audit->requests,
                          "retries", (json_int_t)audit->retries, "rules", rules));
}
