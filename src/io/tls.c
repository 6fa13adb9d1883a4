#include "retryd/io/tls.h"

#include <errno.h>
#include <openssl/err.h>

struct tls_layer {
    struct stream_layer layer;
    SSL *ssl;
    int fd;
    bool reads_from_memory;
    const char *error;
};

static struct tls_layer *tls_of(struct stream_layer *layer)
{
    return CONTAINER_OF(layer, struct tls_layer, layer);
}

/* Turns an OpenSSL result into that of read() or write(). */
static ssize_t as_system_call(struct tls_layer *tls, int result)
{
    int error = result > 0 ? SSL_ERROR_NONE : SSL_get_error(tls->ssl, result);
    if (error == SSL_ERROR_NONE || error == SSL_ERROR_ZERO_RETURN)
        return MAX(result, 0);
    if (error == SSL_ERROR_SSL)
        tls->error = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    errno = error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE ? EAGAIN : ECONNRESET;
    return -1;
}

static ssize_t tls_read(struct stream_layer *layer, char *bytes, size_t room)
{
    struct tls_layer *tls = tls_of(layer);
    ERR_clear_error();
    int result = SSL_read(tls->ssl, bytes, (int)room);
    if (result < 0 && tls->reads_from_memory && SSL_want_read(tls->ssl)) {
        tls->reads_from_memory = false;
        SSL_set0_rbio(tls->ssl, must(BIO_new_socket(tls->fd, BIO_NOCLOSE)));
        result = SSL_read(tls->ssl, bytes, (int)room);
    }
    return as_system_call(tls, result);
}

static ssize_t tls_write(struct stream_layer *layer, struct slice bytes)
{
    struct tls_layer *tls = tls_of(layer);
    ERR_clear_error();
    return as_system_call(tls, SSL_write(tls->ssl, bytes.ptr, (int)MIN(bytes.len, INT32_MAX)));
}

static bool tls_shut(struct stream_layer *layer)
{
    struct tls_layer *tls = tls_of(layer);
    bool blocked = SSL_shutdown(tls->ssl) < 0 && SSL_want_write(tls->ssl);
    ERR_clear_error();
    return !blocked;
}

static void tls_free(struct stream_layer *layer)
{
    SSL_free(tls_of(layer)->ssl);
    free(tls_of(layer));
}

static int on_protocols_offered(SSL *ssl, const unsigned char **chosen, unsigned char *length,
                                const unsigned char *offered, unsigned offered_length,
                                void *context)
{
    (void)ssl, (void)context;
    static const unsigned char ours[] = "\x08http/1.1";
    return SSL_select_next_proto((unsigned char **)chosen, length, ours, sizeof ours - 1, offered,
                                 offered_length) == OPENSSL_NPN_NEGOTIATED
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_NOACK;
}

SSL_CTX *tls_server_context_new(void)
{
    SSL_CTX *context = must(SSL_CTX_new(TLS_server_method()));
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    /* Many clients close without a close_notify. A request's framing shows a cut anyway. */
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF); /* tickets need no memory */
    SSL_CTX_set_alpn_select_cb(context, on_protocols_offered, NULL);
    return context;
}

void stream_accept_tls(struct stream *stream, SSL_CTX *context, X509 *certificate, EVP_PKEY *key)
{
    struct tls_layer *tls = xcalloc(sizeof *tls);
    *tls = (struct tls_layer){
        .layer = {tls_read, tls_write, tls_shut, tls_free},
        .ssl = must(SSL_new(context)),
        .fd = stream->fd,
        .reads_from_memory = true,
    };
    BIO *start = must(BIO_new(BIO_s_mem()));
    BIO_write(start, buffer_slice(&stream->in).ptr, (int)stream->in.len);
    buffer_clear(&stream->in);
    SSL_set_bio(tls->ssl, start, must(BIO_new_socket(stream->fd, BIO_NOCLOSE)));
    SSL_use_cert_and_key(tls->ssl, certificate, key, NULL, 1);
    SSL_set_accept_state(tls->ssl);
    stream_set_layer(stream, &tls->layer);
}

const char *stream_tls_error(const struct stream *stream)
{
    return tls_of(stream->layer)->error;
}
