#include "retryd/io/stream.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/uio.h>
#include <unistd.h>

enum { KEEPALIVE_SECONDS = 60, MAX_UNSENT_BYTES = 256 * 1024 };

static void on_edge(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    struct stream *stream = context;
    /* A layer may have to write in order to read, and the other way round. */
    stream->readable |= stream->layer || (what & (EV_READ | EV_CLOSED));
    stream->writable |= stream->layer || (what & EV_WRITE);
    stream->hung_up |= (what & EV_CLOSED) != 0;
    task_wake(stream->owner);
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

void socket_tune(int fd)
{
    /* Megabytes of unsent data in the kernel would make a slow peer look like a silent one. */
    set_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, MAX_UNSENT_BYTES);
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS);
}

void stream_init(struct stream *stream, int fd, struct task *owner)
{
    socket_tune(fd);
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
    if (stream->layer)
        stream->layer->free(stream->layer);
    close(stream->fd);
    buffer_clear(&stream->in);
    buffer_clear(&stream->out);
}

struct stream *stream_new(int fd, struct task *owner)
{
    struct stream *stream = xcalloc(sizeof *stream);
    stream_init(stream, fd, owner);
    return stream;
}

void stream_free(struct stream *stream, bool reset)
{
    if (stream)
        stream_fini(stream, reset);
    free(stream);
}

void stream_set_layer(struct stream *stream, struct stream_layer *layer)
{
    stream->layer = layer;
    stream->readable = true; /* the layer may hold bytes that the socket no longer does */
}

void stream_fill(struct stream *stream, size_t limit)
{
    if (!stream->readable || stream->at_end || stream->error || stream->in.len >= limit)
        return;
    char *scratch = loop_scratch(stream->owner->loop);
    ssize_t count = stream->layer ? stream->layer->read(stream->layer, scratch, SCRATCH_BYTES)
                                  : read(stream->fd, scratch, SCRATCH_BYTES);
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

/* Like writev() for a layer, which takes a record at a time. */
static ssize_t write_through_layer(struct stream_layer *layer, struct slice bytes)
{
    size_t done = 0;
    while (done < bytes.len) {
        ssize_t count = layer->write(layer, slice_skip(bytes, done));
        if (count == 0)
            errno = EPIPE;
        if (count <= 0)
            return done && errno == EAGAIN ? (ssize_t)done : -1;
        done += (size_t)count;
    }
    return (ssize_t)done;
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
    ssize_t count = stream->layer ? write_through_layer(stream->layer, queued.len ? queued : bytes)
                                  : writev(stream->fd, parts, COUNT_OF(parts));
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
    if (stream->layer && stream->out.len) {
        buffer_add(&stream->out, bytes);
        bytes = SLICE("");
    }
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
    struct stream_layer *layer = stream->layer;
    if (stream->shut || (layer && layer->shut && !layer->shut(layer)))
        return;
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
