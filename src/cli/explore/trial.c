/* One run of `retryd explore`'s command against the rig of a private or a running daemon. */
#include "explore.h"

#include "retryd/io/relayed.h"
#include "run/child_env.h"

#include <errno.h>
#include <event2/util.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#define FAULT_NAME "retryd-explore"

enum { SETTLING_MS = 1000, SETTLING_CHECK_MS = 20, DYING_MS = 200 };

/* What one runner works with. */
struct bench {
    const struct invocation *invocation;
    char **environment; /* as it was before it led to the proxy */
    struct session session;
    struct admin *admin; /* of a private daemon */
    struct remote remote;
    char *proxy; /* of a running daemon, as a URL */
    bool has_begun, has_turned_retries_off;
};

/* The private daemon's admin port has a token, since other users could reach it. */
static int start_private_daemon(struct bench *bench)
{
    struct session *session = &bench->session;
    uint64_t secret[2];
    evutil_secure_rng_get_bytes(secret, sizeof secret);
    char *token = xformat("%016" PRIx64 "%016" PRIx64, secret[0], secret[1]);
    char *path = xformat("%s/token", session->folder);
    char *settings =
        xformat("rig.enabled=on\nadmin.listen=127.0.0.1:0\nadmin.token_file=%s\n", path);
    mode_t mask = umask(077);
    int status = write_file(path, slice_of(token));
    umask(mask);
    bench->remote = (struct remote){.token = token};
    status = status ? status : session_start_proxy(session, bench->invocation, settings);
    free(settings);
    free(path);
    if (status)
        return status;
    /* A replay stands in for every server but the command's own. */
    if (session->daemon.shared.config->rig.recording)
        session->wrapping.own_servers = own_servers_new();
    const struct ports *ports = &session->daemon.ports;
    bench->admin = daemon_open_admin_port(&session->daemon, NULL);
    bench->remote.address = xstrdup(address_format(&ports->items[ports->count - 1].address).text);
    bench->remote.loop = session->daemon.loop;
    return 0;
}

/* Sets only http_proxy and https_proxy. Java ignores them, so a build's own downloads go direct. */
static int join_daemon(struct bench *bench)
{
    json_t *status = remote_open(&bench->remote, bench->invocation, "status");
    const char *proxy = json_string_value(json_array_get(json_object_get(status, "proxy"), 0));
    const char *url = bench->proxy = xformat("http://%s", proxy ? proxy : "");
    setenv("http_proxy", env_or("http_proxy", url), 1);
    setenv("https_proxy", env_or("https_proxy", url), 1);
    int exit_status = bench->remote.status;
    if (status && !json_is_true(json_object_get(status, "rig")))
        exit_status = failure("that daemon's test rig is off; start it with --set rig.enabled=on");
    json_decref(status);
    return exit_status;
}

static bool succeeds(struct remote *remote, const char *method, const char *path, json_t *body)
{
    json_t *answer = remote_call(remote, method, path, body);
    json_decref(answer);
    return answer != NULL;
}

/* The daemon's own faults and networks stay, such as the stubs that the command needs. */
static bool start_afresh(struct remote *remote, bool retries)
{
    return succeeds(remote, "POST", "reset",
                    json_pack("{sb sb}", "keep_rules", true, "retries", retries));
}

/* A request is judged when it ends, which can be a moment after the command has. */
static json_t *fetch_audit(struct remote *remote)
{
    for (int waited_ms = 0; waited_ms < SETTLING_MS; waited_ms += SETTLING_CHECK_MS) {
        json_t *status = remote_call(remote, "GET", "status", NULL);
        int64_t active = json_number_at(status, "active_requests");
        json_decref(status);
        if (!status || active == 0)
            return status ? remote_call(remote, "GET", "audit", NULL) : NULL;
        poll(NULL, 0, SETTLING_CHECK_MS);
    }
    return remote_call(remote, "GET", "audit", NULL);
}

static int begin(struct bench *bench)
{
    size_t count = 0;
    while (environ[count])
        count++;
    bench->environment = xmemdup(environ, (count + 1) * sizeof *environ);
    bench->has_begun = true;
    int status = session_init(&bench->session, bench->invocation);
    if (status)
        return status;
    return flag_given(bench->invocation, FLAG_ADMIN) ? join_daemon(bench)
                                                     : start_private_daemon(bench);
}

