/* Groups observations into streaks, and keeps what the rules find. */
#include "census.h"
#include "rules.h"

#include "retryd/observe/clock.h"
#include "retryd/rig/shards.h"

#include <uthash.h>

enum {
    /* After a longer pause, the same request is taken for a new one. */
    LONGEST_GAP_MS = 60000,
    /* An app that times out may be back before we have seen it leave. */
    OVERLAP_MS = 20,
    /* A read that comes again this long after a 404 waits for something to appear. */
    SHORTEST_POLL_MS = 100,
};

struct watched {
    uint64_t identity;
    struct streak streak;
    unsigned reported; /* a bit for each rule */
    bool is_crowded;
    int64_t writes; /* the ledger's count of writes at the latest try */
    UT_hash_handle hh;
};

/* What the audit knows about one shard. */
struct ledger {
    struct watched *watched; /* least recently seen first */
    json_t *findings;        /* by rule, listener and kind of call */
    struct census census;
    int64_t requests, retries, unlisted;
    int64_t writes; /* successful requests other than reads; any may be a login */
    UT_hash_handle hh;
    char shard[]; /* empty for requests with none */
};

struct audit {
    pthread_mutex_t lock;
    struct ledger *ledgers;
};

struct audit *audit_new(void)
{
    struct audit *audit = xcalloc(sizeof *audit);
    pthread_mutex_init(&audit->lock, NULL);
    return audit;
}

// NOLINTBEGIN(clang-analyzer-unix.Malloc): it cannot follow the heads of these tables
static void forget(struct ledger *ledger, struct watched *watched)
{
    HASH_DEL(ledger->watched, watched);
    free(watched);
}

void audit_clear(struct audit *audit, const char *shard)
{
    HOLD(&audit->lock);
    for (struct ledger *ledger = audit->ledgers, *next = NULL; ledger; ledger = next) {
        next = ledger->hh.next;
        if (!shard_is_among(ledger->shard, shard))
            continue;
        while (ledger->watched)
            forget(ledger, ledger->watched);
        json_decref(ledger->findings);
        census_fini(&ledger->census);
        HASH_DEL(audit->ledgers, ledger);
        free(ledger);
    }
}

void audit_free(struct audit *audit)
{
    audit_clear(audit, NULL);
    free(audit);
}

static struct ledger *ledger_of(struct audit *audit, const char *shard)
{
    struct ledger *ledger = NULL;
    HASH_FIND_STR(audit->ledgers, shard, ledger);
    if (ledger)
        return ledger;
    ledger = xcalloc(sizeof *ledger + strlen(shard) + 1);
    *ledger = (struct ledger){.findings = must(json_object())};
    census_init(&ledger->census);
    memcpy(ledger->shard, shard, strlen(shard) + 1);
    HASH_ADD_KEYPTR(hh, audit->ledgers, ledger->shard, strlen(shard), ledger);
    return ledger;
}

static char *key_of(enum audit_rule rule, const struct observation *retry)
{
    return xformat("%d %s %s", rule, retry->listener ? retry->listener : "",
                   retry->call ? retry->call : retry->url);
}

static void report(struct ledger *ledger, struct watched *watched, enum audit_rule rule,
                   const struct observation *retry, const char *evidence)
{
    char *key = key_of(rule, retry);
    json_t *finding = json_object_get(ledger->findings, key);
    /* Each copy of a write counts, and not just each run of them. */
    bool counts = !(watched->reported & 1U << rule) || rule == RULE_DUPLICATE_WRITE;
    watched->reported |= 1U << rule;
    if (finding) {
        json_object_set_new(finding, "count",
                            json_integer(json_number_at(finding, "count") + counts));
        if (rule == RULE_ENDLESS_RETRY)
            json_object_set_new(finding, "evidence", json_string(evidence));
    } else if (json_object_size(ledger->findings) == MAX_FINDINGS) {
        ledger->unlisted += counts;
    } else {
        json_object_set_new(
            ledger->findings, key,
            json_pack("{ss ss ss ss? ss* ss ss ss si}", "rule", audit_rule_names[rule], "method",
                      retry->method, "url", retry->url, "listener", retry->listener, "shard",
                      retry->shard, "time", clock_format(watched->streak.first_unix_ms).text,
                      "evidence", evidence, "fix", audit_rules[rule].fix, "count", 1));
    }
    free(key);
}

/* Withdraws findings: what the app waited for has appeared, so it was polling, not retrying. */
static void retract(struct ledger *ledger, const struct watched *watched,
                    const struct observation *success)
{
    for (int rule = 0; rule < RULE_COUNT; rule++) {
        char *key = key_of(rule, success);
        json_t *finding =
            watched->reported & 1U << rule ? json_object_get(ledger->findings, key) : NULL;
        json_object_set_new(finding, "count", json_integer(json_number_at(finding, "count") - 1));
        if (finding && json_number_at(finding, "count") == 0)
            json_object_del(ledger->findings, key);
        free(key);
    }
}

