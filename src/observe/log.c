#include "retryd/observe/log.h"

#include "retryd/observe/clock.h"
#include "sink.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct log {
    enum log_level level;
    enum log_format format;
    struct sink *messages;
    struct sink *access; /* NULL when off; may be `messages` */
};

static int open_access_log(const char *path)
{
    if (strcmp(path, "stdout") == 0)
        return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    /* Without O_NONBLOCK, a FIFO that nobody reads would hang the start. */
    return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK, 0640);
}

struct log *log_new(const struct log_config *config, struct buffer *why)
{
    bool to_stderr = strcmp(config->access, "stderr") == 0;
    struct sink *access = NULL;
    if (!to_stderr && strcmp(config->access, "off") != 0) {
        int fd = open_access_log(config->access);
        if (fd < 0) {
            buffer_printf(why, "cannot open the access log %s: %s", config->access,
                          strerror(errno));
            return NULL;
        }
        access = sink_new(fd);
    }
    struct log *log = xcalloc(sizeof *log);
    log->level = config->level;
    log->format = config->format;
    log->messages = sink_new(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0));
    log->access = to_stderr ? log->messages : access;
    return log;
}

void log_free(struct log *log)
{
    if (!log)
        return;
    if (log->access != log->messages)
        sink_free(log->access);
    sink_free(log->messages);
    free(log);
}

static void emit(struct sink *sink, struct buffer *line)
{
    sink_write(sink, buffer_slice(line));
    buffer_clear(line);
}

void log_message(struct log *log, enum log_level level, const char *format, ...)
{
    static const char *const level_names[] = {"error", "warning", "info", "debug"};
    if (level > log->level)
        return;
    struct buffer raw = {0};
    struct buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&raw, format, arguments);
    va_end(arguments);
    buffer_add_printable(&message, buffer_slice(&raw));

    struct buffer line = {0};
    struct short_text time = clock_format(clock_unix_ms());
    if (log->format == LOG_FORMAT_JSON)
        json_write_line(json_pack("{ss ss ss}", "time", time.text, "level", level_names[level],
                                  "message", buffer_text(&message)),
                        &line);
    else
        buffer_printf(&line, "%s %s: %s\n", time.text, level_names[level], buffer_text(&message));
    emit(log->messages, &line);
    buffer_clear(&raw);
    buffer_clear(&message);
}

void log_access(struct log *log, const struct record *record)
{
    if (!log->access)
        return;
    struct buffer line = {0};
    if (log->format == LOG_FORMAT_JSON) {
        json_write_line(record_to_json(record), &line);
    } else {
        buffer_printf(&line, "%s ", clock_format(record->unix_ms).text);
        record_write_text(record, &line);
        buffer_add_text(&line, "\n");
    }
    emit(log->access, &line);
}

uint64_t log_dropped(struct log *log)
{
    return sink_dropped(log->messages) +
           (log->access == log->messages ? 0 : sink_dropped(log->access));
}
