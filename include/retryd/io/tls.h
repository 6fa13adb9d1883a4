/* The server side of TLS on a stream. */
#pragma once

#include "retryd/io/stream.h"

#include <openssl/ssl.h>

/* Returns an ALPN list with http/1.1, and before that with h2 if so wanted. */
struct slice tls_protocols(bool with_http2);

/* Makes a server context. The caller sets its certificate callback. */
SSL_CTX *tls_server_context_new(void);

/* From here on the stream carries the decrypted bytes. What `in` holds is taken as the start of the
 * handshake, which then proceeds as the owner reads, behind others with the same `lane_name`.
 * `protocols` is an ALPN list that outlives the stream, and may be empty. */
void stream_accept_tls(struct stream *stream, SSL_CTX *context, const char *host,
                       const char *lane_name, struct slice protocols);
/* Returns the `host` that was given to stream_accept_tls(), for the certificate callback. */
const char *tls_accepted_host(const SSL *ssl);

/* Returns OpenSSL's words for what has gone wrong on a stream that accepted TLS, or NULL. */
const char *stream_tls_error(const struct stream *stream);

/* Whether the peer has ended the handshake with an alert about our certificate. */
bool stream_has_certificate_alert(const struct stream *stream);
/* Whether the stream's top layer is our TLS, and whether that has yet to finish its handshake. */
bool stream_is_tls(const struct stream *stream);
bool stream_is_shaking_hands(const struct stream *stream);
/* Returns the protocol that ALPN has chosen, or an empty slice. Call these after the handshake, as
 * a client or as a server. */
struct slice stream_protocol(const struct stream *stream);
bool stream_speaks_http2(const struct stream *stream);

/* Whether a stream's handshake is waiting for its turn on the loop, and how long it has waited in
 * all. That time is not the peer's fault. Both take any stream: client, server, or without TLS. */
bool stream_tls_is_queued(const struct stream *stream);
int64_t stream_tls_held_ms(const struct stream *stream);
