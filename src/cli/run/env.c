/* `retryd env`: prints the variables of `run`, for a running daemon. It sets them in its own
 * environment, and prints what has changed. */
#include "child_env.h"
#include "loading.h"
#include "remote.h"

#include "retryd/base/file.h"
#include "retryd/certs/authority.h"
#include "retryd/http/target.h"

#include <inttypes.h>
#include <stdio.h>

/* Holds the earlier values as JSON, for --undo. Names that begin with RETRYD_ are settings. */
#define EARLIER "_RETRYD_UNDO"

static json_t *read_environment(void)
{
    json_t *variables = json_object();
    for (char **entry = environ; *entry; entry++) {
        struct slice value = slice_of(*entry);
        struct slice name;
        slice_cut(&value, '=', &name);
        char *key = slice_dup(name);
        json_object_set_new_nocheck(variables, key, json_stringn_nocheck(value.ptr, value.len));
        free(key);
    }
    return variables;
}

/* Takes back an earlier `retryd env`, so that a second adds nothing twice. Returns what it has put
 * back, or NULL. */
static json_t *restore_earlier(void)
{
    json_t *earlier = json_loads(env_or(EARLIER, ""), 0, NULL);
    const char *name = NULL;
    const json_t *value = NULL;
    json_object_foreach (earlier, name, value) {
        if (json_is_string(value))
            setenv(name, json_string_value(value), 1);
        else
            unsetenv(name);
    }
    unsetenv(EARLIER);
    return earlier;
}

/* ---- The variables ---- */

/* The files last, in a folder that is named by what they hold. */
static bool trust_daemon(const struct invocation *invocation, const char *pem, struct buffer *why)
{
    struct bundle bundle = {0};
    struct config_notes notes = {0};
    struct config *config = load_config_of_daemon(invocation, &notes);
    char *own = authority_folder(NULL);
    uint64_t hash = 0;
    bundle_add_pem(&bundle, slice_of(pem));
    bundle_add_system(&bundle);
    child_env_collect_trust(&bundle);
    if (config && config->tls.trust)
        bundle_add_file(&bundle, config->tls.trust, why);
    for (size_t i = 0; i < bundle.count; i++)
        hash = slice_hash(blob_slice(bundle.items[i]), hash);
    char *folder = own ? xformat("%s-bundles/%016" PRIx64 "/", own, hash) : NULL;
    if (folder) {
        file_make_folders_above(folder);
        folder[strlen(folder) - 1] = '\0';
    }
    bool done = folder ? !why->len && child_env_trust(&bundle, folder, why)
                       : complain(why, "HOME is not set, so the CA bundle has no folder");
    free(folder);
    free(own);
    config_release(config);
    config_notes_clear(&notes);
    bundle_clear(&bundle);
    return done;
}

static bool read_address(const char *text, struct address *address)
{
    struct host_port host_port;
    return text && !host_port_parse(slice_of(text), NO_PORT, &host_port) &&
           host_port_address(&host_port, address);
}

static bool use_daemon(const struct remote *remote, const json_t *status, struct buffer *why)
{
    struct address proxy;
    struct address admin;
    if (!read_address(json_string_value(json_array_get(json_object_get(status, "proxy"), 0)),
                      &proxy))
        return complain(why, "the daemon has no proxy port");
    /* A proxy that listens everywhere is reached where its admin port was. */
    if (address_is_unspecified(&proxy) && read_address(remote->address, &admin) &&
        !address_is_loopback(&admin)) {
        address_set_port(&admin, address_port(&proxy));
        proxy = admin;
    }
    proxy = address_to_dial(&proxy);
    child_env_use_proxy(&proxy, false);
    return true;
}

static int set_variables(const struct invocation *invocation)
{
    struct remote remote;
    struct buffer why = {0};
    json_t *status =
        remote_init(&remote, invocation) ? remote_call(&remote, "GET", "status", NULL) : NULL;
    const char *pem = json_text_at(status, "ca_certificate");
    int exit_status = status ? EXIT_SUCCESS : remote.status;
    if (status &&
        !((!pem || trust_daemon(invocation, pem, &why)) && use_daemon(&remote, status, &why)))
        exit_status = failure("%s", buffer_text(&why));
    buffer_clear(&why);
    json_decref(status);
    remote_fini(&remote);
    return exit_status;
}

