/* A client certificate and its key, read on a thread for one connection. So a replaced file counts
 * from the next connection on. */
#pragma once

#include "retryd/io/tls_client.h"

#include <openssl/ssl.h>

/* Starts reading, and wakes the owner when done. With no `key_path`, one file holds both. */
struct tls_identity *tls_identity_read(SSL_CTX *context, struct offload *offload,
                                       const char *certificate_path, const char *key_path,
                                       struct task *owner);
/* Does nothing with NULL. */
void tls_identity_free(struct tls_identity *identity);
bool tls_identity_is_read(const struct tls_identity *identity);
/* Returns the errno of a failed read, or 0. */
int tls_identity_error(const struct tls_identity *identity);
/* Gives the certificate and key to `ssl`. Returns false if the files held nothing to use. */
bool tls_identity_give(const struct tls_identity *identity, SSL *ssl);
