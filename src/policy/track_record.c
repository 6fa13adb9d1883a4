#include "retryd/policy/track_record.h"

#include <sys/param.h>

static int64_t recent_count(const struct track_record *record, int64_t now_ms)
{
    return now_ms - record->latest_ms < TRACK_RECORD_LIFE_MS ? record->count : 0;
}

void track_record_add(struct track_record *record, bool failed, int64_t now_ms)
{
    record->count = MIN(recent_count(record, now_ms) + 1, TRACK_RECORD_LENGTH);
    record->failures = record->failures << 1 | failed;
    record->latest_ms = now_ms;
}

struct tally track_record_sum(const struct track_record *record, int64_t most, int64_t now_ms)
{
    int64_t count = MIN(recent_count(record, now_ms), most);
    uint64_t newest = (UINT64_C(1) << count) - 1;
    return (struct tally){count, __builtin_popcountll(record->failures & newest)};
}

bool track_record_is_poor(const struct track_record *record, int64_t now_ms)
{
    struct tally recent = track_record_sum(record, 20, now_ms);
    return recent.requests >= 10 && 2 * recent.marked > recent.requests;
}
