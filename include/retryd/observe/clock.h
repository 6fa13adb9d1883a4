/* The two clocks. Every wait is measured on the steady one; the wall clock only labels things. */
#pragma once

#include "retryd/base/units.h"

int64_t clock_now_ms(void);
int64_t clock_unix_ms(void);
/* A wall clock time in RFC 3339 form, in UTC. */
struct short_text clock_format(int64_t unix_ms);
