#include "dial_race.h"

#include "retryd/io/idle.h"

void dial_race_begin(struct dial_race *race, struct connector *first)
{
    *race = (struct dial_race){{first}, .count = 1, .began_ms = clock_now_ms()};
}

static void add_rival_if_due(struct dial_race *race, const struct order *order)
{
    if (order->policy->timeouts.connect_ms != SETTING_AUTO || race->count == MAX_CONNECTORS)
        return;
    int64_t due_ms = ((int64_t)SLOW_DIAL_MS << (race->count - 1)) + dial_race_held_ms(race);
    if (!task_timed_out(order->owner, race->began_ms, due_ms) || !room_is_ample())
        return;
    race->connectors[race->count] = connector_new_rival(race->connectors[0], race->count);
    race->count++;
}

struct call *dial_race_run(struct dial_race *race, const struct order *order,
                           struct breakdown *breakdown)
{
    struct breakdown latest = {FAILURE_NONE};
    bool goes_on = false;
    add_rival_if_due(race, order);
    for (size_t i = 0; i < race->count; i++) {
        struct breakdown own = {FAILURE_NONE};
        if (race->has_failed[i])
            continue;
        struct call *call = connector_run(race->connectors[i], &own);
        if (call)
            return call;
        race->has_failed[i] = own.failure;
        goes_on |= !own.failure;
        if (own.failure && !failure_info(own.failure)->transient) {
            *breakdown = own;
            return NULL;
        }
        latest = own.failure ? own : latest;
    }
    if (!goes_on)
        *breakdown = latest;
    return NULL;
}

int64_t dial_race_held_ms(const struct dial_race *race)
{
    return race->count ? connector_held_ms(race->connectors[0]) : 0;
}

void dial_race_end(struct dial_race *race)
{
    while (race->count)
        connector_free(race->connectors[--race->count]);
}
