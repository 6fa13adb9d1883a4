#include "daemon.h"

#include "retryd/certs/authority.h"
#include "retryd/engine/upstream.h"

#include <curl/curl.h>
#include <errno.h>
#include <event2/util.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

enum { MAX_IDLE_CONNECTIONS = 1024, OWN_DESCRIPTORS = 32 };

/* Raises the limit as far as it goes. */
static int64_t descriptor_limit(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    return (int64_t)MIN(setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur,
                        INT32_MAX);
}

/* Each client needs a descriptor of its own and one towards its upstream. */
static int64_t fit_connections(const struct engine *engine, int64_t descriptors, int64_t idle)
{
    int64_t wanted = engine->config->limits.max_connections;
    int64_t possible = MAX(1, (descriptors - idle - OWN_DESCRIPTORS) / 2);
    if (possible < wanted)
        log_message(engine->log, LOG_LEVEL_WARNING,
                    "limits.max_connections is lowered from %" PRId64 " to %" PRId64
                    " to fit the limit of %" PRId64 " open files",
                    wanted, possible, descriptors);
    return MIN(wanted, possible);
}

static bool start_engine(struct engine *engine, struct buffer *why)
{
    evutil_secure_rng_get_bytes(&engine->random.state, sizeof engine->random.state);
    snprintf(engine->pseudonym, sizeof engine->pseudonym, "retryd-%08" PRIx32,
             (uint32_t)random_next(&engine->random));
    engine->log = log_new(&engine->config->log, why);
    if (!engine->log)
        return false;
    engine->metrics = metrics_new();
    engine->started_ms = clock_now_ms();
    engine->upstreams = upstreams_new(engine->log, engine->metrics);
    engine->loop = loop_new();
    engine->spools.offload = engine->loop ? offload_new(engine->loop) : NULL;
    if (!engine->spools.offload) {
        buffer_printf(why, "cannot start the event loop: %s", strerror(errno));
        return false;
    }
    engine->resolver = resolver_new(engine->loop, &engine->config->dns, why);
    return engine->resolver != NULL;
}

static int bind_one(struct daemon *daemon, struct address *address, const char *key,
                    struct buffer *why)
{
    int fd = listen_on(address, key, why);
    if (fd >= 0)
        engine_add_own_address(&daemon->engine, address);
    return fd;
}

/* Changes each address to the one that it got. `listener` is NULL for the main port. */
static bool bind_proxy(struct daemon *daemon, struct address_list *addresses,
                       const struct listener *listener, struct buffer *why)
{
    char *key = listener ? xformat("listen in [listener %s]", listener->named.name)
                         : xstrdup("proxy.listen");
    for (size_t i = 0; i < addresses->count && why->len == 0; i++) {
        int fd = bind_one(daemon, &addresses->items[i], key, why);
        if (fd >= 0)
            server_accept_from(daemon->server, fd, listener);
    }
    free(key);
    return why->len == 0;
}

static bool bind_all(struct daemon *daemon, bool with_listeners, struct buffer *why)
{
    const struct named_list *listeners = &daemon->engine.config->listeners;
    bind_proxy(daemon, &daemon->proxy_addresses, NULL, why);
    daemon->listener_addresses = xcalloc(listeners->count * sizeof(struct address_list));
    for (size_t i = 0; with_listeners && i < listeners->count; i++) {
        const struct listener *listener = (const struct listener *)listeners->items[i];
        daemon->listener_addresses[i] = listener->listen;
        bind_proxy(daemon, &daemon->listener_addresses[i], listener, why);
    }
    for (size_t i = 0; i < daemon->admin_addresses.count && why->len == 0; i++) {
        int fd = bind_one(daemon, &daemon->admin_addresses.items[i], "admin.listen", why);
        if (fd >= 0)
            admin_accept_from(daemon->admin, fd);
    }
    return why->len == 0;
}

