/* The server side of TLS on a stream. */
#pragma once

#include "retryd/io/stream.h"

#include <openssl/ssl.h>

/* Without a certificate. */
SSL_CTX *tls_server_context_new(void);

/* From here on the stream carries the decrypted bytes. What `in` holds is taken as the start of the
 * handshake, which then proceeds as the owner reads. */
void stream_accept_tls(struct stream *stream, SSL_CTX *context, X509 *certificate, EVP_PKEY *key,
                       bool offers_http2);

/* For such a stream: OpenSSL's words for what has gone wrong, or NULL. */
const char *stream_tls_error(const struct stream *stream);

/* For either side, after the handshake. */
bool stream_speaks_http2(const struct stream *stream);
