#include "retryd/certs/system_trust.h"

#include "retryd/base/memory.h"

#include <curl/curl.h>
#include <openssl/x509.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static struct system_trust found;

static const char *copy_setting(const char *variable, const char *otherwise)
{
    const char *value = getenv(variable);
    return xstrdup(value && *value ? value : otherwise);
}

/* A binary that is carried to another system has its own OpenSSL, whose default is not there. */
static const char *find_usual_file(void)
{
    const char *const files[] = {
        X509_get_default_cert_file(),
        "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu, Arch, Alpine */
        "/etc/pki/tls/certs/ca-bundle.crt",                  /* Red Hat */
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora */
        "/etc/ssl/ca-bundle.pem",                            /* SUSE */
    };
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (access(files[i], R_OK) == 0)
            return files[i];
    return files[0];
}

static void find(void)
{
    found = (struct system_trust){curl_version_info(CURLVERSION_NOW)->cainfo, ""};
    if (found.file)
        return;
    found.file = copy_setting(X509_get_default_cert_file_env(), find_usual_file());
    found.folders = copy_setting(X509_get_default_cert_dir_env(), X509_get_default_cert_dir());
}

const struct system_trust *system_trust(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find);
    return &found;
}