static bool set_trust(struct engine *engine, const struct bundle *also, struct buffer *why)
{
    struct bundle bundle = {0};
    struct buffer pem = {0};
    if (engine->config->tls.trust)
        bundle_add_file(&bundle, engine->config->tls.trust, why);
    if (also)
        bundle_add_all(&bundle, also);
    if (bundle.certificates && why->len == 0) {
        bundle_add_system(&bundle);
        bundle_write_pem(&bundle, &pem);
        if (!transport_trust(engine->transport, buffer_slice(&pem)))
            complain(why, "cannot keep the trusted certificates: %s", strerror(errno));
    }
    bundle_clear(&bundle);
    buffer_clear(&pem);
    return why->len == 0;
}

static json_t *addresses_to_json(const struct address_list *addresses)
{
    json_t *list = json_array();
    for (size_t i = 0; i < addresses->count; i++)
        json_array_append_new(list, json_string(address_format(&addresses->items[i]).text));
    return list;
}

void daemon_describe(const struct daemon *daemon, json_t *status)
{
    const struct config *config = daemon->engine.config;
    json_t *listeners = json_array();
    for (size_t i = 0; i < config->listeners.count; i++) {
        const struct listener *listener = (const struct listener *)config->listeners.items[i];
        const struct address_list *addresses =
            daemon->listener_addresses ? &daemon->listener_addresses[i] : &listener->listen;
        json_array_append_new(listeners,
                              json_pack("{ss so so}", "name", listener->named.name, "listen",
                                        addresses_to_json(addresses), "upstream",
                                        json_from_text(listener->upstream.text)));
    }
    char *folder = config->tls.intercept.count ? authority_folder(config->tls.ca_dir) : NULL;
    char *absolute = folder ? realpath(folder, NULL) : NULL;
    json_object_set_new(status, "proxy", addresses_to_json(&daemon->proxy_addresses));
    json_object_set_new(status, "listeners", listeners);
    json_object_set_new(status, "ca_dir", json_from_text(absolute ? absolute : folder));
    free(absolute);
    free(folder);
}

static void on_status_wanted(void *context, json_t *status)
{
    daemon_describe(context, status);
}

bool daemon_init(struct daemon *daemon, struct config *config, const struct daemon_options *options,
                 struct buffer *why)
{
    struct engine *engine = &daemon->engine;
    *daemon = (struct daemon){
        .engine = {.config = config, .recent = xcalloc(sizeof(struct recent))},
        .proxy_addresses = config->proxy.listen,
        .admin_addresses = config->admin.listen,
    };
    /* A write to a closed socket, or past the file size limit, is an error to handle. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    int64_t descriptors = descriptor_limit();
    int64_t idle = MIN(descriptors / 8, MAX_IDLE_CONNECTIONS);
    if (!start_engine(engine, why))
        return false;
    engine->transport = transport_new(engine->loop, idle);
    engine->rig = config->rig.enabled ? rig_new(engine->loop, config) : NULL;
    daemon->server = server_new(engine);
    daemon->admin = admin_new(engine, &(struct admin_hooks){daemon, on_status_wanted});
    if (!set_trust(engine, options->also_trust, why) ||
        !bind_all(daemon, !options->is_private, why))
        return false;
    if (config->tls.intercept.count) {
        daemon->interceptor = interceptor_new(config->tls.ca_dir, engine->log, why);
        if (!daemon->interceptor)
            return false;
        server_intercept_with(daemon->server, daemon->interceptor);
    }
    engine->max_connections = fit_connections(engine, descriptors, idle);
    return true;
}

void daemon_fini(struct daemon *daemon)
{
    struct engine *engine = &daemon->engine;
    admin_free(daemon->admin);
    server_free(daemon->server);
    rig_free(engine->rig);
    interceptor_free(daemon->interceptor);
    free(daemon->listener_addresses);
    transport_free(engine->transport);
    resolver_free(engine->resolver);
    offload_free(engine->spools.offload);
    loop_free(engine->loop);
    upstreams_free(engine->upstreams);
    metrics_free(engine->metrics);
    recent_clear(engine->recent);
    free(engine->recent);
    log_free(engine->log);
    config_release(engine->config);
    free(engine->own_addresses);
    curl_global_cleanup();
}
