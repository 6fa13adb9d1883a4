/* `retryd device`: prints, as a shell script, the steps that point a device at this daemon. */
#include "loading.h"
#include "remote.h"
#include "retryd/daemon/ports.h"

#include <stdio.h>
#include <string.h>

struct setup {
    int port;
    char *certificate; /* quoted for the shell; NULL without interception */
    bool undo;
};

static char *quote_for_shell(struct slice text)
{
    struct buffer out = {0};
    buffer_add_text(&out, "'");
    for (struct slice piece; text.len;) {
        bool more = slice_cut(&text, '\'', &piece);
        buffer_printf(&out, "%.*s%s", SLICE_ARG(piece), more ? "'\\''" : "");
    }
    buffer_add_text(&out, "'");
    return buffer_take_text(&out);
}

static void write_android(const struct setup *setup, struct buffer *out)
{
    if (setup->undo) {
        buffer_printf(out,
                      "adb shell settings put global http_proxy :0\n"
                      "adb reverse --remove tcp:%d 2>/dev/null || true\n",
                      setup->port);
        if (setup->certificate)
            buffer_add_text(out, "adb shell rm -f /sdcard/Download/retryd-ca.crt\n"
                                 "# On the device, remove the CA under Settings > Security > "
                                 "Encryption & credentials >\n"
                                 "# Trusted credentials > User.\n");
        return;
    }
    buffer_printf(
        out,
        "# With several devices, set ANDROID_SERIAL. In an emulator, 10.0.2.2 is this machine.\n"
        "case $(adb get-serialno) in\n"
        "emulator-*) adb shell settings put global http_proxy 10.0.2.2:%d ;;\n"
        "*) adb reverse tcp:%d tcp:%d && adb shell settings put global http_proxy 127.0.0.1:%d ;;\n"
        "esac\n"
        "# Flutter ignores that setting. For it: emulator -avd NAME -http-proxy "
        "http://127.0.0.1:%d\n",
        setup->port, setup->port, setup->port, setup->port, setup->port);
    if (setup->certificate)
        buffer_printf(
            out,
            "adb push %s /sdcard/Download/retryd-ca.crt\n"
            "adb shell am start -a android.settings.SECURITY_SETTINGS\n"
            "# There, choose Encryption & credentials > Install a certificate > CA certificate.\n",
            setup->certificate);
    buffer_add_text(
        out, "# An app trusts a user's CA, and allows plain HTTP, only if it says so. Put this in\n"
             "# src/debug/res/xml/network_security_config.xml, and give the debug manifest's "
             "<application>\n"
             "# android:networkSecurityConfig=\"@xml/network_security_config\":\n"
             "#   <network-security-config>\n"
             "#     <base-config cleartextTrafficPermitted=\"true\" />\n"
             "#     <debug-overrides>\n"
             "#       <trust-anchors><certificates src=\"user\" /></trust-anchors>\n"
             "#     </debug-overrides>\n"
             "#   </network-security-config>\n");
}

static void write_ios(const struct setup *setup, struct buffer *out)
{
    buffer_add_text(
        out, "# The simulator follows the Mac's proxy, so this affects every app on the Mac.\n"
             "service=${NETWORK_SERVICE:-Wi-Fi}\n");
    if (setup->undo) {
        buffer_add_text(out, "networksetup -setwebproxystate \"$service\" off\n"
                             "networksetup -setsecurewebproxystate \"$service\" off\n");
        if (setup->certificate)
            buffer_add_text(out, "# To remove the CA, with all else in the simulator's keychain:\n"
                                 "#   xcrun simctl keychain booted reset\n");
        return;
    }
    buffer_printf(out,
                  "networksetup -setwebproxy \"$service\" 127.0.0.1 %d\n"
                  "networksetup -setsecurewebproxy \"$service\" 127.0.0.1 %d\n",
                  setup->port, setup->port);
    if (setup->certificate)
        buffer_printf(out, "xcrun simctl keychain booted add-root-cert %s\n", setup->certificate);
}

/* The running daemon's, or else what the configuration would give. NULL after a message. */
static json_t *find_status(const struct invocation *invocation, struct remote *remote)
{
    struct config_notes notes = {0};
    json_t *status =
        remote_init(remote, invocation) ? remote_call(remote, "GET", "status", NULL) : NULL;
    struct config *config =
        status || !remote->quiet ? NULL : load_config_quietly(invocation, NULL, &notes);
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
    struct endpoint endpoint;
    return address && !endpoint_parse(slice_of(address), NO_PORT, &endpoint) ? endpoint.port
                                                                             : NO_PORT;
}

static void print_steps(const struct invocation *invocation, int port, const char *ca_dir)
{
    char *path = ca_dir ? xformat("%s/ca.pem", ca_dir) : NULL;
    struct setup setup = {port, path ? quote_for_shell(slice_of(path)) : NULL,
                          flag_given(invocation, FLAG_UNDO)};
    struct buffer script = {0};
    buffer_add_text(&script, "#!/bin/sh\nset -e\n");
    if (!path && !setup.undo)
        buffer_add_text(&script, "# tls.intercept is empty, so HTTPS is only tunnelled and there "
                                 "is no CA to install.\n");
    /* In braces, so that adb cannot read the rest of a piped script as its own input. */
    buffer_add_text(&script, "{\n");
    (strcmp(invocation->operands[0], "android") == 0 ? write_android : write_ios)(&setup, &script);
    buffer_add_text(&script, "} </dev/null\n");
    if (flag_given(invocation, FLAG_JSON))
        print_json(json_pack("{si so so}", "port", port, "certificate", json_from_text(path),
                             "script", json_from_text(buffer_text(&script))));
    else
        fputs(buffer_text(&script), stdout);
    buffer_clear(&script);
    free(setup.certificate);
    free(path);
}

static int device(const struct invocation *invocation)
{
    if (!is_one_of(invocation->operands[0], "android ios"))
        return usage_error(invocation, "expected android or ios, not '%s'",
                           invocation->operands[0]);
    struct remote remote = {0};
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
        print_steps(invocation, port, json_text_at(status, "ca_dir"));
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
    .details = "They are a shell script, for the running daemon's port and CA, or else for those\n"
               "in the configuration. Read it, then: retryd device android | sh",
};
