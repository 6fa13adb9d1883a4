#include "retryd/io/stream.h"

#include "retryd/base/account.h"
#include "retryd/io/idle.h"
#include "retryd/io/overflow.h"
#include "retryd/os/sockets.h"

#include <assert.h>
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    KEEPALIVE_SECONDS = 60,
    MAX_UNSENT_BYTES = 256 * 1024,
    /* Enough for most messages. The rest of a larger one can often be spliced, and not copied. */
    FIRST_READ_BYTES = 8 * 1024,
    LAYER_READ_BYTES = 128 * 1024,
    SMALLEST_SPLICE_BYTES = 64 * 1024,
    /* Up to this size, joining two buffers costs less than using sendmsg() in place of send(). */
    MAX_JOINED_BYTES = 4096,
    /* Moving BULK_BYTES puts the owner in the bulk lane, and under TRICKLE_BYTES takes it out. */
    BULK_BYTES = 16 * 1024,
    TRICKLE_BYTES = 1024,
};

static void read_once(struct stream *stream);

static void on_edge(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    struct stream *stream = context;
    /* A layer may have to write in order to read, and the other way round. */
    stream->readable |= stream->layer || (what & (EV_READ | EV_CLOSED));
    stream->drained &= !(what & (EV_READ | EV_CLOSED));
    stream->writable |= stream->layer || (what & EV_WRITE);
    stream->hung_up |= (what & EV_CLOSED) != 0;
    if (stream->owed == READ_OWED && stream->readable && stream->owner->lane == LANE_PROMPT &&
        !memory_is_tight()) {
        read_once(stream);
        stream->owed = stream->in.len ? READ_MADE : READ_NOT_OWED;
    }
    task_wake(stream->owner);
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

static void tune(int fd)
{
    /* Megabytes of unsent data in the kernel would make a slow peer look like a silent one. */
    set_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, MAX_UNSENT_BYTES);
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    os_set_keepalive_idle(fd, KEEPALIVE_SECONDS);
}

void stream_init(struct stream *stream, int fd, struct task *owner)
{
    tune(fd);
    int64_t now_ms = clock_now_ms();
    *stream = (struct stream){
        .fd = fd,
        .owner = owner,
        /* Edge-triggered, so that pausing and resuming cost no system call. */
        .event = must(event_new(loop_base(owner->loop), fd,
                                EV_READ | EV_WRITE | (os_reports_early_close ? EV_CLOSED : 0) |
                                    EV_ET | EV_PERSIST,
                                on_edge, stream)),
        .writable = true,
        .splice_bytes = SMALLEST_SPLICE_BYTES,
        .read_ms = now_ms,
        .written_ms = now_ms,
    };
    event_add(stream->event, NULL);
    descriptors_count(+1);
}

