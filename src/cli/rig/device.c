/* `retryd device`: prints, as a shell script, the steps that point a device at this daemon. */
#include "device_steps.h"
#include "loading.h"
#include "remote.h"
#include "retryd/base/file.h"
#include "retryd/certs/authority.h"
#include "retryd/certs/bundle.h"
#include "retryd/daemon/ports.h"

#include <stdio.h>

/* Returns the running daemon's status, or else the configured one; or NULL after a message. */
static json_t *find_status(const struct invocation *invocation, struct remote *remote)
{
    struct config_notes notes = {0};
    json_t *status = remote_open(remote, invocation, "status");
    struct config *config =
        status || !remote->quiet ? NULL : load_config_quietly(invocation, NULL, &notes);
    if (notes.errors)
        print_notes(&notes);
    config_notes_clear(&notes);
    if (!config)
        return status;
    status = json_object();
    struct ports ports;
    ports_plan(&ports, config, true);
    ports_describe(&ports, config, status);
    ports_fini(&ports);
    config_release(config);
    return status;
}

static int find_port(const json_t *status, const char *listener)
{
    const json_t *addresses = listener ? NULL : json_object_get(status, "proxy");
    const json_t *listeners = json_object_get(status, "listeners");
    for (size_t i = 0; listener && i < json_array_size(listeners); i++)
        if (slice_is(slice_of(listener), json_text_at(json_array_get(listeners, i), "name")))
            addresses = json_object_get(json_array_get(listeners, i), "listen");
    const char *address = json_string_value(json_array_get(addresses, 0));
    struct host_port host_port;
    return address && !host_port_parse(slice_of(address), NO_PORT, &host_port) ? host_port.port
                                                                               : NO_PORT;
}

/* A service's CA folder is closed to us, so its certificate is copied beside our own CA. Without a
 * daemon, the CA is made now if need be. Returns the path; `why` says if it is no good. */
static char *find_certificate(const json_t *status, struct bundle *bundle, struct buffer *why)
{
    const char *folder = json_text_at(status, "ca_dir");
    const char *pem = json_text_at(status, "ca_certificate");
    struct buffer content = {0};
    struct authority authority = {0};
    char *path = xformat("%s/ca.pem", folder);
    if (!pem && !file_exists(path))
        authority_open(&authority, folder, true, why);
    if (pem && (file_read(path, &content) || !slice_is(buffer_slice(&content), pem))) {
        char *own = authority_folder(NULL);
        free(path);
        path = xformat("%s-of-daemon.pem", own ? own : "retryd-ca");
        file_make_folders_above(path);
        file_write(path, slice_of(pem));
        free(own);
    }
    if (why->len == 0)
        bundle_add_file(bundle, path, why);
    authority_fini(&authority);
    buffer_clear(&content);
    return path;
}

static void print_steps(const struct invocation *invocation, const struct setup *setup)
{
    struct buffer script = {0};
    buffer_add_text(&script, "#!/bin/sh\nset -e\n");
    if (setup->certificate && !setup->undo) {
        buffer_add_text(&script, "ca=");
        write_shell_word(&script, setup->certificate);
        buffer_add_text(&script, "\n");
    } else if (!setup->undo) {
        buffer_add_text(&script, "# tls.intercept is empty, so HTTPS is only tunnelled and there "
                                 "is no CA to install.\n");
    }
    /* In braces, so that adb cannot read the rest of a piped script as its own input. */
    buffer_add_text(&script, "{\n");
    (same_text(invocation->operands[0], "android") ? write_android_steps
                                                   : write_ios_steps)(setup, &script);
    buffer_add_text(&script, "} </dev/null\n");
    if (flag_given(invocation, FLAG_JSON))
        print_json(json_pack("{si so so}", "port", setup->port, "certificate",
                             json_from_text(setup->certificate), "script",
                             json_from_text(buffer_text(&script))));
    else
        fputs(buffer_text(&script), stdout);
    buffer_clear(&script);
}

static int set_up(const struct invocation *invocation, struct remote *remote, const json_t *status,
                  int port)
{
    struct bundle bundle = {0};
    struct buffer why = {0};
    char *path = json_text_at(status, "ca_dir") ? find_certificate(status, &bundle, &why) : NULL;
    struct setup setup = {port, path, .undo = flag_given(invocation, FLAG_UNDO)};
    X509 *certificate = bundle.count ? bundle_parse(&bundle, 0) : NULL;
    if (certificate)
        setup.android_name = certificate_android_name(certificate);
    X509_free(certificate);
    if (json_text_at(status, "version") && same_text(invocation->operands[0], "android")) {
        json_t *answer =
            remote_call(remote, setup.undo ? "DELETE" : "PUT", "emulator", json_object());
        setup.has_daemon = answer != NULL;
        json_decref(answer);
    }
    int exit_status = why.len ? failure("%s", buffer_text(&why)) : EXIT_SUCCESS;
    if (why.len == 0)
        print_steps(invocation, &setup);
    buffer_clear(&why);
    bundle_clear(&bundle);
    free(path);
    return exit_status;
}

static int device(const struct invocation *invocation)
{
    if (!is_one_of(invocation->operands[0], "android ios"))
        return usage_error(invocation, "expected android or ios, not '%s'",
                           invocation->operands[0]);
    struct remote remote;
    const char *listener = flag_value(invocation, FLAG_LISTENER, NULL);
    json_t *status = find_status(invocation, &remote);
    int port = find_port(status, listener);
    int exit_status = EXIT_SUCCESS;
    if (!status)
        exit_status = remote.status;
    else if (port == NO_PORT)
        exit_status =
            usage_error(invocation, "there is no [listener %s]", listener ? listener : "");
    else if (port == 0)
        exit_status =
            failure("the port is picked at the start; name the running daemon with --admin");
    else
        exit_status = set_up(invocation, &remote, status, port);
    json_decref(status);
    remote_fini(&remote);
    return exit_status;
}

const struct command command_device = {
    .name = "device",
    .operands = "android|ios",
    .min_operands = 1,
    .max_operands = 1,
    .flags = WITH_REMOTE | WITH(FLAG_LISTENER) | WITH(FLAG_UNDO),
    .run = device,
    .summary = "Print the steps that set up an emulator or a device",
    .details =
        "They are a shell script, for the running daemon's port and CA, or else for those\n"
        "in the configuration. Read it, then: retryd device android | sh\n"
        "For android, the daemon takes 10.0.2.2 for this machine from then on, until --undo.",
};
