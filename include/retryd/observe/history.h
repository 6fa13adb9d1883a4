/* The past, for people to look at: totals, the latest access records, and traffic by the second.
 * All workers share one. */
#pragma once

#include "retryd/base/thread.h"
#include "retryd/observe/causes.h"

enum { HISTORY_RECORDS = 1000, HISTORY_SECONDS = 120 };

struct totals {
    int64_t outcomes[OUTCOME_COUNT];
    int64_t gave_up_waiting; /* a part of the cancelled requests */
    int64_t left;            /* the cancelled requests that are among the causes */
    int64_t error_answers;   /* a part of the ok and the recovered requests */
    int64_t rescued;
    int64_t retries;
};

struct second {
    int64_t number; /* on the steady clock */
    int64_t requests, retries, failed;
};

struct recent {
    pthread_mutex_t lock; /* hold it to read or set any member */
    struct totals totals;
    struct causes causes;
    bool lists_leavers; /* among the causes, whatever they were waiting for */
    struct record records[HISTORY_RECORDS];
    uint64_t first, end; /* the range of record numbers that are still held */
    struct second seconds[HISTORY_SECONDS];
    /* If set, this is called once, for the next record, on the thread that adds it. */
    void (*on_next)(void *context);
    void *context;
};

struct recent *recent_new(void);
void recent_free(struct recent *recent);

/* Takes what the record owns, and leaves it empty. */
void recent_add(struct recent *recent, struct record *record);
void recent_count_retry(struct recent *recent);
void recent_clear(struct recent *recent);
/* Empties the shard's records, which then have the id 0. The totals stay. */
void recent_forget_shard(struct recent *recent, const char *shard);
struct totals recent_totals(struct recent *recent);
json_t *recent_causes(struct recent *recent);
/* The counts of the second that was `ago` seconds before this one. */
struct second recent_second(struct recent *recent, int64_t ago);

/* Call this with the lock held. */
const struct record *recent_at(const struct recent *recent, uint64_t number);
