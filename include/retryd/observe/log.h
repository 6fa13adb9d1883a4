/* Messages to stderr, and the access log. Any thread may write to them, and none is ever blocked.
 */
#pragma once

#include "retryd/config/config.h"
#include "retryd/observe/record.h"

struct log;

/* The new log has no access log until log_configure() is called. */
struct log *log_new(void);
void log_free(struct log *log);

/* Opens the access log afresh, which may block. If that fails, nothing changes, and `why` has the
 * cause. One thread at a time. */
bool log_configure(struct log *log, const struct log_config *config, struct buffer *why);

/* Whatever is not printable in the message is escaped, so it stays one line. */
void log_message(struct log *log, enum log_level level, const char *format, ...) PRINTF_LIKE(3);
/* Tells the user of `retryd run` something, whatever the level. */
void log_notice(struct log *log, const char *text);
void log_access(struct log *log, const struct record *record);

/* Lines lost to a destination that was blocked or full. */
uint64_t log_dropped(struct log *log);
void log_notes(struct log *log, const struct config_notes *notes);
