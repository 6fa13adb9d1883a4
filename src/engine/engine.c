#include "retryd/engine/engine.h"

#include "retryd/engine/upstream.h"
#include "retryd/http/request.h"

enum { MAX_LOGGED_METHOD = 64, MAX_LOGGED_ID = 128 };

void engine_add_own_address(struct engine *engine, const struct address *address)
{
    engine->own_addresses =
        array_extend(engine->own_addresses, engine->own_address_count, sizeof *address);
    engine->own_addresses[engine->own_address_count++] = *address;
}

bool engine_is_own_address(const struct engine *engine, const struct address *address)
{
    for (size_t i = 0; i < engine->own_address_count; i++) {
        const struct address *own = &engine->own_addresses[i];
        if (address_port(own) == address_port(address) &&
            (address_same_ip(own, address) || address_is_unspecified(address)))
            return true;
    }
    return false;
}

static char *redacted_url(const struct request *request)
{
    const struct url *url = &request->url;
    struct buffer text = {0};
    if (!request->is_connect)
        buffer_add_text(&text, url->tls ? "https://" : "http://");
    buffer_add(&text, url->authority);
    path_write_redacted(&text, url->path);
    return buffer_take_text(&text);
}

/* One word, so that it cannot pass for other fields of a text record. */
static char *logged_id(const struct request *request, const char *header)
{
    struct slice rest = slice_first(head_value(&request->head, header), MAX_LOGGED_ID);
    struct buffer text = {0};
    for (struct slice word; slice_next_item(&rest, " ", &word);) {
        buffer_add_text(&text, text.len ? "%20" : "");
        buffer_add_printable(&text, word);
    }
    return text.len ? buffer_take_text(&text) : NULL;
}

void engine_begin_record(struct engine *engine, const struct request *request,
                         struct record *record)
{
    *record = (struct record){.id = ++engine->last_request_id, .unix_ms = clock_unix_ms()};
    engine->active_requests++;
    record->request_id = logged_id(request, "x-request-id");
    record->traceparent = logged_id(request, "traceparent");
    if (request->head.method.len)
        record->method = slice_dup(slice_first(request->head.method, MAX_LOGGED_METHOD));
    if (request->url.endpoint.host[0]) {
        record->url = redacted_url(request);
        record->upstream = xstrdup(endpoint_format(&request->url.endpoint).text);
    }
}

void engine_end_record(struct engine *engine, struct record *record)
{
    struct metrics *metrics = engine->metrics;
    engine->active_requests--;
    engine->totals.outcomes[record->outcome]++;
    metrics_add(metrics, METRIC_REQUESTS,
                (struct labels){.upstream = record->upstream ? record->upstream : "none",
                                .value = outcome_name(record->outcome)},
                1);
    metrics_observe(metrics, METRIC_REQUEST_DURATION, record->duration_ms);
    if (record->reason != REASON_NONE)
        metrics_add(metrics, METRIC_GIVE_UPS, (struct labels){.value = reason_name(record->reason)},
                    1);
    log_access(engine->log, record);
    recent_add(engine->recent, record);
}

void engine_write_metrics(struct engine *engine, struct buffer *out)
{
    struct metrics *metrics = engine->metrics;
    upstreams_set_gauges(engine->upstreams);
    metrics_set(metrics, METRIC_CONNECTIONS, NO_LABELS, engine->connections);
    metrics_set(metrics, METRIC_ACTIVE_REQUESTS, NO_LABELS, engine->active_requests);
    metrics_set(metrics, METRIC_SPOOL_BYTES, NO_LABELS, engine->spools.used_bytes);
    metrics_set(metrics, METRIC_LOG_DROPPED, NO_LABELS, (int64_t)log_dropped(engine->log));
    metrics_set(metrics, METRIC_UPSTREAM_CONNECTIONS, NO_LABELS,
                transport_connections(engine->transport));
    metrics_set_process(metrics);
    metrics_write(metrics, out);
}
