#include "retryd/observe/log.h"

#include "retryd/observe/clock.h"
#include "sink.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

struct log {
    _Atomic(enum log_level) level;
    _Atomic(enum log_format) format;
    bool in_journal;
    struct sink *messages;
    _Atomic(struct sink *) file;   /* NULL until the access log has needed a sink of its own */
    _Atomic(struct sink *) access; /* `messages`, `file`, or NULL when it is off */
};

static const struct {
    const char *name;
    int priority;
} levels[] = {
    [LOG_LEVEL_ERROR] = {"error", LOG_ERR},
    [LOG_LEVEL_WARNING] = {"warning", LOG_WARNING},
    [LOG_LEVEL_INFO] = {"info", LOG_INFO},
    [LOG_LEVEL_DEBUG] = {"debug", LOG_DEBUG},
};

/* JOURNAL_STREAM is inherited, so systemd.exec(5) says to compare it with the descriptor. */
static bool stderr_is_journal(void)
{
    const char *named = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!named || fstat(STDERR_FILENO, &status) != 0)
        return false;
    char *own = xformat("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    bool same = strcmp(own, named) == 0;
    free(own);
    return same;
}

static void on_messages_lost(void *log, uint64_t lines, const char *cause)
{
    log_message(log, LOG_LEVEL_WARNING, "stderr has dropped lines, %" PRIu64 " this time: %s",
                lines, cause);
}

static void on_records_lost(void *log, uint64_t lines, const char *cause)
{
    log_message(log, LOG_LEVEL_WARNING,
                "the access log has dropped lines, %" PRIu64 " this time: %s", lines, cause);
}

struct log *log_new(void)
{
    struct log *log = xcalloc(sizeof *log);
    log->in_journal = stderr_is_journal();
    log->messages = sink_new(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0), on_messages_lost, log);
    return log;
}

void log_free(struct log *log)
{
    sink_free(log->file);
    sink_free(log->messages);
    free(log);
}

static int open_access_log(const char *path)
{
    if (strcmp(path, "stdout") == 0)
        return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    /* Without O_NONBLOCK, a FIFO that nobody reads would hang the start. */
    return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK, 0640);
}

bool log_configure(struct log *log, const struct log_config *config, struct buffer *why)
{
    bool to_stderr = strcmp(config->access, "stderr") == 0;
    bool to_file = !to_stderr && strcmp(config->access, "off") != 0;
    if (to_file || log->file) {
        /* A file that is no longer the log is let go of, so that it can be deleted. */
        int fd = open_access_log(to_file ? config->access : "/dev/null");
        if (fd < 0)
            return complain(why, "cannot open the access log %s: %s", config->access,
                            strerror(errno));
        if (log->file)
            sink_redirect(log->file, fd);
        else
            log->file = sink_new(fd, on_records_lost, log);
    }
    log->level = config->level;
    log->format = config->format;
    if (to_file)
        log->access = log->file;
    else
        log->access = to_stderr ? log->messages : NULL;
    return true;
}

static void emit(struct sink *sink, struct buffer *line)
{
    sink_write(sink, buffer_slice(line));
    buffer_clear(line);
}

void log_message(struct log *log, enum log_level level, const char *format, ...)
{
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
    if (log->in_journal)
        buffer_printf(&line, "<%d>", levels[level].priority);
    if (log->format == LOG_FORMAT_JSON)
        json_write_line(json_pack("{ss ss ss}", "time", time.text, "level", levels[level].name,
                                  "message", buffer_text(&message)),
                        &line);
    else if (log->in_journal) /* the journal keeps the time and the level itself */
        buffer_printf(&line, "%s\n", buffer_text(&message));
    else
        buffer_printf(&line, "%s %s: %s\n", time.text, levels[level].name, buffer_text(&message));
    emit(log->messages, &line);
    buffer_clear(&raw);
    buffer_clear(&message);
}

void log_notice(struct log *log, const char *text)
{
    struct buffer line = {0};
    buffer_add_text(&line, "retryd: ");
    buffer_add_printable(&line, slice_of(text));
    buffer_add_text(&line, "\n");
    emit(log->messages, &line);
}

void log_access(struct log *log, const struct record *record)
{
    struct sink *sink = log->access;
    if (!sink)
        return;
    struct buffer line = {0};
    if (log->format == LOG_FORMAT_JSON) {
        json_write_line(record_to_json(record), &line);
    } else {
        buffer_add_text(&line, clock_format(record->unix_ms).text);
        buffer_add_text(&line, " ");
        record_write_text(record, &line);
        buffer_add_text(&line, "\n");
    }
    emit(sink, &line);
}

uint64_t log_dropped(struct log *log)
{
    return sink_dropped(log->messages) + sink_dropped(log->file);
}

void log_notes(struct log *log, const struct config_notes *notes)
{
    for (size_t i = 0; i < notes->count; i++) {
        const struct config_note *note = &notes->items[i];
        log_message(log, note->is_error ? LOG_LEVEL_ERROR : LOG_LEVEL_WARNING, "%s: %s",
                    note->origin, note->message);
    }
}
