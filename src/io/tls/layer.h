/* OpenSSL between a stream and its socket, for either role. It reads and writes many records with
 * one system call. The handshake is a task of its own, in a slow lane. */
#pragma once

#include "retryd/io/tls.h"

#include <openssl/ssl.h>

struct tls_layer {
    struct stream_layer layer;
    SSL *ssl; /* NULL until tls_layer_make_ssl() */
    /* If set, this makes `ssl` when the handshake has its first turn, or returns false. */
    bool (*begin)(struct tls_layer *tls);
    struct stream *stream;
    struct stream_layer *below; /* the TLS to a parent proxy, or NULL */
    struct task handshake;
    enum { HELLO_IS_DUE, SHAKING_HANDS, ESTABLISHED, CLOSED_EARLY, FAILED_EARLY } state;
    int64_t queued_ms;      /* since when a step of the handshake waits for its turn */
    int64_t held_ms;        /* how long earlier steps have waited */
    struct buffer early;    /* read from the socket before TLS began */
    struct buffer records;  /* not yet sent */
    size_t unreported;      /* bytes of an unconfirmed write that `records` holds */
    size_t read_ahead;      /* of a large buffer that OpenSSL holds, as it is charged */
    struct slice protocols; /* that it takes as a server */
    bool gathers, came_short, saw_end;
    int system_error;
    unsigned long error; /* OpenSSL's, once it has failed */
    void *role;          /* from malloc(), and freed with this; or NULL */
};

/* Makes a context with the options that the layer needs. */
SSL_CTX *tls_context_new(const SSL_METHOD *method);
/* Puts TLS on a stream, and takes what `in` holds as the start of the handshake. Handshakes with
 * the same `lane_name` queue behind one another. */
struct tls_layer *tls_layer_attach(struct stream *stream, const char *lane_name);
/* The layer is the SSL's app data. */
void tls_layer_make_ssl(struct tls_layer *tls, SSL_CTX *context);
/* Returns the stream's top layer if that is TLS, or else NULL. */
struct tls_layer *tls_layer_of(const struct stream *stream);
/* Goes on with the handshake, and wakes the stream's owner after each step. Returns 1 once it is
 * done, 0 if the peer has closed, or -1 with errno. */
ssize_t tls_layer_handshake(struct tls_layer *tls);
