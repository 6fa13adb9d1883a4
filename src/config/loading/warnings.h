/* Warnings about values that are valid but are rarely what their author wants. */
#pragma once

#include "settings.h"

/* Warns if `setting` has stored a doubtful value in `field`. `policy` may be a route's. */
void advise(const struct setting *setting, const struct config *config, const struct policy *policy,
            const void *field, struct config_notes *notes);
/* Warns of each pattern whose requests all go to an earlier route. `first` is the route's first
 * line. */
void warn_if_shadowed(const struct config *config, const struct route *route,
                      const struct setting *first, struct config_notes *notes);
