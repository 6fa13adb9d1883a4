/* A connected socket with a queue in each direction. It wakes its owner whenever something can be
 * done. Except for one read (see `owed`), it does nothing unless the owner calls it. */
#pragma once

#include "retryd/base/buffer.h"
#include "retryd/io/loop.h"

/* Stands between a stream and its socket, as TLS does. It reads and writes like the system calls.
 */
struct stream_layer {
    ssize_t (*read)(struct stream_layer *layer, char *bytes, size_t room);
    ssize_t (*write)(struct stream_layer *layer, struct slice bytes);
    bool (*shut)(struct stream_layer *layer); /* false: call again later. May be NULL. */
    void (*free)(struct stream_layer *layer);
    bool is_drained;     /* the last read emptied the layer, and its read of the socket was short */
    bool holds_input;    /* it has input that it cannot hand out yet */
    bool ended_abruptly; /* the peer has closed without the layer's own goodbye */
};

/* Writes until the layer has all of `bytes` or blocks; it takes only so much at a time. */
ssize_t layer_write_all(struct stream_layer *layer, struct slice bytes);

struct stream {
    int fd;
    int error; /* an errno; reading is over, and not because the peer had finished */
    struct stream_layer *layer; /* or NULL */
    struct task *owner;
    struct event *event;
    struct buffer in; /* the owner takes from this */
    /* The input that follows `in`, or NULL. While there is one, each read takes all that the socket
     * has. The owner may set it, and the stream frees it once it is empty. */
    struct overflow *overflow;
    struct buffer out; /* what the socket has not taken yet; the owner may add to it */
    bool readable, writable, hung_up;
    /* The last read came up short, which all but proves that the socket is empty. A reset may be
     * right behind those bytes, so the socket counts as readable until another read or a write. */
    bool drained;
    /* A read that finds nothing is owed, and the loop makes it when input comes. Reading from many
     * sockets in a row costs less than with their owners' work in between. */
    enum { READ_NOT_OWED, READ_OWED, READ_MADE } owed;
    bool is_gushing;                /* the last read took as much as it had room for */
    bool at_end;                    /* the peer has finished sending, and `in` has all of it */
    bool has_written;               /* the socket has taken some bytes */
    bool shut;                      /* we have finished sending */
    bool write_failed;              /* what is sent from now on is discarded */
    bool may_hold_pipe, holds_pipe; /* the owner sets `may_hold_pipe` */
    int splice_bytes;               /* how many to splice into it at once */
    int pipe[2];
    int piped;                   /* bytes in the pipe, which go out before `out` */
    int64_t read_ms, written_ms; /* when bytes last moved */
};

/* Takes the descriptor, which must be non-blocking. */
void stream_init(struct stream *stream, int fd, struct task *owner);
/* Closes the socket. With `reset`, the peer sees an error and not an end. */
void stream_fini(struct stream *stream, bool reset);

/* Like stream_init() and stream_fini(), for a stream on the heap. Freeing NULL does nothing. */
struct stream *stream_new(int fd, struct task *owner);
void stream_free(struct stream *stream, bool reset);
/* Returns the descriptor, which is then the caller's. The stream goes on as a broken one. */
int stream_give_up_socket(struct stream *stream);
/* Puts a layer on the stream, which then owns it. */
void stream_set_layer(struct stream *stream, struct stream_layer *layer);

/* Reads once, unless `in` already holds `limit` bytes. Wakes the owner again if more may follow. */
void stream_fill(struct stream *stream, size_t limit);
/* Like stream_fill(), but with no wake if the read leaves the stream `drained`. It is for an owner
 * that may have all that it wants. */
void stream_read(struct stream *stream, size_t limit);
/* Whether a read might bring something now. */
bool stream_may_read(const struct stream *stream);
/* Makes the next read ask the socket, even if the loop has reported no input on it. */
void stream_suspect_input(struct stream *stream);
/* Writes what is queued and then `bytes`, and queues what the socket refuses. */
void stream_send(struct stream *stream, struct slice bytes);
/* Discards all output from now on, as a write that fails does. It is for a peer that could take
 * what follows for something that it has missed. */
void stream_mute(struct stream *stream);
/* Whether output is queued, in `out` or in the stream's pipe. */
bool stream_has_queue(const struct stream *stream);
/* Whether the socket has taken all that it will for now. */
bool stream_is_full(const struct stream *stream);
/* Whether the owner should fetch more to send on this stream. When memory is tight this asks the
 * kernel, so that a slow peer has nothing queued at all. */
bool stream_has_room(struct stream *stream);
/* Whether the kernel has sent all that it was given, so that a reset would destroy none of it. If
 * not, the owner is woken when it has. It is for a stream that has nothing more to send. */
bool stream_has_sent_all(struct stream *stream);
/* Whether there is input, or an end, that the loop may not have seen yet. */
bool stream_has_news(const struct stream *stream);
/* How much input has arrived, in `in` and in the socket. */
int64_t stream_unread_bytes(const struct stream *stream);
/* Gives the stream's pipe back to the loop, and discards the bytes in it. */
void stream_drop_pipe(struct stream *stream);
/* Writes what is queued, and returns whether all of it has gone. */
bool stream_flush(struct stream *stream);
/* Ends our direction. Call it once nothing is queued, and on each wake until `shut`. */
void stream_shut(struct stream *stream);
/* Like stream_shut(), but skips the layer's own goodbye, such as TLS's close_notify. */
void stream_shut_socket(struct stream *stream);

/* Whether both streams are plain sockets, and `from` has handed out all that it has read. */
bool stream_can_splice(const struct stream *from, const struct stream *to);
/* Like a fill of up to `most` bytes and a send of them, but the kernel moves them without a copy.
 * Does nothing while `to` is full. Returns how many bytes it took from `from`. Bytes that the
 * kernel would not move are left in `from->in`. */
int64_t stream_splice(struct stream *from, struct stream *to, int64_t most);

/* If TCP's urgent byte is next in `from`, sends it as one. Both must be plain sockets, with nothing
 * queued between them. */
void stream_pass_urgent_byte(struct stream *from, struct stream *to);
/* Whether the peer is known to have closed its side or the connection, even if some of its bytes
 * are unread. */
bool stream_peer_has_left(const struct stream *stream);
/* Whether the connection has failed, even if unread bytes stand before the error. */
bool stream_is_broken(struct stream *stream);
