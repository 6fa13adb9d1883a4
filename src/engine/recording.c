#include "recording.h"

enum { MAX_LOGGED_METHOD = 64, MAX_LOGGED_ID = 128 };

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
static char *logged_id(const struct request *request, enum header header)
{
    struct slice rest = slice_first(head_value(&request->head, header), MAX_LOGGED_ID);
    struct buffer text = {0};
    for (struct slice word; slice_next_item(&rest, " ", &word);) {
        buffer_add_text(&text, text.len ? "%20" : "");
        buffer_add_printable(&text, word);
    }
    return text.len ? buffer_take_text(&text) : NULL;
}

void recording_begin(struct shared *shared, const struct session *session,
                     const struct request *request, struct record *record)
{
    *record = (struct record){
        .id = ++shared->last_request_id, .unix_ms = clock_unix_ms(), .client = session->peer};
    if (session->listener)
        record->listener = xstrdup(session->listener);
    shared->active_requests++;
    record->request_id = logged_id(request, HEADER_X_REQUEST_ID);
    record->traceparent = logged_id(request, HEADER_TRACEPARENT);
    if (request->head.method.len)
        record->method = slice_dup(slice_first(request->head.method, MAX_LOGGED_METHOD));
    if (request->url.endpoint.host[0]) {
        record->url = redacted_url(request);
        record->upstream = xstrdup(endpoint_format(&request->url.endpoint).text);
    }
}

void recording_end(struct shared *shared, struct record *record)
{
    struct metrics *metrics = shared->metrics;
    shared->active_requests--;
    metrics_add(metrics, METRIC_REQUESTS,
                (struct labels){.upstream = record->upstream ? record->upstream : "none",
                                .value = outcome_name(record->outcome)},
                1);
    metrics_observe(metrics, METRIC_REQUEST_DURATION, record->duration_ms);
    if (record->reason != REASON_NONE)
        metrics_add(metrics, METRIC_GIVE_UPS, (struct labels){.value = reason_name(record->reason)},
                    1);
    if (record->gave_up_waiting)
        metrics_add(metrics, METRIC_GAVE_UP_WAITING, (struct labels){.upstream = record->upstream},
                    1);
    log_access(shared->log, record);
    recent_add(shared->recent, record);
}
