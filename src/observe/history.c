#include "retryd/observe/history.h"

#include "retryd/observe/clock.h"

#include <string.h>

struct recent *recent_new(void)
{
    struct recent *recent = xcalloc(sizeof *recent);
    pthread_mutex_init(&recent->lock, NULL);
    return recent;
}

void recent_free(struct recent *recent)
{
    recent_clear(recent);
    free(recent);
}

static struct second *second_at(struct recent *recent, int64_t ago)
{
    int64_t number = clock_now_ms() / SECOND_MS + HISTORY_SECONDS - ago;
    struct second *second = &recent->seconds[number % HISTORY_SECONDS];
    if (second->number != number)
        *second = (struct second){.number = number};
    return second;
}

void recent_add(struct recent *recent, struct record *record)
{
    HOLD(&recent->lock);
    struct second *second = second_at(recent, 0);
    second->requests++;
    second->failed += record_has_failed(record);
    bool has_left = record->gave_up_waiting || (recent->lists_leavers && record->awaited);
    if (record_has_failed(record) || has_left)
        causes_add(&recent->causes, record);
    recent->totals.left += has_left;
    recent->totals.error_answers += record_has_error_answer(record);
    recent->totals.rescued += record->is_rescued;
    recent->totals.outcomes[record->outcome]++;
    recent->totals.gave_up_waiting += record->gave_up_waiting;

    struct record *slot = &recent->records[recent->end++ % HISTORY_RECORDS];
    record_fini(slot);
    *slot = *record;
    *record = (struct record){0};
    recent->first += recent->end - recent->first > HISTORY_RECORDS;
    if (recent->on_next)
        recent->on_next(recent->context);
    recent->on_next = NULL;
}

void recent_count_retry(struct recent *recent)
{
    HOLD(&recent->lock);
    recent->totals.retries++;
    second_at(recent, 0)->retries++;
}

void recent_clear(struct recent *recent)
{
    HOLD(&recent->lock);
    for (; recent->first < recent->end; recent->first++)
        record_fini(&recent->records[recent->first % HISTORY_RECORDS]);
    memset(recent->seconds, 0, sizeof recent->seconds);
    recent->totals = (struct totals){0};
    causes_clear(&recent->causes);
}

void recent_forget_shard(struct recent *recent, const char *shard)
{
    HOLD(&recent->lock);
    for (size_t i = 0; i < HISTORY_RECORDS; i++)
        if (same_text(recent->records[i].shard, shard))
            record_fini(&recent->records[i]);
}

struct totals recent_totals(struct recent *recent)
{
    HOLD(&recent->lock);
    return recent->totals;
}

json_t *recent_causes(struct recent *recent)
{
    HOLD(&recent->lock);
    return causes_to_json(&recent->causes);
}

struct second recent_second(struct recent *recent, int64_t ago)
{
    HOLD(&recent->lock);
    return *second_at(recent, ago);
}

const struct record *recent_at(const struct recent *recent, uint64_t number)
{
    return &recent->records[number % HISTORY_RECORDS];
}
