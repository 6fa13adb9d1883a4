/* The server side of TLS on a stream, and questions about the handshake of either side. */
#include "retryd/io/tls.h"

#include "layer.h"

#include <openssl/err.h>

static int on_protocols_offered(SSL *ssl, const unsigned char **chosen, unsigned char *length,
                                const unsigned char *offered, unsigned offered_length,
                                void *context)
{
    (void)context;
    struct slice ours = ((const struct tls_layer *)SSL_get_app_data(ssl))->protocols;
    return ours.len && SSL_select_next_proto((unsigned char **)chosen, length,
                                             (const void *)ours.ptr, (unsigned)ours.len, offered,
                                             offered_length) == OPENSSL_NPN_NEGOTIATED
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_NOACK;
}

SSL_CTX *tls_server_context_new(void)
{
    SSL_CTX *context = tls_context_new(TLS_server_method());
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF); /* tickets need no memory */
    SSL_CTX_set_alpn_select_cb(context, on_protocols_offered, NULL);
    return context;
}

void stream_accept_tls(struct stream *stream, SSL_CTX *context, const char *host,
                       const char *lane_name, struct slice protocols)
{
    struct tls_layer *tls = tls_layer_attach(stream, lane_name);
    tls_layer_make_ssl(tls, context);
    tls->role = xstrdup(host);
    tls->protocols = protocols;
    SSL_set_accept_state(tls->ssl);
}

const char *tls_accepted_host(const SSL *ssl)
{
    return ((const struct tls_layer *)SSL_get_app_data(ssl))->role;
}

const char *stream_tls_error(const struct stream *stream)
{
    unsigned long error = tls_layer_of(stream)->error;
    return error ? ERR_reason_error_string(error) : NULL;
}

bool stream_has_certificate_alert(const struct stream *stream)
{
    switch (ERR_GET_REASON(tls_layer_of(stream)->error)) {
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA:
    case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_UNKNOWN:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_REVOKED:
    case SSL_R_SSLV3_ALERT_UNSUPPORTED_CERTIFICATE:
        return true;
    default:
        return false;
    }
}

bool stream_is_tls(const struct stream *stream)
{
    return tls_layer_of(stream) != NULL;
}

bool stream_is_shaking_hands(const struct stream *stream)
{
    return tls_layer_of(stream) && tls_layer_of(stream)->state < ESTABLISHED;
}

struct slice stream_protocol(const struct stream *stream)
{
    const unsigned char *protocol = NULL;
    unsigned length = 0;
    if (tls_layer_of(stream))
        SSL_get0_alpn_selected(tls_layer_of(stream)->ssl, &protocol, &length);
    return (struct slice){(const char *)protocol, length};
}

bool stream_speaks_http2(const struct stream *stream)
{
    /* Between themselves, gRPC's C library has long preferred a name of its own for it. */
    return slice_is(stream_protocol(stream), "h2") || slice_is(stream_protocol(stream), "grpc-exp");
}

bool stream_tls_is_queued(const struct stream *stream)
{
    return tls_layer_of(stream) && tls_layer_of(stream)->handshake.queued;
}

int64_t stream_tls_held_ms(const struct stream *stream)
{
    const struct tls_layer *tls = tls_layer_of(stream);
    if (!tls)
        return 0;
    return tls->held_ms + (tls->handshake.queued ? clock_now_ms() - tls->queued_ms : 0);
}
