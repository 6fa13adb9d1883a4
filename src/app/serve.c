#include "cli.h"
#include "daemon.h"

#include <signal.h>
#include <stdio.h>

static void on_stop_signal(evutil_socket_t signal_number, short what, void *context)
{
    (void)signal_number, (void)what;
    loop_stop(context);
}

static void print_addresses(const struct daemon *daemon)
{
    const struct engine *engine = &daemon->engine;
    struct short_text first = address_format(&daemon->proxy_addresses.items[0]);
    for (size_t i = 0; i < daemon->proxy_addresses.count; i++)
        log_message(engine->log, LOG_LEVEL_INFO, "retryd " RETRYD_VERSION " listens on %s, with %s",
                    address_format(&daemon->proxy_addresses.items[i]).text,
                    engine->config->path ? engine->config->path : "no configuration file");
    for (size_t i = 0; i < engine->config->listeners.count; i++) {
        const struct listener *listener =
            (const struct listener *)engine->config->listeners.items[i];
        for (size_t j = 0; j < daemon->listener_addresses[i].count; j++)
            log_message(engine->log, LOG_LEVEL_INFO, "listener %s is at http://%s%s%s",
                        listener->named.name,
                        address_format(&daemon->listener_addresses[i].items[j]).text,
                        listener->upstream.text ? ", for " : "",
                        listener->upstream.text ? listener->upstream.text : "");
    }
    for (size_t i = 0; i < daemon->admin_addresses.count; i++)
        log_message(engine->log, LOG_LEVEL_INFO, "the dashboard is at http://%s/",
                    address_format(&daemon->admin_addresses.items[i]).text);
    /* Whoever asks for JSON has a program reading the output. */
    if (engine->config->log.format == LOG_FORMAT_JSON) {
        log_message(engine->log, LOG_LEVEL_INFO, "export http_proxy=http://%s", first.text);
        return;
    }
    printf("export http_proxy=http://%s https_proxy=http://%s\n", first.text, first.text);
    fflush(stdout);
}

static void run_until_signalled(struct daemon *daemon)
{
    static const int stop_signals[] = {SIGINT, SIGTERM};
    struct loop *loop = daemon->engine.loop;
    struct event *events[COUNT_OF(stop_signals)];
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        events[i] = must(evsignal_new(loop_base(loop), stop_signals[i], on_stop_signal, loop));
        event_add(events[i], NULL);
    }
    print_addresses(daemon);
    loop_run(loop);
    for (size_t i = 0; i < COUNT_OF(events); i++)
        event_free(events[i]);
}

static int serve(const struct invocation *invocation)
{
    struct config *config = load_config(invocation);
    if (!config)
        return EXIT_USAGE;
    struct daemon daemon;
    struct buffer why = {0};
    bool started = daemon_init(&daemon, config, &(struct daemon_options){0}, &why);
    if (started)
        run_until_signalled(&daemon);
    daemon_fini(&daemon);
    int status = started ? EXIT_SUCCESS : failure("%s", buffer_text(&why));
    buffer_clear(&why);
    return status;
}

const struct command command_serve = {
    .name = "",
    .operands = "",
    .flags = WITH_CONFIG | WITH(FLAG_VERSION),
    .run = serve,
    .summary = "An HTTP proxy that gives any app retries, backoff and circuit breakers",
    .details = "It serves in the foreground and needs no file. Without -c it reads\n"
               "$XDG_CONFIG_HOME/retryd/retryd.ini, or else /etc/retryd/retryd.ini, if there is\n"
               "one. Variables such as RETRYD_RETRY_MAX_RETRIES override the file, and --set them.",
};
