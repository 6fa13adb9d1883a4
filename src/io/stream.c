#include "retryd/io/stream.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/uio.h>
#include <unistd.h>

enum { KEEPALIVE_SECONDS = 60 };

static void on_edge(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    struct stream *stream = context;
    stream->readable |= (what & (EV_READ | EV_CLOSED)) != 0;
    stream->writable |= (what & EV_WRITE) != 0;
    stream->hung_up |= (what & EV_CLOSED) != 0;
    task_wake(stream->owner);
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

void stream_init(struct stream *stream, int fd, struct task *owner)
{
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS);
    int64_t now_ms = clock_now_ms();
    *stream = (struct stream){
        .fd = fd,
        .owner = owner,
        /* Edge-triggered, so that pausing and resuming cost no system call. */
        .event =
            must(event_new(loop_base(owner->loop), fd,
                           EV_READ | EV_WRITE | EV_CLOSED | EV_ET | EV_PERSIST, on_edge, stream)),
        .writable = true,
        .read_ms = now_ms,
        .written_ms = now_ms,
    };
    event_add(stream->event, NULL);
}

void stream_fini(struct stream *stream, bool reset)
{
    if (reset)
        setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
    event_free(stream->event);
    close(stream->fd);
    buffer_clear(&stream->in);
    buffer_clear(&stream->out);
}

void stream_fill(struct stream *stream, size_t limit)
{
    if (!stream->readable || stream->at_end || stream->error || stream->in.len >= limit)
        return;
    char *scratch = loop_scratch(stream->owner->loop);
    ssize_t count = read(stream->fd, scratch, SCRATCH_BYTES);
    if (count < 0 && errno == EAGAIN) {
        stream->readable = false;
        return;
    }
    if (count > 0) {
        buffer_add(&stream->in, (struct slice){scratch, (size_t)count});
        stream->read_ms = clock_now_ms();
    } else if (count < 0) {
        stream->error = errno == EINTR ? 0 : errno;
    } else if (stream->write_failed) {
        /* A failed write has used up the socket's error, which would make a reset read as an end.
         */
        stream->error = ECONNRESET;
    } else {
        stream->at_end = true;
    }
    task_wake(stream->owner);
}

/* Returns how much of the queue and of `bytes` the socket took. */
static size_t write_some(struct stream *stream, struct slice bytes)
{
    struct slice queued = buffer_slice(&stream->out);
    struct iovec parts[] = {{(void *)queued.ptr, queued.len}, {(void *)bytes.ptr, bytes.len}};
    size_t offered = queued.len + bytes.len;
    if (stream->write_failed)
        return offered;
    if (!stream->writable || offered == 0)
        return 0;
    ssize_t count = writev(stream->fd, parts, COUNT_OF(parts));
    if (count < 0 && errno != EAGAIN) {
        stream->write_failed = true;
        task_wake(stream->owner);
        return offered;
    }
    stream->writable = count == (ssize_t)offered;
    if (count > 0)
        stream->written_ms = clock_now_ms();
    return (size_t)MAX(count, 0);
}

void stream_send(struct stream *stream, struct slice bytes)
{
    size_t written = write_some(stream, bytes);
    size_t from_queue = MIN(written, stream->out.len);
    buffer_drop(&stream->out, from_queue);
    buffer_add(&stream->out, slice_skip(bytes, written - from_queue));
}

bool stream_flush(struct stream *stream)
{
    stream_send(stream, SLICE(""));
    return stream->out.len == 0;
}

void stream_shut(struct stream *stream)
{
    if (!stream->shut)
        shutdown(stream->fd, SHUT_WR);
    stream->shut = true;
}

bool stream_is_broken(struct stream *stream)
{
    if (stream->error || stream->write_failed)
        return true;
    struct pollfd probe = {.fd = stream->fd};
    return stream->readable && poll(&probe, 1, 0) == 1 && (probe.revents & POLLERR);
}
