#include "sink.h"

#include "retryd/base/buffer.h"

#include "retryd/base/thread.h"
#include <errno.h>
#include <poll.h>
#include <unistd.h>

enum { MAX_BACKLOG_BYTES = 4 * 1024 * 1024 };

struct sink {
    int fd;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct buffer backlog;
    uint64_t dropped;
    bool closing, finished;
};

/* Returns how many lines could not be written. */
static uint64_t write_lines(int fd, struct slice lines)
{
    while (lines.len) {
        ssize_t written = write(fd, lines.ptr, lines.len);
        if (written > 0)
            lines = slice_skip(lines, (size_t)written);
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            break;
    }
    uint64_t lost = 0;
    for (struct slice line; slice_cut(&lines, '\n', &line);)
        lost++;
    return lost;
}

static void *write_backlog(void *context)
{
    struct sink *sink = context;
    pthread_mutex_lock(&sink->lock);
    while (sink->backlog.len || !sink->closing) {
        if (sink->backlog.len == 0) {
            pthread_cond_wait(&sink->changed, &sink->lock);
            continue;
        }
        struct buffer batch = {0};
        buffer_move(&batch, &sink->backlog, sink->backlog.len);
        pthread_mutex_unlock(&sink->lock);
        uint64_t lost = write_lines(sink->fd, buffer_slice(&batch));
        buffer_clear(&batch);
        pthread_mutex_lock(&sink->lock);
        sink->dropped += lost;
    }
    sink->finished = true;
    pthread_cond_broadcast(&sink->changed);
    pthread_mutex_unlock(&sink->lock);
    return NULL;
}

struct sink *sink_new(int fd)
{
    struct sink *sink = xcalloc(sizeof *sink);
    sink->fd = fd;
    pthread_mutex_init(&sink->lock, NULL);
    pthread_cond_init(&sink->changed, NULL);
    return must(thread_start(&sink->thread, write_backlog, sink) ? sink : NULL);
}

void sink_free(struct sink *sink)
{
    if (!sink)
        return;
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec++;
    pthread_mutex_lock(&sink->lock);
    sink->closing = true;
    pthread_cond_broadcast(&sink->changed);
    int error = 0;
    while (!sink->finished && !error)
        error = pthread_cond_timedwait(&sink->changed, &sink->lock, &limit);
    bool finished = sink->finished;
    pthread_mutex_unlock(&sink->lock);
    if (!finished) {
        /* The thread is stuck in write(), and keeps the sink until the process ends. */
        pthread_detach(sink->thread);
        return;
    }
    pthread_join(sink->thread, NULL);
    close(sink->fd);
    free(sink);
}

void sink_write(struct sink *sink, struct slice line)
{
    pthread_mutex_lock(&sink->lock);
    if (sink->backlog.len + line.len > MAX_BACKLOG_BYTES)
        sink->dropped++;
    else
        buffer_add(&sink->backlog, line);
    pthread_cond_signal(&sink->changed);
    pthread_mutex_unlock(&sink->lock);
}

uint64_t sink_dropped(struct sink *sink)
{
    if (!sink)
        return 0;
    pthread_mutex_lock(&sink->lock);
    uint64_t dropped = sink->dropped;
    pthread_mutex_unlock(&sink->lock);
    return dropped;
}
