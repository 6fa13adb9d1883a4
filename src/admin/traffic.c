/* The routes for health, metrics, status and upstreams. */
#include "api_call.h"

#include "retryd/io/idle.h"
#include "retryd/observe/suggestions.h"
#include "retryd/upstream/upstream.h"

#include <string.h>

enum { USUAL_UPSTREAMS = 1000, MOST_UPSTREAMS = 100000 };

void serve_health(struct api_call *call)
{
    api_respond(call, 200, "text/plain", SLICE("ok\n"));
}

void serve_metrics(struct api_call *call)
{
    struct buffer text = {0};
    shared_write_metrics(call->shared, &text);
    api_respond(call, 200, "text/plain; version=0.0.4; charset=utf-8", buffer_slice(&text));
    buffer_clear(&text);
}

static json_t *totals_to_json(const struct totals *totals)
{
    json_t *json = json_object();
    json_int_t requests = 0;
    for (int i = 0; i < OUTCOME_COUNT; i++) {
        json_object_set_new(json, outcome_name(i), json_integer(totals->outcomes[i]));
        requests += totals->outcomes[i];
    }
    json_object_set_new(json, "requests", json_integer(requests));
    json_object_set_new(json, "gave_up_waiting", json_integer(totals->gave_up_waiting));
    json_object_set_new(json, "error_answers", json_integer(totals->error_answers));
    json_object_set_new(json, "retries", json_integer(totals->retries));
    return json;
}

static json_t *seconds_to_json(struct recent *recent)
{
    json_t *list = json_array();
    for (int64_t ago = HISTORY_SECONDS - 1; ago >= 0; ago--) {
        struct second second = recent_second(recent, ago);
        json_array_append_new(list, json_pack("{sI sI sI}", "requests", (json_int_t)second.requests,
                                              "retries", (json_int_t)second.retries, "failed",
                                              (json_int_t)second.failed));
    }
    return list;
}

/* A metric never starts afresh, so what it had counted at the last reset is taken off. */
static json_t *delays_to_json(struct metrics *metrics, const json_t *at_reset)
{
    json_t *list = json_array();
    int64_t up_to_ms = 0;
    for (size_t i = 0; up_to_ms != FOREVER_MS; i++) {
        json_int_t count = metrics_bucket(metrics, METRIC_RETRY_DELAY, i, &up_to_ms) -
                           json_number_at(json_array_get(at_reset, i), "count");
        json_array_append_new(
            list, json_pack("{so sI}", "up_to_ms",
                            up_to_ms == FOREVER_MS ? json_null() : json_integer(up_to_ms), "count",
                            count));
    }
    return list;
}

void forget_delays(struct admin *admin)
{
    json_decref(admin->delays_at_reset);
    admin->delays_at_reset = delays_to_json(admin->shared->metrics, NULL);
}

static json_t *bounds_to_json(struct shared *shared)
{
    json_t *json = json_object();
    for (enum bound bound = 0; bound < BOUND_COUNT; bound++) {
        struct usage usage = bound_usage(shared, bound);
        json_object_set_new(
            json, bound_name(bound),
            json_pack("{sI sI}", "used", (json_int_t)usage.used, "limit", (json_int_t)usage.limit));
    }
    return json;
}

void serve_status(struct api_call *call)
{
    struct shared *shared = call->shared;
    struct totals totals = recent_totals(shared->recent);
    json_t *reasons = json_object();
    for (int reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
        json_object_set_new(reasons, reason_name(reason), json_string(reason_in_words(reason)));
    json_t *status = must(json_pack(
        "{ss sI sI sI so so so so}", "version", RETRYD_VERSION, "uptime_ms",
        (json_int_t)(clock_now_ms() - shared->started_ms), "connections",
        (json_int_t)room_clients(), "active_requests", (json_int_t)shared->active_requests,
        "totals", totals_to_json(&totals), "seconds", seconds_to_json(shared->recent), "delays",
        delays_to_json(shared->metrics, call->admin->delays_at_reset), "reasons", reasons));
    json_object_set_new(status, "bounds", bounds_to_json(shared));
    json_object_set_new(status, "causes", recent_causes(shared->recent));
    json_object_set_new(status, "suggestions", suggestions_to_json(shared->recent, call->config));
    struct buffer pem = {0};
    if (shared->interceptor && call->config->tls.intercept.count)
        interceptor_write_ca(shared->interceptor, &pem);
    json_object_set_new(status, "ca_certificate",
                        json_from_text(pem.len ? buffer_text(&pem) : NULL));
    buffer_clear(&pem);
    json_object_set_new(status, "resets", json_integer(call->admin->resets));
    if (shared->rig)
        json_object_update_new(
            status,
            json_pack("{sI so so so sb}", "seed", (json_int_t)shared->rig->faults.seed, "shards",
                      shards_to_json(&shared->rig->shards), "recording",
                      call->config->rig.record ? har_describe(shared->rig->har) : json_null(),
                      "replay", json_from_text(call->config->rig.replay), "retries_are_off",
                      (bool)shared->rig->forbids_retries));
    json_object_set_new(status, "rig", json_boolean(shared->rig));
    call->admin->hooks.describe(call->admin->hooks.context, status);
    api_respond_json(call, 200, status);
}

void serve_upstreams(struct api_call *call)
{
    int64_t limit = 0;
    if (api_allows_parameters(call, "limit") &&
        api_limit(call, USUAL_UPSTREAMS, MOST_UPSTREAMS, &limit))
        api_respond_json(call, 200, upstreams_to_json(call->shared->upstreams, (size_t)limit));
}

void serve_forced_breaker(struct api_call *call)
{
    struct host_port host_port;
    const char *flaw = host_port_parse(slice_of(call->name), NO_PORT, &host_port);
    const char *wanted = json_text_at(call->body, "mode");
    enum breaker_mode mode = BREAKER_AUTO;
    while (wanted && mode < BREAKER_MODE_COUNT && strcmp(wanted, breaker_mode_name(mode)) != 0)
        mode++;
    if (!api_allows_members(call, "mode scope"))
        return;
    if (flaw || host_port.port <= 0) {
        api_fail(call, 400, "an upstream is HOST:PORT, as in api.example.com:443");
    } else if (!wanted || mode == BREAKER_MODE_COUNT) {
        api_fail(call, 400, "mode is open, closed or auto");
    } else if (json_object_get(call->body, "scope")) {
        json_t *row =
            upstreams_force_scope(call->shared->upstreams, host_port_format(&host_port).text,
                                  json_text_at(call->body, "scope"), mode);
        if (row)
            api_respond_json(call, 200, row);
        else
            api_fail(call, 404, "that upstream has no breaker with that scope");
    } else {
        json_t *row = upstreams_force(call->shared->upstreams, host_port_format(&host_port).text,
                                      mode, call->config->limits.max_upstreams);
        if (row)
            api_respond_json(call, 200, row);
        else
            api_fail(call, 409, "limits.max_upstreams other upstreams are in use or forced");
    }
    if (!flaw && wanted && mode != BREAKER_FORCED_OPEN && mode != BREAKER_MODE_COUNT) {
        HOLD(&call->shared->recent->lock);
        causes_forget(&call->shared->recent->causes, host_port_format(&host_port).text,
                      ADVICE_FORCED);
    }
}
