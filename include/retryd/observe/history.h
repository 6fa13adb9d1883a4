/* The recent past, for people to look at: the latest access records, and traffic by the second. */
#pragma once

#include "retryd/observe/record.h"

enum { HISTORY_RECORDS = 1000, HISTORY_SECONDS = 120 };

struct second {
    int64_t number; /* on the steady clock */
    int64_t requests, retries, failed;
};

/* Zeroed, it is empty. */
struct recent {
    struct record records[HISTORY_RECORDS];
    uint64_t first, end; /* records are numbered as they are added; these are still here */
    struct second seconds[HISTORY_SECONDS];
    void (*on_added)(void *context); /* may be NULL */
    void *context;
};

/* Takes what the record owns, and leaves it empty. */
void recent_add(struct recent *recent, struct record *record);
void recent_clear(struct recent *recent);
const struct record *recent_at(const struct recent *recent, uint64_t number);

/* The counts of the second that was `ago` seconds before this one. */
struct second *recent_second(struct recent *recent, int64_t ago);
