/* Requests that did not end well, grouped by what went wrong. Unlike the history, this table drops
 * the rarest cause when it is full, and not the oldest. */
#pragma once

#include "retryd/observe/record.h"

enum { MAX_CAUSES = 64, LISTED_CAUSES = 5 };

struct cause {
    int64_t count;
    struct record first;
};

/* Zeroed, there are none. */
struct causes {
    struct cause items[MAX_CAUSES]; /* the most frequent first */
    size_t count;
};

void causes_add(struct causes *causes, const struct record *record);
/* Drops the causes at that upstream whose advice has been followed. */
void causes_forget(struct causes *causes, const char *upstream, enum advice advice);
void causes_clear(struct causes *causes);
/* Lists the most frequent causes as {count, text, advice}. */
json_t *causes_to_json(const struct causes *causes);