void stream_fini(struct stream *stream, bool reset)
{
    if (reset)
        setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
    event_free(stream->event);
    stream_drop_pipe(stream);
    if (stream->layer)
        stream->layer->free(stream->layer);
    close(stream->fd);
    descriptors_count(-1);
    overflow_free(stream->overflow);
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

int stream_give_up_socket(struct stream *stream)
{
    int fd = stream->fd;
    event_del(stream->event);
    stream->fd = -1;
    stream->write_failed = true;
    stream->error = ECONNRESET;
    return fd;
}

void stream_set_layer(struct stream *stream, struct stream_layer *layer)
{
    stream->layer = layer;
    stream_suspect_input(stream); /* the layer may hold bytes that the socket no longer does */
}

bool stream_may_read(const struct stream *stream)
{
    return (stream->readable || stream->overflow) && !stream->at_end && !stream->error;
}

static void note_move(struct stream *stream, ssize_t count)
{
    if (count >= BULK_BYTES)
        task_set_lane(stream->owner, LANE_BULK);
    else if (count > 0 && count < TRICKLE_BYTES && stream->owner->lane != LANE_PROMPT)
        task_set_lane(stream->owner, LANE_PROMPT);
}

/* Records the result of a read, with errno. Returns false if the read would have blocked. */
static bool note_read(struct stream *stream, ssize_t count)
{
    stream->drained = stream->is_gushing = false;
    if (count < 0 && errno == EAGAIN) {
        stream->readable = false;
        return false;
    }
    note_move(stream, count);
    if (count > 0)
        stream->read_ms = clock_catch_up(); /* or a wait that follows would end early */
    else if (count < 0)
        stream->error = errno == EINTR ? 0 : errno;
    else if (stream->write_failed) /* the write used up the error, so a reset reads as an end */
        stream->error = ECONNRESET;
    else
        stream->at_end = true;
    return true;
}

/* A layer has made one copy already, so a large read from it goes straight into `in`. */
static void read_once(struct stream *stream)
{
    struct stream_layer *layer = stream->layer;
    ssize_t room = (ssize_t)memory_fit(layer && stream->is_gushing   ? LAYER_READ_BYTES
                                       : layer || stream->is_gushing ? SCRATCH_BYTES
                                                                     : FIRST_READ_BYTES);
    bool is_direct = room > SCRATCH_BYTES;
    char *place =
        is_direct ? buffer_reserve(&stream->in, (size_t)room) : loop_scratch(stream->owner->loop);
    ssize_t count = layer ? layer->read(layer, place, room) : recv(stream->fd, place, room, 0);
    bool is_news = note_read(stream, count);
    if (is_direct)
        stream->in.len += (size_t)MAX(count, 0);
    else
        buffer_add(&stream->in, (struct slice){place, (size_t)MAX(count, 0)});
    if (stream->in.len == 0)
        buffer_clear(&stream->in);
    if (!is_news)
        return;
    stream->is_gushing = layer ? count >= SCRATCH_BYTES / 2 : count == room;
    stream->drained = os_reports_early_close && count > 0 &&
                      (layer ? layer->is_drained : count < room) && !stream->hung_up;
    if (!stream->drained)
        task_wake(stream->owner);
}

/* The end of the socket's input is not the stream's yet. It is met again after the overflow. */
static void read_into_overflow(struct stream *stream)
{
    struct buffer earlier = stream->in;
    stream->in = (struct buffer){0};
    read_once(stream);
    overflow_add(stream->overflow, &stream->in);
    stream->in = earlier;
    if (stream->at_end || stream->error) {
        stream->write_failed |= stream->error != 0;
        stream->hung_up = true;
        stream->readable = stream->at_end = false;
        stream->error = 0;
    }
}

static void read_through_overflow(struct stream *stream, size_t limit)
{
    stream->owed = READ_NOT_OWED;
    if (overflow_has_room(stream->overflow) && stream->readable)
        read_into_overflow(stream);
    if (stream->in.len >= limit)
        return;
    enum spool_reading reading = overflow_take(stream->overflow, &stream->in);
    if (reading == SPOOL_HAS_MORE)
        return;
    overflow_free(stream->overflow);
    stream->overflow = NULL;
    stream->error = reading == SPOOL_UNREADABLE ? EIO : 0;
    stream_suspect_input(stream);
    task_wake(stream->owner);
}

void stream_read(struct stream *stream, size_t limit)
{
    if (stream->overflow) {
        read_through_overflow(stream, limit);
        return;
    }
    bool is_made = stream->owed == READ_MADE;
    bool is_waiting = !stream->readable && stream->in.len == 0;
    stream->owed = is_waiting && !stream->at_end && !stream->error ? READ_OWED : READ_NOT_OWED;
    if (is_made && !stream->drained)
        task_wake(stream->owner);
    else if (!is_made && stream_may_read(stream) && stream->in.len < limit)
        read_once(stream);
}

void stream_fill(struct stream *stream, size_t limit)
{
    size_t before = stream->owed == READ_MADE ? 0 : stream->in.len;
    stream_read(stream, limit);
    if (stream->in.len > before)
        task_wake(stream->owner);
}

void stream_suspect_input(struct stream *stream)
{
    stream->readable = true;
    stream->drained = false;
    stream->owed = READ_NOT_OWED;
}

static void note_write(struct stream *stream, ssize_t count)
{
    note_move(stream, count);
    stream->written_ms = clock_now_ms();
    stream->has_written = true;
    stream->readable &= !stream->drained; /* so there was no reset */
    stream->drained = false;
}

void stream_mute(struct stream *stream)
{
    stream->write_failed = true;
    stream_suspect_input(stream); /* what the peer sent before a reset can still be read */
    task_wake(stream->owner);
}

ssize_t layer_write_all(struct stream_layer *layer, struct slice bytes)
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

/* send() and recv() are cheaper than write() and read(), which pass through the file layer. */
static ssize_t send_both(int fd, struct slice first, struct slice second)
{
    struct iovec parts[] = {{(void *)first.ptr, first.len}, {(void *)second.ptr, second.len}};
    if (first.len && second.len)
        return sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)}, 0);
    return send(fd, first.len ? first.ptr : second.ptr, first.len + second.len, 0);
}

