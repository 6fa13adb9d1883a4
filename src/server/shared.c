#include "retryd/server/shared.h"

#include "retryd/io/idle.h"
#include "retryd/upstream/upstream.h"

#include <event2/util.h>
#include <inttypes.h>
#include <stdio.h>

void shared_init(struct shared *shared, struct config *config, struct loop *loop)
{
    uint32_t instance = 0;
    evutil_secure_rng_get_bytes(&instance, sizeof instance);
    *shared = (struct shared){
        .log = log_new(),
        .metrics = metrics_new(),
        .recent = recent_new(),
        .stale = stale_store_new(),
        .started_ms = clock_now_ms(),
        .config = config,
    };
    shared->rig = config->rig.enabled ? rig_new(loop, config, shared->log, shared->metrics) : NULL;
    shared->relayed = relayed_hosts_new(shared->log);
    shared->tracer = tracer_new(shared->log);
    shared->upstreams = upstreams_new(shared->log, shared->metrics);
    snprintf(shared->pseudonym, sizeof shared->pseudonym, "retryd-%08" PRIx32, instance);
    pthread_mutex_init(&shared->config_lock, NULL);
    pthread_mutex_init(&shared->apps.lock, NULL);
    pthread_mutex_init(&shared->restarts.lock, NULL);
    roaming_init(&shared->roaming);
}

void shared_fini(struct shared *shared)
{
    roaming_fini(&shared->roaming);
    tracer_free(shared->tracer);
    relayed_hosts_free(shared->relayed);
    stale_store_free(shared->stale);
    rig_free(shared->rig);
    interceptor_free(shared->interceptor);
    upstreams_free(shared->upstreams);
    metrics_free(shared->metrics);
    recent_free(shared->recent);
    log_free(shared->log);
    config_release(shared->config);
    free(shared->own_addresses.items);
}

bool shared_prepare(struct shared *shared, const struct config *config, struct buffer *why)
{
    bool needs_interceptor = config->tls.intercept.count && !shared->interceptor;
    struct interceptor *interceptor =
        needs_interceptor ? interceptor_new(config->tls.ca_dir, shared->log, why) : NULL;
    if (why->len || !log_configure(shared->log, &config->log, why)) {
        interceptor_free(interceptor);
        return false;
    }
    tracer_configure(shared->tracer, config->trace.endpoint.text);
    if (interceptor) {
        interceptor_announce(interceptor);
        shared->interceptor = interceptor;
    }
    return true;
}

void shared_replace_config(struct shared *shared, struct config *config)
{
    HOLD(&shared->config_lock);
    struct config *old = shared->config;
    shared->config = config;
    relayed_hosts_clear(shared->relayed); /* a client may have been given our CA since */
    config_release(old);
}

struct config *shared_hold_config(struct shared *shared)
{
    HOLD(&shared->config_lock);
    return config_hold(shared->config);
}

void shared_add_own_address(struct shared *shared, const struct address *address)
{
    struct own_addresses *own = &shared->own_addresses;
    own->items = array_extend(own->items, own->count, sizeof *address);
    own->items[own->count++] = *address;
}

void shared_write_metrics(struct shared *shared, struct buffer *out)
{
    struct metrics *metrics = shared->metrics;
    upstreams_set_gauges(shared->upstreams);
    metrics_set(metrics, METRIC_CONNECTIONS, NO_LABELS, room_clients());
    metrics_set(metrics, METRIC_ACTIVE_REQUESTS, NO_LABELS, shared->active_requests);
    metrics_set(metrics, METRIC_SPOOL_BYTES, NO_LABELS, shared->spool_bytes);
    metrics_set(metrics, METRIC_LOG_DROPPED, NO_LABELS, (int64_t)log_dropped(shared->log));
    metrics_set(metrics, METRIC_UPSTREAM_CONNECTIONS, NO_LABELS, shared->upstream_connections);
    metrics_set(metrics, METRIC_SPANS_DROPPED, NO_LABELS, tracer_dropped(shared->tracer));
    bounds_set_gauges(shared);
    metrics_set_process(metrics);
    metrics_write(metrics, out);
}
