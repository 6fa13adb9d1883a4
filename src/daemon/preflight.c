#include "retryd/daemon/preflight.h"

#include "retryd/base/file.h"
#include "retryd/certs/authority.h"
#include "retryd/certs/bundle.h"
#include "retryd/rig/recording.h"

#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <unistd.h>

/* Notes what `why` says, if anything, and empties it. */
static void report(struct config_notes *notes, const char *key, struct buffer *why)
{
    if (why->len)
        note_add(notes, ERROR, SIZE_MAX, key, "%s", buffer_text(why));
    buffer_clear(why);
}

static void check_client_certificate(const struct route *route, struct buffer *why)
{
    X509 *certificate = NULL;
    EVP_PKEY *key = NULL;
    if (route->client_cert)
        key_pair_load(route->client_cert,
                      route->client_key ? route->client_key : route->client_cert, &certificate,
                      &key, why);
    else if (route->client_key)
        complain(why, "client_key needs client_cert");
    X509_free(certificate);
    EVP_PKEY_free(key);
}

static void check_authority(const struct tls_config *tls, struct config_notes *notes,
                            struct buffer *why)
{
    char *folder = authority_folder(tls->ca_dir);
    char *certificate = xformat("%s/ca.pem", folder ? folder : "");
    char *key = xformat("%s/ca.key", folder ? folder : "");
    struct authority authority = {0};
    if (!folder || file_exists(certificate) || file_exists(key))
        authority_open(&authority, folder, false, why);
    authority_fini(&authority);
    warn_if_others_can_read(key, "tls.ca_dir", notes);
    free(key);
    free(certificate);
    free(folder);
}

static void check_ports(const struct config *config, struct buffer *why)
{
    const struct address_list *proxy = &config->proxy.listen;
    const struct address_list *admin = &config->admin.listen;
    for (size_t i = 0; i < proxy->count; i++)
        for (size_t j = 0; j < admin->count; j++)
            if (address_port(&proxy->items[i]) && address_equal(&proxy->items[i], &admin->items[j]))
                complain(why, "%s is proxy.listen already", address_format(&admin->items[j]).text);
}

/* A missing folder only warns: the daemon may run as another user, or systemd may make it. */
static void check_access_log(const char *path, struct config_notes *notes)
{
    char *copy = xstrdup(path);
    const char *folder = dirname(copy);
    if (access(folder, F_OK) != 0)
        note_add(notes, WARNING, SIZE_MAX, "log.access", "%s: %s", folder, strerror(errno));
    free(copy);
}

static void warn_of_doubtful_settings(const struct config *config, struct config_notes *notes)
{
    const char *spool_dir = config->limits.spool_dir;
    if (spool_dir && access(spool_dir, W_OK | X_OK) != 0)
        note_add(notes, WARNING, SIZE_MAX, "limits.spool_dir",
                 "%s: %s; large bodies will not be replayed", spool_dir, strerror(errno));
    if (!config->rig.enabled &&
        (config->faults.count || config->rig.record || config->rig.replay ||
         (config->rig.network && !slice_is_nocase(slice_of(config->rig.network), "none"))))
        note_add(notes, WARNING, SIZE_MAX, "rig.enabled",
                 "it is off, so faults, networks and recordings do nothing");
    check_access_log(config->log.access, notes);
}

/* Stops at the first file that cannot be read, since the cause may be a lack of memory. */
static void read_rig_files(struct config *config, struct config_notes *notes, struct buffer *why)
{
    for (size_t i = 0; i < config->faults.count; i++) {
        if (fault_read_body((struct fault *)config->faults.items[i], why))
            continue;
        char *heading = xformat("[fault %s]", config->faults.items[i]->name);
        report(notes, heading, why);
        free(heading);
        return;
    }
    config->rig.free_recording = recording_free;
    if (config->rig.replay)
        config->rig.recording = recording_read(config->rig.replay, &config->rig.replay_ignore,
                                               &config->proxy.secret_names, why);
    if (config->rig.recording && why->len) {
        note_add(notes, WARNING, SIZE_MAX, "rig.replay", "%s", buffer_text(why));
        buffer_clear(why);
    }
    report(notes, "rig.replay", why);
}

void preflight(struct config *config, struct config_notes *notes)
{
    struct buffer why = {0};
    struct bundle bundle = {0};
    warn_of_doubtful_settings(config, notes);
    secrets_read(config, notes);
    read_rig_files(config, notes, &why);
    check_ports(config, &why);
    report(notes, "admin.listen", &why);
    if (config->tls.trust)
        bundle_add_file(&bundle, config->tls.trust, &why);
    bundle_clear(&bundle);
    report(notes, "tls.trust", &why);
    if (config->tls.intercept.count)
        check_authority(&config->tls, notes, &why);
    report(notes, "tls.ca_dir", &why);
    for (size_t i = 0; i < config->routes.count; i++) {
        char *heading = xformat("[route %s]", config->routes.items[i]->name);
        const struct route *route = (const struct route *)config->routes.items[i];
        check_client_certificate(route, &why);
        warn_if_others_can_read(route->client_key ? route->client_key : route->client_cert, heading,
                                notes);
        report(notes, heading, &why);
        free(heading);
    }
}