/* ---- Printing ---- */

static void write_fish_word(struct buffer *out, const char *text)
{
    buffer_add_text(out, "'");
    for (; *text; text++)
        buffer_printf(out, "%s%c", *text == '\'' || *text == '\\' ? "\\" : "", *text);
    buffer_add_text(out, "'");
}

/* `value` is NULL to remove the variable. Returns false if the format cannot hold it. */
static bool write_variable(struct buffer *out, const char *format, const char *name,
                           const char *value)
{
    static const byte_set in_name = {
        ['a' ... 'z'] = 1, ['A' ... 'Z'] = 1, ['0' ... '9'] = 1, ['_'] = 1};
    bool is_fish = same_text(format, "fish");
    if (same_text(format, "dotenv")) {
        buffer_printf(out, "%s=%s\n", name, value ? value : "");
        return !value || !strpbrk(value, "\r\n");
    }
    if (!value) {
        buffer_printf(out, is_fish ? "set -e %s" : "unset %s", name);
    } else {
        buffer_printf(out, is_fish ? "set -gx %s " : "export %s=", name);
        (is_fish ? write_fish_word : write_shell_word)(out, value);
    }
    buffer_add_text(out, ";\n");
    return slice_span(slice_of(name), in_name) == strlen(name);
}

static int print_variables(const char *format, json_t *variables)
{
    struct buffer out = {0};
    const char *name = NULL;
    const json_t *value = NULL;
    int status = EXIT_SUCCESS;
    json_object_foreach (variables, name, value)
        if (!write_variable(&out, format, name, json_string_value(value)))
            status = failure("%s cannot be written in the format %s", name, format);
    if (!status)
        fputs(buffer_text(&out), stdout);
    buffer_clear(&out);
    return status;
}

/* Adds to `changes` what differs from `before`, and to `earlier` what was there instead. */
static void compare_with(const json_t *before, json_t *changes, json_t *earlier)
{
    json_t *after = read_environment();
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (after, name, value) {
        json_t *old = json_object_get(before, name);
        if (json_equal(old, value))
            continue;
        json_object_set(changes, name, value);
        json_object_set(earlier, name, old ? old : json_null());
    }
    json_decref(after);
}

static int env(const struct invocation *invocation)
{
    const char *format = flag_value(invocation, FLAG_FORMAT, "sh");
    bool undoes = flag_given(invocation, FLAG_UNDO);
    if (!is_one_of(format, "sh fish dotenv"))
        return usage_error(invocation, "--format takes sh, fish or dotenv");
    json_t *restored = restore_earlier();
    json_t *changes = restored ? restored : json_object();
    json_t *earlier = json_object();
    json_t *before = read_environment();
    int status = undoes && restored ? EXIT_SUCCESS : set_variables(invocation);
    compare_with(before, changes, earlier);
    json_t *wanted = undoes && !restored ? earlier : changes;
    char *text = undoes ? NULL : json_dumps(earlier, JSON_COMPACT);
    if (!same_text(format, "dotenv"))
        json_object_set_new(wanted, EARLIER, text ? json_string(text) : json_null());
    status = status ? status : print_variables(format, wanted);
    free(text);
    json_decref(before);
    json_decref(earlier);
    json_decref(changes);
    return status;
}

const struct command command_env = {
    .name = "env",
    .operands = "",
    .flags = WITH_CONFIG | WITH(FLAG_ADMIN) | WITH(FLAG_FORMAT) | WITH(FLAG_UNDO),
    .run = env,
    .summary = "Print the variables that point a shell at the daemon",
    .details = "  eval \"$(retryd env)\"\n"
               "They are those that `run` sets. If the daemon intercepts, they name a CA bundle,\n"
               "which lasts. --undo puts back the earlier values, and needs no daemon for that.",
};
