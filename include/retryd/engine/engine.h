/* What every exchange on one loop works with. The application fills it in and owns the parts. */
#pragma once

#include "retryd/base/random.h"
#include "retryd/io/resolver.h"
#include "retryd/observe/history.h"
#include "retryd/observe/log.h"
#include "retryd/observe/metrics.h"
#include "retryd/rig/rig.h"
#include "retryd/transport/transport.h"

struct upstreams;

/* Since the start. */
struct totals {
    int64_t outcomes[OUTCOME_COUNT];
    int64_t retries;
    int64_t parsed_tunnels;
    int64_t sealed_tunnels; /* TLS that was relayed untouched */
    int64_t refused_handshakes;
};

struct engine {
    struct config *config;
    struct loop *loop;
    struct log *log;
    struct metrics *metrics;
    struct recent *recent;
    int64_t started_ms;
    struct resolver *resolver;
    struct transport *transport;
    struct upstreams *upstreams;
    struct rig *rig; /* NULL when it is off */
    struct spool_store spools;
    struct random random;
    char pseudonym[24]; /* this instance, in Via */
    struct address *own_addresses;
    size_t own_address_count;
    struct totals totals;
    uint64_t last_request_id;
    int64_t max_connections; /* as lowered to fit the descriptor limit */
    int64_t connections, active_requests;
};

/* Requests are never forwarded to an address that retryd itself listens on. */
void engine_add_own_address(struct engine *engine, const struct address *address);
bool engine_is_own_address(const struct engine *engine, const struct address *address);

/* Begins the record of a request, however little of it was understood. */
struct request;
void engine_begin_record(struct engine *engine, const struct request *request,
                         struct record *record);
/* Logs and counts it, and moves it into the history. */
void engine_end_record(struct engine *engine, struct record *record);

/* All metrics as Prometheus text, with the gauges brought up to date. */
void engine_write_metrics(struct engine *engine, struct buffer *out);