static void judge_retry(struct ledger *ledger, struct watched *watched,
                        const struct observation *retry)
{
    struct streak *streak = &watched->streak;
    ledger->retries++;
    streak->retries++;
    streak->new_keys =
        retry->fingerprint.key == streak->previous.fingerprint.key ? 0 : streak->new_keys + 1;
    streak->timing_is_unclear |= streak->previous.retry_after_ms > 0;
    streak->follows_a_login = ledger->writes > watched->writes;
    if (streak->gap_count < KEPT_GAPS)
        streak->gaps_ms[streak->gap_count++] = MAX(0, retry->start_ms - streak->previous.end_ms);
    for (int rule = 0; rule < RULE_COUNT; rule++) {
        struct buffer evidence = {0};
        if (!(retry->ignored_rules & 1U << rule))
            audit_rules[rule].judge(streak, retry, &evidence);
        if (evidence.len)
            report(ledger, watched, rule, retry, buffer_text(&evidence));
        buffer_clear(&evidence);
    }
}

static bool has_succeeded(const struct observation *observation)
{
    return observation->status && observation->status < 400;
}

/* Returns whether the observation belongs to that streak. */
static bool follow(struct ledger *ledger, struct watched *watched,
                   const struct observation *observation)
{
    const struct observation *previous = &watched->streak.previous;
    int64_t gap_ms = observation->start_ms - previous->end_ms;
    bool may_poll = observation->is_read && previous->status == 404;
    if (may_poll && has_succeeded(observation))
        retract(ledger, watched, observation);
    bool is_other_user = observation->is_write && observation->user != previous->user &&
                         ledger->writes == watched->writes;
    if (is_other_user || gap_ms > LONGEST_GAP_MS + MAX(previous->retry_after_ms, 0) ||
        !fingerprint_times_agree(&previous->fingerprint, &observation->fingerprint) ||
        (may_poll && (has_succeeded(observation) || gap_ms >= SHORTEST_POLL_MS)))
        return false;
    /* Several parts of the app want the same thing, and their tries cannot be told apart. */
    watched->is_crowded |= gap_ms < (previous->status ? 0 : -OVERLAP_MS);
    if (!watched->is_crowded)
        judge_retry(ledger, watched, observation);
    return true;
}

static void watch(struct ledger *ledger, struct watched *watched, const struct observation *failed)
{
    if (!watched) {
        watched =
            xmemdup(&(struct watched){failed->fingerprint.hash, {.first_unix_ms = failed->unix_ms}},
                    sizeof *watched);
        if (HASH_COUNT(ledger->watched) == MAX_WATCHED_REQUESTS)
            forget(ledger, ledger->watched);
    }
    struct observation *previous = &watched->streak.previous;
    *previous = *failed;
    previous->method = previous->url = previous->listener = previous->shard = NULL;
    previous->call = previous->upstream = previous->endpoint = previous->operation = NULL;
    watched->streak.has_arrived |= failed->has_arrived && may_have_acted(failed->status);
    watched->writes = ledger->writes;
    HASH_ADD(hh, ledger->watched, identity, sizeof watched->identity, watched);
}

void audit_observe(struct audit *audit, const struct observation *observation)
{
    HOLD(&audit->lock);
    struct ledger *ledger = ledger_of(audit, observation->shard ? observation->shard : "");
    struct watched *watched = NULL;
    bool is_connect = same_text(observation->method, "CONNECT");
    HASH_FIND(hh, ledger->watched, &observation->fingerprint.hash, sizeof watched->identity,
              watched);
    ledger->requests += !is_connect || !has_succeeded(observation);
    if (observation->call)
        census_add(&ledger->census, observation);
    if (watched)
        HASH_DEL(ledger->watched, watched);
    if ((watched && !follow(ledger, watched, observation)) || has_succeeded(observation)) {
        free(watched);
        watched = NULL;
    }
    if (has_succeeded(observation))
        ledger->writes += !observation->is_read && !is_connect;
    else
        watch(ledger, watched, observation);
}
// NOLINTEND(clang-analyzer-unix.Malloc)

static void add_copies(json_t *list, json_t *by_key)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (by_key, key, value)
        json_array_append_new(list, json_deep_copy(value));
}

json_t *audit_to_json(struct audit *audit, const char *shard)
{
    HOLD(&audit->lock);
    struct ledger sum = {.findings = json_array()};
    json_t *endpoints = json_array();
    json_t *distinct = json_object();
    json_t *rules = json_array();
    for (const struct ledger *ledger = audit->ledgers; ledger; ledger = ledger->hh.next) {
        if (!shard_is_among(ledger->shard, shard))
            continue;
        add_copies(sum.findings, ledger->findings);
        census_sum(&ledger->census, distinct);
        sum.requests += ledger->requests;
        sum.retries += ledger->retries;
        sum.unlisted += ledger->unlisted;
    }
    add_copies(endpoints, distinct);
    json_decref(distinct);
    for (int rule = 0; rule < RULE_COUNT; rule++)
        json_array_append_new(rules, json_string(audit_rule_names[rule]));
    return must(json_pack("{so sI sI sI so so}", "findings", sum.findings, "unlisted",
                          (json_int_t)sum.unlisted, "requests", (json_int_t)sum.requests, "retries",
                          (json_int_t)sum.retries, "rules", rules, "endpoints", endpoints));
}
