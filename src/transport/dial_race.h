/* With timeouts.connect = auto, a slow connector is raced by new ones, and not ended. The first to
 * have a connection wins. */
#pragma once

#include "connector.h"

/* Rivals begin after 5, 10, 20, 40 and 80 s. */
enum { MAX_CONNECTORS = 6 };

/* Zeroed, it has not begun. */
struct dial_race {
    struct connector *connectors[MAX_CONNECTORS];
    bool has_failed[MAX_CONNECTORS];
    size_t count;
    int64_t began_ms;
};

/* Takes the connector. */
void dial_race_begin(struct dial_race *race, struct connector *first);
/* As connector_run(). The race fails when all connectors have, or when one has for good. */
struct call *dial_race_run(struct dial_race *race, const struct order *order,
                           struct breakdown *breakdown);
/* As connector_held_ms(), for the first connector. */
int64_t dial_race_held_ms(const struct dial_race *race);
void dial_race_end(struct dial_race *race);
