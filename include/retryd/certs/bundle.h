/* Sets of certificates, read from PEM files and written in the forms that clients want. */
#pragma once

#include "retryd/base/blob.h"
#include "retryd/base/buffer.h"
#include "retryd/base/units.h"

#include <openssl/x509.h>

/* A zeroed bundle is empty. Its certificates stay in DER, since parsing the system's would take
 * longer than all the rest of a start. */
struct bundle {
    struct blob **items;
    size_t count;
};

void bundle_clear(struct bundle *bundle);
/* Adds a certificate, unless the bundle has it already. */
void bundle_add(struct bundle *bundle, X509 *certificate);
void bundle_add_all(struct bundle *bundle, const struct bundle *other);
void bundle_add_pem(struct bundle *bundle, struct slice text);
/* Returns false with the cause in `why` if the file cannot be read or has no certificate. */
bool bundle_add_file(struct bundle *bundle, const char *path, struct buffer *why);
/* Adds what a store of Java's holds, in JKS or PKCS12, if it can be read. */
void bundle_add_keystore(struct bundle *bundle, const char *path, const char *password);
/* `folders` is like SSL_CERT_DIR: separated by colons, with files named by hash. Unreadable files
 * are skipped. */
void bundle_add_folders(struct bundle *bundle, const char *folders);
/* Returns false if descriptors ran out. Adding these first spares the parsing of their copies in
 * other files. */
bool bundle_add_system(struct bundle *bundle);

/* Returns a certificate that the caller frees, or NULL if it is malformed. */
X509 *bundle_parse(const struct bundle *bundle, size_t index);

void bundle_write_pem(const struct bundle *bundle, struct buffer *out);
/* Writes a trust store for Java. It holds no secret, and so has no password. */
void bundle_write_pkcs12(const struct bundle *bundle, struct buffer *out);

/* The file name that Android looks a CA up by. */
struct short_text certificate_android_name(X509 *certificate);

/* Loads a certificate and its matching unencrypted key. The caller frees both, even on failure. */
bool key_pair_load(const char *certificate_path, const char *key_path, X509 **certificate,
                   EVP_PKEY **key, struct buffer *why);
