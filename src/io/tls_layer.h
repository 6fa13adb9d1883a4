/* OpenSSL between a stream and its socket, for either role. It reads and writes many records with
 * one system call. */
#pragma once

#include "retryd/io/stream.h"

#include <openssl/ssl.h>

struct tls_layer {
    struct stream_layer layer;
    SSL *ssl;
    int fd;
    struct buffer early;   /* read from the socket before TLS began */
    struct buffer records; /* not yet sent */
    size_t unreported;     /* what those hold of a write that has not been confirmed */
    bool offers_http2;     /* as a server */
    bool gathers, came_short, saw_end;
    int system_error;
    unsigned long error; /* OpenSSL's, once it has failed */
    void *role;          /* from malloc(), and freed with this; or NULL */
};

/* With the options that the layer needs. */
SSL_CTX *tls_context_new(const SSL_METHOD *method);
/* The ALPN list. */
struct slice tls_protocols(bool with_http2);
/* Takes what `in` holds as the start of the handshake. It is the SSL's app data. */
struct tls_layer *tls_layer_attach(struct stream *stream, SSL_CTX *context);
struct tls_layer *tls_layer_of(const struct stream *stream);
/* As a system call: 1 once it is done. */
ssize_t tls_layer_handshake(struct tls_layer *tls);
