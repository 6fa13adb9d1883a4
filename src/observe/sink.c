#include "sink.h"

#include "retryd/base/memory.h"
#include "retryd/base/thread.h"
#include "retryd/observe/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_BACKLOG_BYTES = 4 * 1024 * 1024,
    REPORT_INTERVAL_MS = 10000,
    /* The pause after a write, in which lines gather so that the next write takes many. */
    GATHER_US = 2000,
    /* How often a blocked writer looks whether it has been redirected. */
    RECHECK_MS = 1000,
};

/* Not a buffer, which would be charged to limits.memory: a blocked log must not slow traffic. */
struct backlog {
    char *bytes;
    size_t len, capacity;
};

struct sink {
    int fd;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct backlog backlog;
    uint64_t dropped, reported;
    int error; /* why the last line was lost; 0 for a full backlog */
    int64_t next_report_ms;
    sink_reporter *report; /* NULL once the owner has gone */
    void *context;
    bool closing, finished;
};

/* Returns how many lines could not be written, with errno set. */
static uint64_t write_lines(int fd, struct slice lines)
{
    while (lines.len) {
        ssize_t written = write(fd, lines.ptr, lines.len);
        if (written > 0)
            lines = slice_skip(lines, (size_t)written);
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, RECHECK_MS);
        else if (errno != EINTR)
            break;
    }
    uint64_t lost = 0;
    for (struct slice line; slice_cut(&lines, '\n', &line);)
        lost++;
    return lost;
}

/* Call this with the lock held. The lock is released while the reporter runs. */
static void report_losses(struct sink *sink, bool at_once)
{
    uint64_t lines = sink->dropped - sink->reported;
    sink_reporter *report = sink->report;
    if (lines == 0 || !report || (!at_once && clock_now_ms() < sink->next_report_ms))
        return;
    const char *cause = sink->error ? strerror(sink->error) : "its reader is blocked or too slow";
    sink->reported = sink->dropped;
    sink->next_report_ms = clock_now_ms() + REPORT_INTERVAL_MS;
    pthread_mutex_unlock(&sink->lock);
    report(sink->context, lines, cause);
    pthread_mutex_lock(&sink->lock);
}

static void write_batch(struct sink *sink)
{
    struct backlog batch = sink->backlog;
    sink->backlog = (struct backlog){0};
    pthread_mutex_unlock(&sink->lock);
    uint64_t lost = write_lines(sink->fd, (struct slice){batch.bytes, batch.len});
    int error = errno;
    free(batch.bytes);
    usleep(GATHER_US);
    pthread_mutex_lock(&sink->lock);
    sink->dropped += lost;
    sink->error = lost ? error : sink->error;
    report_losses(sink, lost == 0);
}

static void *write_backlog(void *context)
{
    struct sink *sink = context;
    HOLD(&sink->lock);
    while (sink->backlog.len || !sink->closing) {
        if (sink->backlog.len)
            write_batch(sink);
        else
            pthread_cond_wait(&sink->changed, &sink->lock);
    }
    sink->finished = true;
    pthread_cond_broadcast(&sink->changed);
    return NULL;
}

struct sink *sink_new(int fd, sink_reporter *report, void *context)
{
    struct sink *sink = xcalloc(sizeof *sink);
    *sink = (struct sink){.fd = fd, .report = report, .context = context};
    pthread_mutex_init(&sink->lock, NULL);
    thread_init_timed_condition(&sink->changed);
    return must(thread_start(&sink->thread, write_backlog, sink) ? sink : NULL);
}

static bool finishes_in_time(struct sink *sink)
{
    int64_t limit_ms = clock_now_ms() + SECOND_MS;
    HOLD(&sink->lock);
    report_losses(sink, true);
    sink->report = NULL;
    sink->closing = true;
    pthread_cond_broadcast(&sink->changed);
    while (!sink->finished && clock_now_ms() < limit_ms)
        thread_wait(&sink->changed, &sink->lock, MAX(0, limit_ms - clock_now_ms()));
    return sink->finished;
}

void sink_free(struct sink *sink)
{
    if (!sink)
        return;
    if (!finishes_in_time(sink)) {
        /* The thread is stuck in write(), and keeps the sink until the process ends. */
        pthread_detach(sink->thread);
        return;
    }
    pthread_join(sink->thread, NULL);
    close(sink->fd);
    free(sink);
}

void sink_redirect(struct sink *sink, int fd)
{
    dup2(fd, sink->fd);
    fcntl(sink->fd, F_SETFD, FD_CLOEXEC);
    close(fd);
}

static void backlog_add(struct backlog *backlog, struct slice line)
{
    if (backlog->len + line.len > backlog->capacity) {
        backlog->capacity = MIN(2 * (backlog->len + line.len), MAX_BACKLOG_BYTES);
        backlog->bytes = xrealloc(backlog->bytes, backlog->capacity);
    }
    memcpy(backlog->bytes + backlog->len, line.ptr, line.len);
    backlog->len += line.len;
}

void sink_write(struct sink *sink, struct slice line)
{
    HOLD(&sink->lock);
    if (sink->backlog.len + line.len <= MAX_BACKLOG_BYTES) {
        backlog_add(&sink->backlog, line);
        pthread_cond_signal(&sink->changed);
        return;
    }
    sink->dropped++;
    sink->error = 0;
    report_losses(sink, false);
}

uint64_t sink_dropped(struct sink *sink)
{
    if (!sink)
        return 0;
    HOLD(&sink->lock);
    return sink->dropped;
}
