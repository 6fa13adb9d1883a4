#include "retryd/io/interceptor.h"

#include "retryd/base/thread.h"
#include "retryd/certs/authority.h"
#include "retryd/certs/bundle.h"
#include "retryd/io/tls.h"

#include <string.h>
#include <uthash.h>

enum { MAX_CACHED_LEAVES = 1024 };

enum key_kind { KEY_ECDSA, KEY_RSA, KEY_KINDS };

struct leaf {
    X509 *certificates[KEY_KINDS]; /* each is issued when it is first wanted */
    int64_t issued_unix_ms;
    int64_t quiet_until_ms;
    UT_hash_handle hh;
    char host[];
};

struct interceptor {
    struct log *log;
    char *folder;
    struct authority authority;
    _Atomic(EVP_PKEY *) keys[KEY_KINDS]; /* of every leaf; they never leave memory */
    SSL_CTX *contexts[KEY_KINDS];
    pthread_t rsa_maker;
    bool has_rsa_maker;
    pthread_mutex_t lock;
    struct leaf *leaves; /* least recently used first */
};

static int on_certificate_wanted(SSL *ssl, void *context);

struct interceptor *interceptor_new(const char *ca_dir, struct log *log, struct buffer *why)
{
    struct interceptor *interceptor = xcalloc(sizeof *interceptor);
    interceptor->log = log;
    interceptor->folder = authority_folder(ca_dir);
    if (!authority_open(&interceptor->authority, interceptor->folder, true, why)) {
        interceptor_free(interceptor);
        return NULL;
    }
    interceptor->keys[KEY_ECDSA] = key_generate();
    for (size_t kind = 0; kind < KEY_KINDS; kind++) {
        interceptor->contexts[kind] = tls_server_context_new();
        SSL_CTX_set_cert_cb(interceptor->contexts[kind], on_certificate_wanted, interceptor);
    }
    pthread_mutex_init(&interceptor->lock, NULL);
    return interceptor;
}

void interceptor_announce(const struct interceptor *interceptor)
{
    log_message(interceptor->log, LOG_LEVEL_INFO,
                "clients of intercepted hosts must trust %s%s/ca.pem",
                interceptor->authority.is_new ? "the new CA " : "", interceptor->folder);
}

void interceptor_write_ca(const struct interceptor *interceptor, struct buffer *out)
{
    struct bundle bundle = {0};
    bundle_add(&bundle, interceptor->authority.certificate);
    bundle_write_pem(&bundle, out);
    bundle_clear(&bundle);
}

static void *make_rsa_key(void *interceptor)
{
    ((struct interceptor *)interceptor)->keys[KEY_RSA] = key_generate_rsa();
    return NULL;
}

bool interceptor_has_rsa(struct interceptor *interceptor)
{
    HOLD(&interceptor->lock);
    if (!interceptor->has_rsa_maker)
        interceptor->has_rsa_maker =
            thread_start(&interceptor->rsa_maker, make_rsa_key, interceptor);
    return interceptor->keys[KEY_RSA] != NULL;
}

static void drop_certificates(struct leaf *leaf)
{
    for (size_t kind = 0; kind < KEY_KINDS; kind++) {
        X509_free(leaf->certificates[kind]);
        leaf->certificates[kind] = NULL;
    }
}

static void forget(struct interceptor *interceptor, struct leaf *leaf)
{
    HASH_DEL(interceptor->leaves, leaf);
    drop_certificates(leaf);
    free(leaf);
}

void interceptor_free(struct interceptor *interceptor)
{
    if (!interceptor)
        return;
    while (interceptor->leaves)
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow HASH_DEL's new head
        forget(interceptor, interceptor->leaves);
    if (interceptor->has_rsa_maker)
        pthread_join(interceptor->rsa_maker, NULL);
    for (size_t kind = 0; kind < KEY_KINDS; kind++) {
        SSL_CTX_free(interceptor->contexts[kind]);
        EVP_PKEY_free(interceptor->keys[kind]);
    }
    authority_fini(&interceptor->authority);
    free(interceptor->folder);
    free(interceptor);
}

static struct leaf *find_leaf(const struct interceptor *interceptor, const char *host)
{
    struct leaf *leaf = NULL;
    HASH_FIND_STR(interceptor->leaves, host, leaf);
    return leaf;
}

static struct leaf *leaf_for(struct interceptor *interceptor, const char *host)
{
    struct leaf *leaf = find_leaf(interceptor, host);
    size_t length = strlen(host);
    if (leaf) {
        HASH_DEL(interceptor->leaves, leaf);
    } else {
        if (HASH_COUNT(interceptor->leaves) == MAX_CACHED_LEAVES)
            forget(interceptor, interceptor->leaves);
        leaf = xcalloc(sizeof *leaf + length + 1);
        memcpy(leaf->host, host, length + 1);
    }
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow the table's head in HASH_DEL
    HASH_ADD_KEYPTR(hh, interceptor->leaves, leaf->host, length, leaf);
    /* A leaf is renewed daily by the wall clock, which is what a client checks it against. */
    if (llabs(clock_unix_ms() - leaf->issued_unix_ms) > 24 * HOUR_MS) {
        drop_certificates(leaf);
        leaf->issued_unix_ms = clock_unix_ms();
    }
    return leaf;
}

static int on_certificate_wanted(SSL *ssl, void *context)
{
    struct interceptor *interceptor = context;
    HOLD(&interceptor->lock);
    enum key_kind kind =
        SSL_get_SSL_CTX(ssl) == interceptor->contexts[KEY_RSA] ? KEY_RSA : KEY_ECDSA;
    struct leaf *leaf = leaf_for(interceptor, tls_accepted_host(ssl));
    EVP_PKEY *key = interceptor->keys[kind];
    if (!leaf->certificates[kind])
        leaf->certificates[kind] = authority_issue(&interceptor->authority, leaf->host, key);
    return SSL_use_cert_and_key(ssl, leaf->certificates[kind], key, NULL, 1);
}

void interceptor_accept(struct interceptor *interceptor, struct stream *stream, const char *host,
                        struct slice protocols, bool with_rsa)
{
    HOLD(&interceptor->lock);
    /* New names share a lane, so that a flood of them does not fill every one. */
    stream_accept_tls(stream, interceptor->contexts[with_rsa ? KEY_RSA : KEY_ECDSA], host,
                      find_leaf(interceptor, host) ? host : "", protocols);
}

void interceptor_explain_leaving(struct interceptor *interceptor, const struct stream *stream,
                                 const char *host)
{
    HOLD(&interceptor->lock);
    struct leaf *leaf = find_leaf(interceptor, host);
    const char *error = stream_tls_error(stream);
    if (!leaf || clock_now_ms() < leaf->quiet_until_ms)
        return;
    leaf->quiet_until_ms = clock_now_ms() + MINUTE_MS;
    if (!stream->error && !stream->at_end) {
        log_message(interceptor->log, LOG_LEVEL_INFO,
                    "a client of %s has not finished its handshake within timeouts.client_header",
                    host);
        return;
    }
    /* Node and pinning clients just close. So does a browser's spare connection. */
    log_message(interceptor->log, LOG_LEVEL_WARNING,
                "a client %s our certificate for %s (%s): make it trust %s/ca.pem (see `retryd ca "
                "export`), or if it pins certificates, take the host out of tls.intercept",
                error ? "rejected" : "may have rejected", host,
                error ? error : "it left without a request", interceptor->folder);
}
