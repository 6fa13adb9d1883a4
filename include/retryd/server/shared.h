/* What there is one of in a daemon, however many workers it has. Any thread may use it. */
#pragma once

#include "retryd/filters/exemption.h"
#include "retryd/filters/stale.h"
#include "retryd/io/interceptor.h"
#include "retryd/observe/history.h"
#include "retryd/observe/log.h"
#include "retryd/observe/metrics.h"
#include "retryd/observe/tracer.h"
#include "retryd/rig/rig.h"
#include "retryd/server/bounds.h"
#include "retryd/server/restarts.h"
#include "retryd/server/roaming.h"
#include "retryd/transport/transport.h"
#include "retryd/upstream/apps.h"

struct upstreams;

struct shared {
    /* Fixed before any worker starts. */
    struct log *log;
    struct metrics *metrics;
    struct recent *recent;
    struct upstreams *upstreams;
    struct stale_store *stale;
    struct tracer *tracer;
    struct apps apps;
    struct roaming roaming;
    struct relayed_hosts *relayed;
    struct restarts restarts;
    const struct wrapping *wrapping; /* NULL except under `run` and `explore` */
    struct rig *rig;                 /* NULL when it is off */
    int64_t started_ms;
    char pseudonym[24]; /* this instance, in Via and CDN-Loop */
    struct own_addresses own_addresses;

    /* Only the main thread, which replaces it, may look inside. Workers use their own. */
    _Atomic(struct config *) config;
    pthread_mutex_t config_lock;
    _Atomic(struct interceptor *) interceptor; /* set before a configuration that needs it */
    _Atomic bool draining;

    _Atomic uint64_t last_request_id;
    int64_t most_clients; /* for the main thread */
    _Atomic int64_t active_requests, upstream_connections, spool_bytes;
    _Atomic int64_t command_ended_ms; /* while the clients of a wrapped command drain, or 0 */
    _Atomic int64_t parsed_tunnels, refused_handshakes;
    _Atomic int64_t parsed_rescues; /* of those tunnels, for which their first requests count */
    _Atomic int64_t sealed_tunnels; /* TLS that tls.intercept does not cover */
};

/* Takes the configuration. `loop` is the main thread's. */
void shared_init(struct shared *shared, struct config *config, struct loop *loop);
/* Every engine must be gone. */
void shared_fini(struct shared *shared);

/* Opens what `config` needs: the CA, and the access log afresh. That may block, so it is for the
 * start or a helper thread. False with the cause in `why`, and then the log is as it was. */
bool shared_prepare(struct shared *shared, const struct config *config, struct buffer *why);
/* Takes it. Requests that begin from now on use it. */
void shared_replace_config(struct shared *shared, struct config *config);
struct config *shared_hold_config(struct shared *shared);

/* Requests are never forwarded to an address that retryd itself listens on. */
void shared_add_own_address(struct shared *shared, const struct address *address);

/* All metrics as Prometheus text, with the gauges brought up to date. */
void shared_write_metrics(struct shared *shared, struct buffer *out);
