#include "session.h"

#include "child_env.h"
#include "drain.h"
#include "loading.h"
#include "outer_proxy.h"
#include "retryd/certs/authority.h"
#include "retryd/daemon/capture.h"

#include <errno.h>
#include <event2/util.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

int session_init(struct session *session, const struct invocation *invocation)
{
    *session = (struct session){xformat("%s/retryd-run-XXXXXX", env_or("TMPDIR", "/tmp"))};
    if (!mkdtemp(session->folder))
        return failure("cannot make %s: %s", session->folder, strerror(errno));
    chmod(session->folder, 0711); /* apt downloads as another user, who needs the bundle too */
    launcher_init(&session->launcher);
    struct pattern_list *excepted = &session->wrapping.excepted;
    for (char **text = invocation->values[FLAG_EXCEPT]; text && *text; text++) {
        const char *why = pattern_list_add(excepted, slice_of(*text));
        if (why || excepted->items[excepted->count - 1].path) {
            failure("--except %s: %s", *text, why ? why : "it takes a host, and no path");
            return EXIT_USAGE;
        }
    }
    return 0;
}

/* --intercept covers every host, in place of those that the user has named. Exceptions stay. */
static void write_interception(const struct pattern_list *written, bool covers_all,
                               const struct wrapping *wrapping, struct buffer *out)
{
    const char *separator = covers_all ? ", " : "";
    if (!covers_all && !written->count)
        return;
    buffer_printf(out, "tls.intercept=%s", covers_all ? "*" : "");
    for (size_t i = 0; i < written->count; i++) {
        if (covers_all && !written->items[i].is_exception)
            continue;
        buffer_add_text(out, separator);
        pattern_write(&written->items[i], out);
        separator = ", ";
    }
    for (size_t i = 0; i < wrapping->excepted.count; i++) {
        buffer_add_text(out, ", !");
        pattern_write(&wrapping->excepted.items[i], out);
    }
    buffer_add_text(out, "\n");
}

static struct config *load_private_config(const struct session *session,
                                          const struct invocation *invocation, const char *settings)
{
    struct buffer lines = {0};
    struct config_notes notes = {0};
    struct config *users = load_config_of_daemon(invocation, &notes);
    buffer_printf(&lines,
                  "proxy.listen=127.0.0.1:0\nproxy.allow_clients=loopback\nproxy.auth_file=\n%s",
                  settings);
    if (users)
        write_interception(&users->tls.intercept, flag_given(invocation, FLAG_INTERCEPT),
                           &session->wrapping, &lines);
    if (users)
        outer_proxy_write_settings(users, &lines);
    config_release(users);
    config_notes_clear(&notes);

    struct text_list overrides = {0};
    for (struct slice rest = buffer_slice(&lines), line; slice_next_item(&rest, "\n", &line);)
        text_list_add(&overrides, line);
    overrides.items = array_extend(overrides.items, overrides.count, sizeof *overrides.items);
    /* The terminal is the command's, so stay quiet. A CA that nobody else trusts is temporary. */
    char *presets[] = {"log.access=off", "log.level=error",
                       xformat("tls.ca_dir=%s/ca", session->folder), "proxy.on_failure=close",
                       NULL};
    struct config *config = load_config_within(invocation, presets, overrides.items);
    free(presets[2]);
    text_list_clear(&overrides);
    buffer_clear(&lines);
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
        bundle_add_all(&bundle, trusted_before);
        if (config->tls.trust)
            bundle_add_file(&bundle, config->tls.trust, why);
        done = child_env_trust(&bundle, folder, FOR_A_COMMAND, why);
    }
    bundle_clear(&bundle);
    authority_fini(&authority);
    free(ca_folder);
    return done;
}

/* The kernel forgets whose a socket was once it is closed. A client that writes and closes at once
 * then needs other proof to be lent the parent's password. Without such a parent there are none,
 * since not every program can read a proxy's URL that has credentials. */
static char *credentials_for_command(const struct parent_config *parent)
{
    uint64_t secret[2];
    if (!parent_for(parent, false)->user && !parent_for(parent, true)->user)
        return NULL;
    evutil_secure_rng_get_bytes(secret, sizeof secret);
    return xformat("retryd-run:%016" PRIx64 "%016" PRIx64, secret[0], secret[1]);
}

int session_start_proxy(struct session *session, const struct invocation *invocation,
                        const char *settings)
{
    session->captures = flag_given(invocation, FLAG_CAPTURE);
    const char *obstacle = session->captures ? capture_why_impossible() : NULL;
    if (obstacle)
        return failure("--capture is not possible, so the command was not started: %s", obstacle);
    struct config *config = load_private_config(session, invocation, settings);
    if (!config)
        return EXIT_USAGE;
    struct daemon *daemon = &session->daemon;
    struct bundle trusted_before = {0};
    struct buffer why = {0};
    struct ports ports;
    ports_plan(&ports, config, false);
    child_env_collect_trust(&trusted_before);
    session->wrapping.credentials = credentials_for_command(&config->parent);
    session->has_daemon = true;
    if (daemon_init(daemon, config, ports, &trusted_before, &session->wrapping, &why) &&
        (!config->tls.intercept.count ||
         make_child_trust_us(config, &trusted_before, session->folder, &why))) {
        size_t last = config->proxy.listen.count - 1;
        int java_port = address_port(&daemon->ports.items[last].address);
        session->wrapping.java_port = last ? java_port : 0;
        server_keep_out_strangers(daemon->server);
        child_env_use_proxy(&daemon->ports.items[0].address, java_port,
                            session->wrapping.credentials, session->captures);
    }
    int status = why.len ? failure("%s", buffer_text(&why)) : 0;
    buffer_clear(&why);
    bundle_clear(&trusted_before);
    return status;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

void session_fini(struct session *session)
{
    if (session->has_daemon)
        daemon_fini(&session->daemon);
    own_servers_free(session->wrapping.own_servers);
    pattern_list_clear(&session->wrapping.excepted);
    free(session->wrapping.credentials);
    nftw(session->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    free(session->folder);
}

int session_run(struct session *session, struct child *child)
{
    struct daemon *daemon = &session->daemon;
    child->is_captured = session->captures;
    int status = child_start(child, &session->launcher);
    if (status)
        return status;
    if (!session->has_daemon) {
        struct loop *loop = must(loop_new());
        status = child_wait(child, loop);
        loop_free(loop);
        return status;
    }
    struct capture *capture =
        session->captures ? capture_new(daemon, child->traps, child->first_trap_id) : NULL;
    server_note_command_start(daemon->server);
    status = child_wait(child, daemon->loop);
    int64_t unfinished = drain_clients(daemon, child, capture && !capture_has_survivors(capture));
    if (capture) {
        session->cut +=
            (int64_t)server_client_count(daemon->server) + capture_count_doomed(capture);
        capture_free(capture, &session->misses);
    } else {
        session->cut += unfinished;
    }
    return status;
}
