/* `retryd run`: one command behind a proxy of its own. */
#include "child.h"
#include "child_env.h"
#include "loading.h"
#include "retryd/daemon/daemon.h"

#include "retryd/certs/authority.h"

#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static struct config *load_private_config(const struct invocation *invocation, const char *folder)
{
    /* The terminal belongs to the command, and a CA that nobody else trusts may as well go with it.
     */
    char *presets[] = {"log.access=off", "log.level=error", xformat("tls.ca_dir=%s/ca", folder),
                       NULL};
    char *overrides[] = {
        "proxy.listen=127.0.0.1:0",
        "proxy.allow_clients=loopback",
        "proxy.auth_file=",
        "admin.listen=off",
        "admin.token_file=",
        "route run-git-fetch.match=*/*/git-upload-pack, */git-upload-pack",
        "route run-git-fetch.retry.methods=POST, GET, HEAD",
        flag_given(invocation, FLAG_INTERCEPT) ? "tls.intercept=*" : NULL,
        NULL,
    };
    struct config *config = load_config_within(invocation, presets, overrides);
    free(presets[2]);
    return config;
}

static bool make_child_trust_us(const struct config *config, const struct bundle *trusted_before,
                                const char *folder, struct buffer *why)
{
    struct authority authority = {0};
    struct bundle bundle = {0};
    char *ca_folder = authority_folder(config->tls.ca_dir);
    bool done = authority_open(&authority, ca_folder, false, why);
    if (done) {
        bundle_add(&bundle, authority.certificate);
        bundle_add_system(&bundle);
        bundle_add_all(&bundle, trusted_before);
        if (config->tls.trust)
            bundle_add_file(&bundle, config->tls.trust, why);
        done = child_env_trust(&bundle, folder, why);
    }
    bundle_clear(&bundle);
    authority_fini(&authority);
    free(ca_folder);
    return done;
}

static const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

static void summarise(const struct shared *shared, bool hides_other_proxy, struct buffer *line)
{
    struct totals totals = recent_totals(shared->recent);
    const int64_t *outcomes = totals.outcomes;
    int64_t requests = -shared->parsed_tunnels;
    for (int i = 0; i < OUTCOME_COUNT; i++)
        requests += outcomes[i];
    int64_t failed = outcomes[OUTCOME_FAILED] + outcomes[OUTCOME_REJECTED];
    if (requests + shared->parsed_tunnels == 0) {
        buffer_add_text(
            line, "nothing used the proxy: the command made no request, ignores http_proxy (as "
                  "fetch in Node 20 does), or found its hosts in no_proxy");
        return;
    }
    buffer_printf(line, "%" PRId64 " request%s, %" PRId64 " rescued by a retry, %" PRId64 " failed",
                  requests, plural(requests), outcomes[OUTCOME_RECOVERED], failed);
    if (totals.gave_up_waiting)
        buffer_printf(line, ", %" PRId64 " gave up waiting", totals.gave_up_waiting);
    if (shared->sealed_tunnels)
        buffer_printf(
            line, "; %" PRId64 " HTTPS tunnel%s passed unseen (--intercept retries inside them)",
            shared->sealed_tunnels, plural(shared->sealed_tunnels));
    if (shared->refused_handshakes)
        buffer_printf(line,
                      "; %" PRId64
                      " connection%s left on seeing our certificate, so the command may "
                      "pin one or have its own trust store",
                      shared->refused_handshakes, plural(shared->refused_handshakes));
    if (failed && hides_other_proxy)
        buffer_add_text(line,
                        "; the proxy in your environment is used only if parent.url names it");
}

static int run_in(const struct invocation *invocation, const char *folder)
{
    struct config *config = load_private_config(invocation, folder);
    if (!config)
        return EXIT_USAGE;
    struct rlimit open_files;
    struct bundle trusted_before = {0};
    struct buffer message = {0};
    struct daemon daemon;
    struct ports ports;
    ports_plan(&ports, config, false);
    bool hides_other_proxy =
        !config->parent.url.text &&
        (getenv("https_proxy") || getenv("http_proxy") || getenv("HTTPS_PROXY"));
    getrlimit(RLIMIT_NOFILE, &open_files);
    child_env_collect_trust(&trusted_before);
    int status = EXIT_FAILURE;
    if (daemon_init(&daemon, config, ports, &trusted_before, &message) &&
        (!config->tls.intercept.count ||
         make_child_trust_us(config, &trusted_before, folder, &message))) {
        bool started = false;
        child_env_use_proxy(&daemon.ports.items[0].address);
        status = child_run(invocation->operands, daemon.loop, &open_files, &started);
        if (started)
            summarise(&daemon.shared, hides_other_proxy, &message);
    }
    daemon_fini(&daemon);
    if (message.len)
        fprintf(stderr, "retryd: %s\n", buffer_text(&message));
    buffer_clear(&message);
    bundle_clear(&trusted_before);
    return status;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int run(const struct invocation *invocation)
{
    const char *temporary = getenv("TMPDIR");
    char *folder = xformat("%s/retryd-run-XXXXXX", temporary && *temporary ? temporary : "/tmp");
    int status = EXIT_FAILURE;
    if (mkdtemp(folder)) {
        chmod(folder, 0711); /* apt downloads as another user, who needs the bundle too */
        status = run_in(invocation, folder);
        nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    } else {
        failure("cannot make %s: %s", folder, strerror(errno));
    }
    free(folder);
    child_repeat_interrupt(status);
    return status;
}

const struct command command_run = {
    .name = "run",
    .operands = "-- COMMAND [ARGUMENT]...",
    .min_operands = 1,
    .max_operands = INT32_MAX,
    .flags = WITH_CONFIG | WITH(FLAG_INTERCEPT),
    .run = run,
    .summary = "Run one command behind a private proxy",
    .details = "Sets the proxy and CA variables that curl, git, wget, apt, Python, Node and Java\n"
               "read. The terminal, signals and the exit status pass through. At the end, one\n"
               "line on stderr says what was rescued.",
};
