/* The server side of TLS on a stream. */
#pragma once

#include "retryd/io/stream.h"

#include <openssl/ssl.h>

/* Its certificate callback is for the caller to set. */
SSL_CTX *tls_server_context_new(void);

/* From here on the stream carries the decrypted bytes. What `in` holds is taken as the start of the
 * handshake, which then proceeds as the owner reads, behind others with the same `lane_name`. */
void stream_accept_tls(struct stream *stream, SSL_CTX *context, const char *host,
                       const char *lane_name, bool offers_http2);
/* That `host`, for the callback. */
const char *tls_accepted_host(const SSL *ssl);

/* For such a stream: OpenSSL's words for what has gone wrong, or NULL. */
const char *stream_tls_error(const struct stream *stream);

/* For either side, after the handshake. */
bool stream_speaks_http2(const struct stream *stream);

/* For either side, or a stream with no layer. Whether its handshake waits for its turn, and how
 * long it has in all. That time is not the peer's. */
bool stream_tls_is_queued(const struct stream *stream);
int64_t stream_tls_held_ms(const struct stream *stream);