bool stream_has_queue(const struct stream *stream)
{
    return stream->out.len || stream->piped;
}

bool stream_is_full(const struct stream *stream)
{
    return stream_has_queue(stream) || !stream->writable;
}

bool stream_has_room(struct stream *stream)
{
    /* The poll also makes the kernel report when there is room again. */
    if (!stream_is_full(stream) && memory_is_tight())
        stream->writable = poll(&(struct pollfd){stream->fd, POLLOUT}, 1, 0) != 0;
    return !stream_is_full(stream) || stream->write_failed;
}

bool stream_has_sent_all(struct stream *stream)
{
    set_option(stream->fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, 1);
    return stream->write_failed || poll(&(struct pollfd){stream->fd, POLLOUT}, 1, 0) != 0;
}

bool stream_has_news(const struct stream *stream)
{
    return stream->overflow || poll(&(struct pollfd){stream->fd, POLLIN}, 1, 0) != 0;
}

int64_t stream_unread_bytes(const struct stream *stream)
{
    int bytes = 0;
    ioctl(stream->fd, FIONREAD, &bytes);
    return (int64_t)stream->in.len + bytes;
}

void stream_drop_pipe(struct stream *stream)
{
    if (stream->holds_pipe)
        loop_take_pipe_back(stream->owner->loop, stream->pipe);
    stream->holds_pipe = false;
    stream->piped = 0;
}

/* Returns how many of the pipe's `count` bytes are left in it. */
static ssize_t send_from_pipe(struct stream *stream, const int *pipe, ssize_t count)
{
    ssize_t written = os_splice(pipe[0], stream->fd, (size_t)count);
    if (written > 0)
        note_write(stream, written);
    else if (written < 0 && errno != EAGAIN)
        stream_mute(stream);
    return count - MAX(written, 0);
}

/* Returns whether the pipe is empty. It loops since splice() may stop short of a full socket, and
 * only EAGAIN brings a wake. */
static bool empty_pipe(struct stream *stream)
{
    while (stream->piped && stream->writable && !stream->write_failed) {
        int left = (int)send_from_pipe(stream, stream->pipe, stream->piped);
        stream->writable = left < stream->piped;
        stream->piped = left;
    }
    if (stream->piped && stream->write_failed)
        stream_drop_pipe(stream);
    return stream->piped == 0;
}

/* Returns how much of the queue and of `bytes` the socket took. */
static size_t write_some(struct stream *stream, struct slice bytes)
{
    struct slice queued = buffer_slice(&stream->out);
    size_t offered = queued.len + bytes.len;
    if (!empty_pipe(stream))
        return 0;
    if (stream->write_failed)
        return offered;
    if (!stream->writable || offered == 0)
        return 0;
    ssize_t count = stream->layer ? layer_write_all(stream->layer, queued.len ? queued : bytes)
                                  : send_both(stream->fd, queued, bytes);
    if (count < 0 && errno != EAGAIN) {
        stream_mute(stream);
        return offered;
    }
    stream->writable = count == (ssize_t)offered;
    if (count > 0)
        note_write(stream, count);
    return (size_t)MAX(count, 0);
}

