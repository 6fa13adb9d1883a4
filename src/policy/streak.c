#include "retryd/policy/streak.h"

#include "retryd/base/memory.h"

#include <math.h>

enum { SHORTEST_OUTAGE = 3, LONGEST_CHANCE = 20, SUCCESS_GRACE_MS = 1000 };

static const double least_likely_chance = 1e-5;

void streak_add_success(struct streak *streak, int64_t now_ms)
{
    for (int64_t i = 0; i < streak->failures && i < TRACK_RECORD_LENGTH; i++)
        track_record_add(&streak->before, true, now_ms);
    track_record_add(&streak->before, false, now_ms);
    streak->has_succeeded = true;
    streak->success_ms = now_ms;
    streak->failures = streak->unconnected = 0;
    streak->suspect_count = streak->identity_count = 0;
}

static bool is_among(uint32_t hash, const uint32_t *hashes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (hashes[i] == hash)
            return true;
    return false;
}

void streak_add_failure(struct streak *streak, uint32_t subject, bool connected)
{
    streak->failures++;
    streak->unconnected += !connected;
    if (connected && streak->suspect_count < MAX_SUSPECTS &&
        !is_among(subject, streak->suspects, streak->suspect_count))
        streak->suspects[streak->suspect_count++] = subject;
}

void streak_end_outage(struct streak *streak, int64_t now_ms)
{
    streak->failures = 1;
    streak_add_success(streak, now_ms);
}

static bool chance_explains(const struct streak *streak, int64_t now_ms)
{
    struct tally before = track_record_sum(&streak->before, TRACK_RECORD_LENGTH, now_ms);
    return before.marked > 0 && streak->failures < LONGEST_CHANCE &&
           pow((double)before.marked / (double)before.requests, (double)streak->failures) >=
               least_likely_chance;
}

bool streak_is_outage(const struct streak *streak, size_t subjects, int64_t now_ms)
{
    bool is_wide = streak->suspect_count >= subjects || streak->unconnected >= SHORTEST_OUTAGE;
    bool just_succeeded = streak->has_succeeded && now_ms - streak->success_ms < SUCCESS_GRACE_MS;
    return streak->failures >= SHORTEST_OUTAGE && is_wide && !just_succeeded &&
           !chance_explains(streak, now_ms);
}

bool streak_has_identity(const struct streak *streak, uint32_t identity)
{
    return is_among(identity, streak->identities,
                    MIN(streak->identity_count, MAX_FAILED_IDENTITIES));
}

void streak_add_identity(struct streak *streak, uint32_t identity)
{
    if (!streak_has_identity(streak, identity))
        streak->identities[streak->identity_count++ % MAX_FAILED_IDENTITIES] = identity;
}