static void end(struct bench *bench)
{
    if (bench->admin)
        admin_free(bench->admin);
    else if (bench->has_turned_retries_off)
        start_afresh(&bench->remote, true);
    remote_fini(&bench->remote);
    session_fini(&bench->session);
    free(bench->environment);
    free(bench->proxy);
}

/* Runs --before. Returns whether it has succeeded. */
static bool prepare(struct bench *bench, struct child like, const char *log)
{
    char *script = (char *)flag_value(bench->invocation, FLAG_BEFORE, NULL);
    struct child child = {(char *[]){"sh", "-c", script, NULL}, bench->environment,
                          .output = like.output, .limit_ms = like.limit_ms};
    if (!script)
        return true;
    struct loop *loop = must(loop_new());
    int status = child_start(&child, &bench->session.launcher);
    status = status ? status : child_wait(&child, loop);
    loop_free(loop);
    if (status && !bench->session.launcher.stop_signal)
        failure("--before %s; its output is in %s",
                child.has_timed_out ? "does not end in time" : "fails", log);
    return !status;
}

static bool arm(struct bench *bench, json_t *fault)
{
    json_object_set_new(fault, "name", json_string(FAULT_NAME));
    bench->has_turned_retries_off = true;
    return start_afresh(&bench->remote, false) &&
           (!fault || succeeds(&bench->remote, "POST", "faults", json_incref(fault)));
}

static bool has_sealed_tunnels(const struct bench *bench)
{
    const struct shared *shared = &bench->session.daemon.shared;
    struct buffer relayed = {0};
    if (!bench->admin)
        return false;
    relayed_hosts_write(shared->relayed, &relayed);
    bool has_any = shared->sealed_tunnels || relayed.len;
    buffer_clear(&relayed);
    return has_any;
}

/* What the command has left running would send its requests into the next run, or hold its port. */
static void end_leftovers(const struct child *child)
{
    for (int waited_ms = 0; child->pid && waited_ms < DYING_MS && kill(-child->pid, SIGKILL) == 0;
         waited_ms += SETTLING_CHECK_MS)
        poll(NULL, 0, SETTLING_CHECK_MS);
}

static void run(struct bench *bench, struct child *child, bool has_fault, json_t *result)
{
    struct remote *remote = &bench->remote;
    int64_t began_ms = clock_now_ms();
    int status = session_run(&bench->session, child);
    json_int_t took_ms = clock_now_ms() - began_ms;
    json_t *audit = fetch_audit(remote);
    end_leftovers(child);
    json_t *removed = has_fault && audit
                          ? remote_call(remote, "DELETE", "faults/" FAULT_NAME, json_object())
                          : NULL;
    json_object_update_new(result, json_pack("{sb si sb sb sb sI so*}", "has_run",
                                             child->pid && audit && (removed || !has_fault),
                                             "status", status, "timed_out", child->has_timed_out,
                                             "struck", json_number_at(removed, "hits") > 0,
                                             "sealed", has_sealed_tunnels(bench), "took_ms",
                                             took_ms, "audit", audit));
    json_decref(removed);
}

static void follow_order(struct bench *bench, const json_t *order, json_t *result)
{
    const char *log = json_text_or_empty(order, "log");
    json_t *fault = json_object_get(order, "fault");
    struct child child = {bench->invocation->operands,
                          .output = open(log, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600),
                          .limit_ms = json_number_at(order, "limit_ms")};
    if (child.output < 0) {
        failure("cannot write %s: %s", log, strerror(errno));
        return;
    }
    if (prepare(bench, child, log) && arm(bench, fault))
        run(bench, &child, fault != NULL, result);
    close(child.output);
}

void trials_serve(const struct invocation *invocation, FILE *orders, FILE *results)
{
    struct bench bench = {invocation};
    for (json_t *order; (order = json_loadf(orders, JSON_DISABLE_EOF_CHECK, NULL));
         json_decref(order)) {
        json_t *result = json_object();
        if (bench.has_begun || begin(&bench) == 0)
            follow_order(&bench, order, result);
        json_object_update_new(result,
                               json_pack("{si ss*}", "stop_signal",
                                         bench.session.launcher.stop_signal, "proxy", bench.proxy));
        json_dumpf(result, results, JSON_COMPACT);
        fflush(results);
        json_decref(result);
    }
    if (bench.has_begun)
        end(&bench);
}
