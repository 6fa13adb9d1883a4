/* Lines for the configuration that would mend what has gone wrong more than once. Nothing here
 * applies them. */
#pragma once

#include "retryd/config/config.h"
#include "retryd/observe/history.h"

enum { MAX_SUGGESTIONS = 5 };

/* A list of {count, example, advice, ini, may_repeat_write}. Each `ini` loads as it is. */
json_t *suggestions_to_json(struct recent *recent, const struct config *config);
/* What has failed and what would help, as lines of text that each begin with a line break. */
void advice_write(const json_t *causes, const json_t *suggestions, struct buffer *out);
