#include "auth.h"

#include "retryd/io/offload.h"

#include <crypt.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <string.h>
#include <uthash.h>

enum { MAX_ENCODED_LENGTH = 1024, MAX_PENDING_CHECKS = 64, MAX_REMEMBERED = 4096 };

/* A password check that is pending, or that is remembered because the password was right. */
struct check {
    /* It covers the hash and the credentials, so a changed password is not found. */
    unsigned char digest[SHA256_DIGEST_LENGTH];
    struct authenticator *authenticator;
    LIST_HEAD(, login) passes;
    UT_hash_handle hh;
    struct job job;
    /* The thread's while it is pending, and NULL afterwards. */
    char *password, *hash;
    bool is_right;
};

struct authenticator {
    struct offload *offload;
    struct check *pending, *remembered; /* oldest first */
    _Atomic bool closing;
};

struct authenticator *authenticator_new(struct loop *loop)
{
    struct offload *offload = offload_new(loop);
    struct authenticator *authenticator = offload ? xcalloc(sizeof *authenticator) : NULL;
    if (authenticator)
        authenticator->offload = offload;
    return authenticator;
}

static void forget_oldest(struct authenticator *authenticator)
{
    struct check *check = authenticator->remembered;
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow HASH_DEL's new head
    HASH_DEL(authenticator->remembered, check);
    free(check);
}

void authenticator_free(struct authenticator *authenticator)
{
    if (!authenticator)
        return;
    authenticator->closing = true;
    offload_free(authenticator->offload);
    while (authenticator->remembered)
        forget_oldest(authenticator);
    free(authenticator);
}

static void work_hash(struct job *job)
{
    struct check *check = CONTAINER_OF(job, struct check, job);
    struct crypt_data *work = xcalloc(sizeof *work);
    size_t length = strlen(check->hash);
    const char *hashed = check->authenticator->closing
                             ? NULL
                             : crypt_rn(check->password, check->hash, work, sizeof *work);
    check->is_right &=
        hashed && strlen(hashed) == length && CRYPTO_memcmp(hashed, check->hash, length) == 0;
    OPENSSL_cleanse(check->password, strlen(check->password));
    free(work);
}

static void on_hashed(struct job *job)
{
    struct check *check = CONTAINER_OF(job, struct check, job);
    struct authenticator *authenticator = check->authenticator;
    free(check->password);
    free(check->hash);
    check->password = check->hash = NULL;
    while (!LIST_EMPTY(&check->passes)) {
        struct login *login = LIST_FIRST(&check->passes);
        login_end(login);
        login->state = check->is_right ? LOGIN_GRANTED : LOGIN_REFUSED;
        task_wake(login->owner);
    }
    HASH_DEL(authenticator->pending, check);
    if (!check->is_right) {
        free(check);
        return;
    }
    HASH_ADD(hh, authenticator->remembered, digest, sizeof check->digest, check);
    if (HASH_COUNT(authenticator->remembered) > MAX_REMEMBERED)
        forget_oldest(authenticator);
}

/* Decodes "USER:PASSWORD" into `room`. Any other credentials give an empty slice. */
static struct slice decode(struct slice credentials, unsigned char room[MAX_ENCODED_LENGTH])
{
    if (!slice_consume(&credentials, "Basic ") || credentials.len > MAX_ENCODED_LENGTH)
        return SLICE("");
    int length =
        EVP_DecodeBlock(room, (const unsigned char *)credentials.ptr, (int)credentials.len);
    /* It counts padding as zero bytes. */
    length -= (int)(credentials.len - slice_find(credentials, "="));
    if (length <= 0 || memchr(room, '\0', (size_t)length) || !memchr(room, ':', (size_t)length))
        return SLICE("");
    return (struct slice){(const char *)room, (size_t)length};
}

char *credentials_user(struct slice credentials)
{
    unsigned char room[MAX_ENCODED_LENGTH];
    struct slice rest = decode(credentials, room);
    struct slice name;
    return slice_cut(&rest, ':', &name) ? slice_dup(name) : NULL;
}

bool credentials_are(struct slice credentials, const char *pair)
{
    unsigned char room[MAX_ENCODED_LENGTH];
    struct slice given = decode(credentials, room);
    return given.len == strlen(pair) && CRYPTO_memcmp(given.ptr, pair, given.len) == 0;
}

static void digest_of(const char *hash, struct slice credentials, unsigned char *digest)
{
    struct buffer text = {0};
    buffer_add(&text, (struct slice){hash, strlen(hash) + 1});
    buffer_add(&text, credentials);
    SHA256((const unsigned char *)buffer_slice(&text).ptr, text.len, digest);
    buffer_clear(&text);
}

static struct check *find(struct check *table, const unsigned char *digest)
{
    struct check *check = NULL;
    HASH_FIND(hh, table, digest, SHA256_DIGEST_LENGTH, check);
    return check;
}

void login_ask(struct login *login, struct authenticator *authenticator,
               const struct secrets *secrets, struct slice credentials, struct task *owner)
{
    unsigned char room[MAX_ENCODED_LENGTH];
    unsigned char digest[SHA256_DIGEST_LENGTH];
    struct slice password = decode(credentials, room);
    struct slice name;
    bool is_known = false;
    *login = (struct login){LOGIN_REFUSED, owner};
    if (!slice_cut(&password, ':', &name))
        return;
    const char *hash = secrets_hash_of(secrets, name, &is_known);
    digest_of(hash, credentials, digest);
    login->state =
        is_known && find(authenticator->remembered, digest) ? LOGIN_GRANTED : LOGIN_TOO_BUSY;
    struct check *check = find(authenticator->pending, digest);
    if (login->state == LOGIN_GRANTED ||
        (!check && HASH_COUNT(authenticator->pending) == MAX_PENDING_CHECKS))
        return;
    if (!check) {
        check = xcalloc(sizeof *check);
        *check = (struct check){.authenticator = authenticator,
                                .job = {work_hash, on_hashed},
                                .password = slice_dup(password),
                                .hash = xstrdup(hash),
                                .is_right = is_known};
        memcpy(check->digest, digest, sizeof digest);
        HASH_ADD(hh, authenticator->pending, digest, sizeof digest, check);
        offload_submit(authenticator->offload, &check->job);
    }
    login->state = LOGIN_PENDING;
    login->check = check;
    LIST_INSERT_HEAD(&check->passes, login, link);
}

void login_end(struct login *login)
{
    if (login->check)
        LIST_REMOVE(login, link);
    login->check = NULL;
}
