/* Messages to stderr, and the access log. Neither ever blocks the caller. */
#pragma once

#include "retryd/config/config.h"
#include "retryd/observe/record.h"

struct log;

/* NULL, with the cause in `why`, if the access log cannot be opened. */
struct log *log_new(const struct log_config *config, struct buffer *why);
void log_free(struct log *log);

/* Whatever is not printable in the message is escaped, so it stays one line. */
void log_message(struct log *log, enum log_level level, const char *format, ...) PRINTF_LIKE(3);
void log_access(struct log *log, const struct record *record);

/* Lines lost to a destination that was blocked or full. */
uint64_t log_dropped(struct log *log);
