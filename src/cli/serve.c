/* The proxy as a service: its announcements, its signals and its end. */
#include "loading.h"
#include "retryd/classify/shown_urls.h"
#include "retryd/daemon/reloader.h"

#include "retryd/io/systemd.h"
#include "retryd/os/events.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { DRAIN_CHECK_MS = 10 };

struct serving {
    struct daemon daemon;
    struct admin *admin;
    struct reloader *reloader;
    struct task watchdog, drain;
    int64_t drain_until_ms;
};

static void announce_port(struct shared *shared, const struct port *port)
{
    const struct config *config = shared->config;
    struct short_text address = address_format(&port->address);
    if (port->role == PORT_PROXY) {
        log_message(shared->log, LOG_LEVEL_INFO, "retryd " RETRYD_VERSION " listens on %s, with %s",
                    address.text, config->path ? config->path : "no configuration file");
    } else if (port->role == PORT_ADMIN) {
        log_message(shared->log, LOG_LEVEL_INFO, "the dashboard is at http://%s/", address.text);
    } else {
        char *upstream = urls_without_credentials(
            &config->proxy.secret_names, config_listener(config, port->listener)->upstream.text);
        log_message(shared->log, LOG_LEVEL_INFO, "listener %s is at http://%s%s%s", port->listener,
                    address.text, upstream ? ", for " : "", upstream ? upstream : "");
        free(upstream);
    }
}

static void announce(struct daemon *daemon)
{
    const struct config *config = daemon->shared.config;
    struct address proxy = ports_proxy_address(&daemon->ports);
    struct short_text address = address_format(&proxy);
    for (size_t i = 0; i < daemon->ports.count; i++)
        announce_port(&daemon->shared, &daemon->ports.items[i]);
    /* Whoever asks for JSON has a program reading the output. */
    if (config->log.format == LOG_FORMAT_JSON)
        log_message(daemon->shared.log, LOG_LEVEL_INFO, "export http_proxy=http://%s",
                    address.text);
    else
        printf("export http_proxy=http://%s https_proxy=http://%s\n", address.text, address.text);
    fflush(stdout);
    clearerr(stdout); /* a daemon needs no reader */
    systemd_notify("READY=1\nSTATUS=Serving");
}

/* A worker that hangs is as bad as a daemon that does. */
static void run_watchdog(struct task *task)
{
    struct serving *serving = CONTAINER_OF(task, struct serving, watchdog);
    if (server_check_liveness(serving->daemon.server))
        systemd_notify("WATCHDOG=1");
    task_wake_at(task, clock_now_ms() + MAX(1, systemd_watchdog_ms() / 4));
}

static void run_drain(struct task *task)
{
    struct serving *serving = CONTAINER_OF(task, struct serving, drain);
    int64_t left = server_client_count(serving->daemon.server);
    if (left && !task_due(task, serving->drain_until_ms)) {
        task_wake_at(task, clock_now_ms() + DRAIN_CHECK_MS);
        return;
    }
    if (left)
        log_message(serving->daemon.shared.log, LOG_LEVEL_WARNING,
                    "stopping now, with %" PRId64 " connection%s still open", left, plural(left));
    loop_stop(task->loop);
}

static void stop(struct serving *serving)
{
    struct shared *shared = &serving->daemon.shared;
    const struct config *config = shared->config;
    serving->drain_until_ms =
        shared->draining ? 0 : clock_now_ms() + config->proxy.drain_timeout_ms;
    task_wake(&serving->drain);
    if (shared->draining)
        return;
    systemd_notify("STOPPING=1\nSTATUS=Letting requests finish");
    server_drain(serving->daemon.server);
    log_message(shared->log, LOG_LEVEL_INFO,
                "stopping: requests have %s to finish, or until a second signal",
                duration_format(config->proxy.drain_timeout_ms).text);
}

static void on_signal(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct serving *serving = context;
    int number = os_take_signal(fd).number;
    if (number == SIGHUP)
        reloader_ask(serving->reloader);
    else if (number)
        stop(serving);
}

static uint64_t on_reload_wanted(void *daemon)
{
    return reloader_ask(CONTAINER_OF(daemon, struct serving, daemon)->reloader);
}

static void run_until_stopped(struct serving *serving, int signal_fd)
{
    struct loop *loop = serving->daemon.loop;
    struct event *signalled =
        must(event_new(loop_base(loop), signal_fd, EV_READ | EV_PERSIST, on_signal, serving));
    event_add(signalled, NULL);
    task_init(&serving->drain, loop, run_drain);
    task_init(&serving->watchdog, loop, run_watchdog);
    if (systemd_watchdog_ms() != FOREVER_MS)
        task_wake(&serving->watchdog);
    announce(&serving->daemon);
    loop_run(loop);
    task_fini(&serving->watchdog);
    task_fini(&serving->drain);
    event_free(signalled);
}

/* From here on, signals wait for the loop, however early they come. */
static int catch_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    return os_signal_source(&signals);
}

static struct config *on_config_wanted(const void *invocation, const char *path,
                                       struct config_notes *notes)
{
    return load_config_quietly(invocation, path, notes);
}

static void run_daemon(const struct invocation *invocation, struct config *config,
                       struct config_notes *notes, struct ports ports, struct buffer *why)
{
    struct serving serving = {0};
    int signal_fd = catch_signals();
    if (daemon_init(&serving.daemon, config, ports, NULL, NULL, why)) {
        log_notes(serving.daemon.shared.log, notes);
        serving.admin = daemon_open_admin_port(&serving.daemon, on_reload_wanted);
        serving.reloader =
            reloader_new(&serving.daemon, serving.admin, on_config_wanted, invocation);
        if (serving.reloader && signal_fd >= 0)
            run_until_stopped(&serving, signal_fd);
        else
            complain(why, "cannot start: %s", strerror(errno));
        reloader_free(serving.reloader);
        admin_free(serving.admin);
    }
    daemon_fini(&serving.daemon);
    close(signal_fd);
}

static int serve(const struct invocation *invocation)
{
    struct config_notes notes = {0};
    struct config *config = load_config_quietly(invocation, NULL, &notes);
    /* A program that reads JSON gets the warnings as JSON, once there is a log. */
    if (!config || config->log.format != LOG_FORMAT_JSON)
        print_notes(&notes);
    if (!config)
        return EXIT_USAGE;
    struct ports ports;
    struct buffer why = {0};
    ports_plan(&ports, config, true);
    bool is_sound = ports_inherit(&ports, &why) && ports_are_guarded(&ports, config, &why);
    if (is_sound) {
        run_daemon(invocation, config, &notes, ports, &why);
    } else {
        ports_fini(&ports);
        config_release(config);
    }
    config_notes_clear(&notes);
    int status = why.len ? failure("%s", buffer_text(&why)) : EXIT_SUCCESS;
    buffer_clear(&why);
    return is_sound ? status : EXIT_USAGE;
}

const struct command command_serve = {
    .name = "",
    .operands = "",
    .flags = WITH_CONFIG | WITH(FLAG_VERSION),
    .run = serve,
    .summary = "An HTTP proxy that gives any app retries, backoff and circuit breakers",
    .details =
        "It serves in the foreground and needs no file. Without -c it reads\n"
        "$XDG_CONFIG_HOME/retryd/retryd.ini, or else /etc/retryd/retryd.ini, if there is\n"
        "one. Variables such as RETRYD_RETRY_MAX_RETRIES override the file, and --set them.\n"
        "SIGHUP reloads. SIGTERM and SIGINT let requests finish; a second one does not.",
};