void stream_send(struct stream *stream, struct slice bytes)
{
    if (stream->out.len && (stream->layer || bytes.len <= MAX_JOINED_BYTES)) {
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
    if (stream_has_queue(stream))
        stream_send(stream, SLICE(""));
    return !stream_has_queue(stream);
}

void stream_shut_socket(struct stream *stream)
{
    if (!stream->shut)
        shutdown(stream->fd, SHUT_WR);
    stream->shut = true;
}

void stream_shut(struct stream *stream)
{
    struct stream_layer *layer = stream->layer;
    if (!stream->shut && (!layer || !layer->shut || layer->shut(layer)))
        stream_shut_socket(stream);
}

bool stream_can_splice(const struct stream *from, const struct stream *to)
{
    return os_can_splice && !from->layer && !to->layer && from->in.len == 0 && !from->overflow &&
           !to->write_failed;
}

/* What the socket has refused is best left in the pipe. A copy costs more than all the splicing. */
static void keep_rest(struct stream *to, const int *pipe, ssize_t left)
{
    struct loop *loop = to->owner->loop;
    to->holds_pipe = to->holds_pipe || (to->may_hold_pipe && loop_lend_pipe(loop, to->pipe));
    if (to->holds_pipe) {
        to->piped = (int)left;
        return;
    }
    buffer_reserve(&to->out, (size_t)left);
    for (ssize_t got = 0; left > 0; left -= got) {
        got = read(pipe[0], loop_scratch(loop), SCRATCH_BYTES);
        assert(got > 0);
        buffer_add(&to->out, (struct slice){loop_scratch(loop), (size_t)got});
    }
}

int64_t stream_splice(struct stream *from, struct stream *to, int64_t most)
{
    if (!stream_may_read(from) || !stream_flush(to))
        return 0;
    const int *pipe = to->holds_pipe ? to->pipe : loop_pipe(from->owner->loop);
    ssize_t count = os_splice(from->fd, pipe[1], memory_fit((size_t)MIN(most, to->splice_bytes)));
    /* splice() stops at TCP urgent data as if nothing followed. Only a read gets past it. */
    if (count == 0 || (count < 0 && errno == EAGAIN)) {
        stream_fill(from, 1);
        return 0;
    }
    note_read(from, count);
    task_wake(from->owner);
    if (count <= 0)
        return 0;
    ssize_t left = send_from_pipe(to, pipe, count);
    if (left)
        keep_rest(to, pipe, left);
    /* Since it may have to be copied and held, only a fast peer gets large pieces. */
    ssize_t next = !left            ? MAX(2 * count, to->splice_bytes)
                   : to->holds_pipe ? to->splice_bytes
                                    : count - left;
    to->splice_bytes = (int)MIN(MAX(next, SMALLEST_SPLICE_BYTES), PIPE_BYTES);
    stream_flush(to);
    return count;
}

bool stream_peer_has_left(const struct stream *stream)
{
    return stream->at_end || stream->hung_up || stream->error || stream->write_failed;
}

bool stream_is_broken(struct stream *stream)
{
    if (stream->error || stream->write_failed)
        return true;
    struct pollfd probe = {.fd = stream->fd};
    bool is_broken = stream->readable && poll(&probe, 1, 0) == 1 && (probe.revents & POLLERR);
    stream->hung_up |= is_broken;
    return is_broken;
}

void stream_pass_urgent_byte(struct stream *from, struct stream *to)
{
    char byte = 0;
    if (from->readable && sockatmark(from->fd) == 1 && recv(from->fd, &byte, 1, MSG_OOB) == 1)
        send(to->fd, &byte, 1, MSG_OOB);
}
