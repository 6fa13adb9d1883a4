#include "layer.h"

#include "retryd/base/account.h"

#include <errno.h>
#include <openssl/err.h>
#include <pthread.h>
#include <sys/socket.h>

enum {
    RECORD_BYTES = 16 * 1024,
    RECORD_OVERHEAD = 64,
    MOST_GATHERED_BYTES = 7 * RECORD_BYTES,
    GUSHING_READ_BYTES = 7 * (RECORD_BYTES + RECORD_OVERHEAD),
};

static struct tls_layer *tls_of(struct stream_layer *layer)
{
    return CONTAINER_OF(layer, struct tls_layer, layer);
}

/* ---- The socket, as OpenSSL sees it ---- */

/* Sends the queued records. Returns false, with errno, if some are left. */
static bool send_records(struct tls_layer *tls)
{
    if (tls->records.len == 0)
        return true;
    struct slice records = buffer_slice(&tls->records);
    ssize_t count = tls->below ? layer_write_all(tls->below, records)
                               : send(tls->stream->fd, records.ptr, records.len, 0);
    if (count < 0)
        return false;
    buffer_drop(&tls->records, (size_t)count);
    errno = EAGAIN;
    return tls->records.len == 0;
}

/* A write never fails, so that an answer can still be read after the peer has stopped reading. */
static int on_write(BIO *bio, const char *bytes, int count)
{
    struct tls_layer *tls = BIO_get_data(bio);
    buffer_add(&tls->records, (struct slice){bytes, (size_t)count});
    if (!tls->gathers)
        send_records(tls);
    return count;
}

static int on_read(BIO *bio, char *bytes, int room)
{
    struct tls_layer *tls = BIO_get_data(bio);
    struct slice early = slice_first(buffer_slice(&tls->early), (size_t)room);
    BIO_clear_retry_flags(bio);
    if (early.len) {
        memcpy(bytes, early.ptr, early.len);
        buffer_drop(&tls->early, early.len);
        return (int)early.len;
    }
    /* A peer that never reads must not have us queue replies to it without end. */
    if (tls->records.len > (size_t)2 * MOST_GATHERED_BYTES) {
        tls->system_error = ENOBUFS;
        return -1;
    }
    ssize_t count = tls->below ? tls->below->read(tls->below, bytes, (size_t)room)
                               : recv(tls->stream->fd, bytes, (size_t)room, 0);
    /* A layer gives one record at a time, however many there are. */
    tls->came_short = tls->below ? count <= 0 : count < room;
    tls->saw_end |= count == 0;
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        BIO_set_retry_read(bio);
    else if (count < 0)
        tls->system_error = errno;
    return (int)count;
}

static long on_control(BIO *bio, int command, long number, void *pointer)
{
    (void)number, (void)pointer;
    const struct tls_layer *tls = BIO_get_data(bio);
    return command == BIO_CTRL_FLUSH || (command == BIO_CTRL_EOF && tls->saw_end);
}

static BIO_METHOD *socket_method;

static void make_socket_method(void)
{
    socket_method = must(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "stream"));
    BIO_meth_set_write(socket_method, on_write);
    BIO_meth_set_read(socket_method, on_read);
    BIO_meth_set_ctrl(socket_method, on_control);
}

/* ---- OpenSSL, as the stream sees it ---- */

/* SSL_get_error() needs the thread's error queue cleared, but clearing an empty queue is slow. */
static void forget_errors(void)
{
    if (ERR_peek_error())
        ERR_clear_error();
}

static bool is_within_record(const struct tls_layer *tls)
{
    return SSL_has_pending(tls->ssl) || strcmp(SSL_rstate_string(tls->ssl), "RB") == 0;
}

static int errno_of(const struct tls_layer *tls)
{
    return tls->system_error ? tls->system_error : ECONNRESET;
}

/* Turns an OpenSSL result that is not positive into what read() would return. */
static ssize_t as_system_call(struct tls_layer *tls, int result)
{
    int error = SSL_get_error(tls->ssl, result);
    if (error == SSL_ERROR_SSL && !tls->error)
        tls->error = ERR_peek_last_error();
    forget_errors();
    tls->layer.ended_abruptly = tls->saw_end;
    if (error == SSL_ERROR_ZERO_RETURN && !(tls->saw_end && is_within_record(tls)))
        return 0;
    errno = error == SSL_ERROR_WANT_READ ? EAGAIN : errno_of(tls);
    return -1;
}

static void run_handshake(struct task *task)
{
    struct tls_layer *tls = CONTAINER_OF(task, struct tls_layer, handshake);
    tls->held_ms += clock_now_ms() - tls->queued_ms;
    task_wake(tls->stream->owner);
    if (!tls->ssl && !tls->begin(tls)) {
        tls->state = FAILED_EARLY;
        return;
    }
    send_records(tls);
    forget_errors();
    int result = SSL_do_handshake(tls->ssl);
    tls->state = result > 0                         ? ESTABLISHED
                 : as_system_call(tls, result) == 0 ? CLOSED_EARLY
                 : errno == EAGAIN                  ? SHAKING_HANDS
                                                    : FAILED_EARLY;
    if (tls->state == SHAKING_HANDS)
        tls->stream->readable = false;
    else
        stream_suspect_input(tls->stream);
}

