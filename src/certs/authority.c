/* Loads the CA's certificate and key from its folder, and creates them there on first use. */
#include "issue.h"

#include "retryd/base/file.h"
#include "retryd/certs/bundle.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

static const char *const start_over =
    "move the folder away to have a new CA made, and install that";

char *authority_folder(const char *configured)
{
    const char *state = getenv("STATE_DIRECTORY"); /* from systemd */
    const char *data = getenv("XDG_DATA_HOME");
    const char *home = getenv("HOME");
    if (configured)
        return xstrdup(configured);
    if (state && *state)
        return xformat("%s/ca", state);
    if (data && *data)
        return xformat("%s/retryd/ca", data);
    return home ? xformat("%s/.local/share/retryd/ca", home) : NULL;
}

/* Writes the key if one is given, and else the certificate. */
static bool save(const char *path, X509 *certificate, EVP_PKEY *key)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, key ? 0600 : 0644);
    if (fd < 0)
        return false;
    BIO *file = must(BIO_new_fd(fd, BIO_CLOSE));
    bool saved = (key ? PEM_write_bio_PrivateKey(file, key, NULL, NULL, 0, NULL, NULL)
                      : PEM_write_bio_X509(file, certificate)) &&
                 fsync(fd) == 0;
    int error = errno;
    BIO_free(file);
    if (!saved)
        unlink(path);
    errno = error;
    return saved;
}

static bool create(struct authority *authority, const char *certificate_path, const char *key_path,
                   struct buffer *why)
{
    authority->key = key_generate();
    authority->certificate = issue_root(authority->key);
    authority->is_new = true;
    if (!save(key_path, NULL, authority->key))
        return complain(why, "cannot write %s: %s", key_path, strerror(errno));
    if (save(certificate_path, authority->certificate, NULL))
        return true;
    complain(why, "cannot write %s: %s", certificate_path, strerror(errno));
    unlink(key_path);
    return false;
}

static bool load(struct authority *authority, const char *certificate_path, const char *key_path,
                 struct buffer *why)
{
    if (!key_pair_load(certificate_path, key_path, &authority->certificate, &authority->key, why))
        return complain(why, "; restore the file, or %s", start_over);
    if (X509_check_ca(authority->certificate) == 0)
        return complain(why, "%s is not a CA certificate; %s", certificate_path, start_over);
    if (X509_cmp_current_time(X509_get0_notAfter(authority->certificate)) <= 0)
        return complain(why, "%s has expired; %s", certificate_path, start_over);
    return true;
}

bool authority_open(struct authority *authority, const char *folder, bool may_create,
                    struct buffer *why)
{
    *authority = (struct authority){0};
    if (!folder)
        return complain(why, "HOME is not set, so the CA has no folder; set tls.ca_dir");
    char *inside = xformat("%s/", folder);
    if (may_create)
        file_make_folders_above(inside);
    free(inside);
    /* Of two processes that start together, one makes the files and the other finds them. */
    int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0)
        return complain(why, "cannot open the CA folder %s: %s", folder, strerror(errno));
    flock(lock, LOCK_EX);
    char *certificate_path = xformat("%s/ca.pem", folder);
    char *key_path = xformat("%s/ca.key", folder);
    bool is_empty = !file_exists(certificate_path) && !file_exists(key_path);
    bool opened =
        (is_empty && may_create ? create : load)(authority, certificate_path, key_path, why);
    free(certificate_path);
    free(key_path);
    close(lock);
    return opened;
}

void authority_fini(struct authority *authority)
{
    X509_free(authority->certificate);
    EVP_PKEY_free(authority->key);
    *authority = (struct authority){0};
}
