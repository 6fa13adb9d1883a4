#include "retryd/observe/history.h"

#include "retryd/observe/clock.h"

#include <string.h>

void recent_add(struct recent *recent, struct record *record)
{
    struct second *second = recent_second(recent, 0);
    second->requests++;
    second->failed += record->outcome == OUTCOME_FAILED || record->outcome == OUTCOME_REJECTED;

    struct record *slot = &recent->records[recent->end++ % HISTORY_RECORDS];
    record_fini(slot);
    *slot = *record;
    *record = (struct record){0};
    recent->first += recent->end - recent->first > HISTORY_RECORDS;
    if (recent->on_added)
        recent->on_added(recent->context);
}

void recent_clear(struct recent *recent)
{
    for (; recent->first < recent->end; recent->first++)
        record_fini(&recent->records[recent->first % HISTORY_RECORDS]);
    memset(recent->seconds, 0, sizeof recent->seconds);
}

const struct record *recent_at(const struct recent *recent, uint64_t number)
{
    return &recent->records[number % HISTORY_RECORDS];
}

struct second *recent_second(struct recent *recent, int64_t ago)
{
    int64_t number = clock_now_ms() / SECOND_MS + HISTORY_SECONDS - ago;
    struct second *second = &recent->seconds[number % HISTORY_SECONDS];
    if (second->number != number)
        *second = (struct second){.number = number};
    return second;
}
