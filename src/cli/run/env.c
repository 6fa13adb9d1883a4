/* `retryd env`: prints the variables of `run`, for a running daemon. It sets them in its own
 * environment, and prints them from there. */
#include "child_env.h"
#include "loading.h"
#include "remote.h"

#include "retryd/base/file.h"
#include "retryd/certs/authority.h"
#include "retryd/http/target.h"

#include <stdio.h>

/* Holds each variable's earlier value and ours as JSON, for --undo. Names that begin with RETRYD_
 * are settings. */
#define EARLIER "_RETRYD_UNDO"

static json_t *current_value(const char *name)
{
    return getenv(name) ? json_string_nocheck(getenv(name)) : json_null();
}

/* Puts `earlier` in the place of `ours`, and keeps what the user has added. Returns false, and
 * changes nothing, if `ours` is no longer there whole. */
static bool restore(const char *name, const char *earlier, const char *ours)
{
    const char *now = env_or(name, "");
    const char *start = strstr(now, ours);
    const char *end = start ? start + strlen(ours) : NULL;
    if (!start || !strchr(", ", *end) || (start > now && !strchr(", ", start[-1])))
        return !*now;
    /* With nothing in its place, one of its separators goes too. */
    bool leaves_gap = !earlier || !*earlier;
    if (leaves_gap && *end)
        end++;
    else if (leaves_gap && start > now)
        start--;
    char *value = xformat("%.*s%s%s", (int)(start - now), now, earlier ? earlier : "", end);
    if (*value || earlier)
        setenv(name, value, 1);
    else
        unsetenv(name);
    free(value);
    return true;
}

/* Takes back an earlier `retryd env`, so that a second adds nothing twice. Adds what it has put
 * back to `changes`, and returns false if there was none. */
static bool restore_earlier(json_t *changes)
{
    json_t *saved = json_loads(env_or(EARLIER, ""), 0, NULL);
    const char *name = NULL;
    const json_t *pair = NULL;
    json_object_foreach (saved, name, pair) {
        const char *ours = json_string_value(json_array_get(pair, 1));
        if (ours && !restore(name, json_string_value(json_array_get(pair, 0)), ours))
            fprintf(stderr,
                    "retryd: %s has been changed since `retryd env`, so it cannot be put back\n",
                    name);
        json_object_set_new(changes, name, current_value(name));
    }
    json_decref(saved);
    return json_object_size(changes) > 0;
}

/* ---- The variables ---- */

/* The files last, in a folder beside the CA's. */
static bool trust_daemon(const struct invocation *invocation, const char *pem, struct buffer *why)
{
    struct bundle bundle = {0};
    struct config_notes notes = {0};
    struct config *config = load_config_of_daemon(invocation, &notes);
    char *own = authority_folder(NULL);
    bundle_add_pem(&bundle, slice_of(pem));
    child_env_collect_trust(&bundle);
    if (config && config->tls.trust)
        bundle_add_file(&bundle, config->tls.trust, why);
    char *folder = own ? xformat("%s-bundles/", own) : NULL;
    if (folder) {
        file_make_folders_above(folder);
        folder[strlen(folder) - 1] = '\0';
    }
    bool done = folder ? !why->len && child_env_trust(&bundle, folder, FOR_A_SHELL, why)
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
    child_env_use_proxy(&proxy, address_port(&proxy), NULL, false);
    return true;
}

static int set_variables(const struct invocation *invocation)
{
    struct remote remote;
    struct buffer why = {0};
    json_t *status = remote_open(&remote, invocation, "status");
    const char *pem = json_text_at(status, "ca_certificate");
    int exit_status = remote.status;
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

/* Adds the variables that have been set to `changes`, and returns what --undo will need. */
static json_t *list_set(json_t *changes)
{
    json_t *saved = child_env_take_earlier();
    const char *name = NULL;
    json_t *earlier = NULL;
    json_object_foreach (saved, name, earlier) {
        json_object_set_new(changes, name, current_value(name));
        json_object_set_new(saved, name, json_pack("[Oo]", earlier, current_value(name)));
    }
    return saved;
}

/* With no saved values to go by, --undo removes the variables, unless they hold another's value. */
static void list_removed(json_t *changes)
{
    json_t *saved = list_set(changes);
    const char *name = NULL;
    json_t *pair = NULL;
    json_object_foreach (saved, name, pair) {
        json_t *earlier = json_array_get(pair, 0);
        json_object_set(changes, name,
                        json_equal(earlier, json_array_get(pair, 1)) ? json_null() : earlier);
    }
    json_decref(saved);
}

static int env(const struct invocation *invocation)
{
    const char *format = flag_value(invocation, FLAG_FORMAT, "sh");
    bool undoes = flag_given(invocation, FLAG_UNDO);
    if (!is_one_of(format, "sh fish dotenv"))
        return usage_error(invocation, "--format takes sh, fish or dotenv");
    json_t *changes = json_object();
    bool has_restored = restore_earlier(changes);
    int status = undoes && has_restored ? EXIT_SUCCESS : set_variables(invocation);
    if (undoes && !has_restored)
        list_removed(changes);
    json_t *saved = undoes ? NULL : list_set(changes);
    char *text = json_dumps(saved, JSON_COMPACT);
    bool saves = !same_text(format, "dotenv");
    if (saves)
        json_object_set_new(changes, EARLIER, text ? json_string(text) : json_null());
    if (saves && saved && !text)
        status =
            failure("a proxy, CA or Java variable is not in UTF-8, so it could not be put back");
    status = status ? status : print_variables(format, changes);
    free(text);
    json_decref(saved);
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
               "which lasts. --undo puts back the earlier values, which sh and fish have saved.",
};