ssize_t tls_layer_handshake(struct tls_layer *tls)
{
    /* A handshake that has begun holds memory on both sides, so it goes ahead of new ones. */
    if (tls->state <= SHAKING_HANDS && tls->stream->readable && !tls->handshake.queued) {
        tls->queued_ms = clock_now_ms();
        (tls->state == HELLO_IS_DUE ? task_wake : task_wake_first)(&tls->handshake);
    }
    errno = tls->state == FAILED_EARLY ? errno_of(tls) : EAGAIN;
    return tls->state == ESTABLISHED ? 1 : tls->state == CLOSED_EARLY ? 0 : -1;
}

static void charge_read_ahead(struct tls_layer *tls, size_t size)
{
    memory_refund(tls->read_ahead);
    memory_charge(size);
    tls->read_ahead = size;
}

static ssize_t tls_read(struct stream_layer *layer, char *bytes, size_t room)
{
    struct tls_layer *tls = tls_of(layer);
    size_t count = 0;
    int result = 0;
    if (tls->state != ESTABLISHED)
        return tls_layer_handshake(tls);
    if (tls->error || tls->system_error) {
        errno = errno_of(tls);
        return -1;
    }
    if (!tls->unreported)
        send_records(tls);
    forget_errors();
    tls->came_short = layer->is_drained = false;
    size_t ahead = room > SCRATCH_BYTES ? GUSHING_READ_BYTES : 0;
    SSL_set_default_read_buffer_len(tls->ssl, ahead);
    /* Without read-ahead, OpenSSL lets go of its buffer after each record. */
    SSL_set_read_ahead(tls->ssl, room > PIECE_BYTES);
    while (!layer->is_drained && room - count >= RECORD_BYTES &&
           (result = SSL_read(tls->ssl, bytes + count, (int)(room - count))) > 0) {
        count += (size_t)result;
        layer->is_drained = tls->came_short && !SSL_has_pending(tls->ssl);
    }
    ssize_t ending = result > 0 ? 0 : as_system_call(tls, result);
    int error = errno;
    layer->holds_input = !layer->is_drained && is_within_record(tls);
    charge_read_ahead(tls, layer->holds_input ? MAX(ahead, tls->read_ahead) : 0);
    errno = error;
    return count ? (ssize_t)count : ending;
}

/* As with SSL_write(), a write that has blocked must be repeated with the same bytes. */
static ssize_t tls_write(struct stream_layer *layer, struct slice bytes)
{
    struct tls_layer *tls = tls_of(layer);
    if (!tls->unreported) {
        bytes = slice_first(bytes, MOST_GATHERED_BYTES);
        buffer_reserve(&tls->records, bytes.len + (bytes.len / RECORD_BYTES + 1) * RECORD_OVERHEAD);
        forget_errors();
        tls->gathers = true;
        int result = SSL_write(tls->ssl, bytes.ptr, (int)bytes.len);
        tls->gathers = false;
        if (result <= 0)
            return as_system_call(tls, result);
        tls->unreported = (size_t)result;
    }
    if (!send_records(tls))
        return -1;
    ssize_t count = (ssize_t)tls->unreported;
    tls->unreported = 0;
    return count;
}

static bool tls_shut(struct stream_layer *layer)
{
    struct tls_layer *tls = tls_of(layer);
    if (!(SSL_get_shutdown(tls->ssl) & SSL_SENT_SHUTDOWN))
        SSL_shutdown(tls->ssl);
    forget_errors();
    return send_records(tls) || errno != EAGAIN;
}

static void tls_free(struct stream_layer *layer)
{
    struct tls_layer *tls = tls_of(layer);
    task_fini(&tls->handshake);
    SSL_free(tls->ssl);
    if (tls->below)
        tls->below->free(tls->below);
    charge_read_ahead(tls, 0);
    buffer_clear(&tls->early);
    buffer_clear(&tls->records);
    free(tls->role);
    free(tls);
}

SSL_CTX *tls_context_new(const SSL_METHOD *method)
{
    SSL_CTX *context = must(SSL_CTX_new(method));
    SSL_CTX_set_min_proto_version(context,
                                  MAX(TLS1_2_VERSION, SSL_CTX_get_min_proto_version(context)));
    /* Many peers close without a close_notify. The layer says so, and the framing judges it. */
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(context, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_read_ahead(context, 1);
    return context;
}

struct slice tls_protocols(bool with_http2)
{
    return with_http2 ? SLICE("\x02h2\x08http/1.1") : SLICE("\x08http/1.1");
}

struct tls_layer *tls_layer_attach(struct stream *stream, const char *lane_name)
{
    struct tls_layer *tls = xmalloc(sizeof *tls);
    *tls = (struct tls_layer){
        {tls_read, tls_write, tls_shut, tls_free}, .stream = stream, stream->layer};
    task_init(&tls->handshake, stream->owner->loop, run_handshake);
    task_set_lane(&tls->handshake, lane_for(slice_of(lane_name)));
    buffer_move(&tls->early, &stream->in, stream->in.len);
    stream_set_layer(stream, &tls->layer);
    return tls;
}

void tls_layer_make_ssl(struct tls_layer *tls, SSL_CTX *context)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_socket_method);
    tls->ssl = must(SSL_new(context));
    BIO *socket = must(BIO_new(socket_method));
    BIO_set_data(socket, tls);
    BIO_set_init(socket, 1);
    SSL_set_bio(tls->ssl, socket, socket);
    SSL_set_app_data(tls->ssl, tls);
}

struct tls_layer *tls_layer_of(const struct stream *stream)
{
    return stream->layer && stream->layer->read == tls_read ? tls_of(stream->layer) : NULL;
}
