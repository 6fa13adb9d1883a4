#pragma once

#include "retryd/observe/json.h"

/* The state in a row of /api/v1/upstreams. The caller frees it. */
char *breaker_in_words(const json_t *row);
