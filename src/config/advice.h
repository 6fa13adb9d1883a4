/* Warnings about values that are valid but are rarely what their author wants. */
#pragma once

#include "settings.h"

/* `setting` has just stored `field`, which lies in `policy`. */
void advise(const struct setting *setting, const struct policy *policy, const void *field,
            bool in_route, struct config_notes *notes);
