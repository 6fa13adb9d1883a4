#include "retryd/observe/record.h"

#include "retryd/observe/clock.h"

static const char *const kind_names[] = {"first", "retry", "hedge", "resume", "fallback"};

const char *outcome_name(enum outcome outcome)
{
    static const char *const names[OUTCOME_COUNT] = {"ok", "recovered", "failed", "rejected",
                                                     "cancelled"};
    return names[outcome];
}

bool record_has_failed(const struct record *record)
{
    return record->outcome == OUTCOME_FAILED || record->outcome == OUTCOME_REJECTED;
}

bool record_has_error_answer(const struct record *record)
{
    return (record->outcome == OUTCOME_OK || record->outcome == OUTCOME_RECOVERED) &&
           (record->status >= FIRST_ERROR_STATUS || record->grpc_code);
}

struct record record_copy(const struct record *record)
{
    struct record copy = *record;
    char **texts[] = {&copy.method,      &copy.url,   &copy.upstream, &copy.route,
                      &copy.listener,    &copy.shard, &copy.injected, &copy.request_id,
                      &copy.traceparent, &copy.detail};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = *texts[i] ? xstrdup(*texts[i]) : NULL;
    copy.attempts = NULL;
    copy.listed = 0;
    for (size_t i = 0; i < record->listed; i++)
        record_add_attempt(&copy, &record->attempts[i]);
    return copy;
}

void record_fini(struct record *record)
{
    recycle(record->method);
    recycle(record->url);
    recycle(record->upstream);
    recycle(record->route);
    recycle(record->listener);
    recycle(record->shard);
    recycle(record->injected);
    recycle(record->request_id);
    recycle(record->traceparent);
    recycle(record->detail);
    for (size_t i = 0; i < record->listed; i++)
        recycle(record->attempts[i].injected);
    recycle(record->attempts);
    *record = (struct record){0};
}

void record_add_attempt(struct record *record, const struct attempt_record *attempt)
{
    if (record->listed == MAX_LISTED_ATTEMPTS)
        return;
    record->attempts = record->listed
                           ? array_extend(record->attempts, record->listed, sizeof *attempt)
                           : xmalloc(sizeof *attempt);
    /* A hedge can end before the attempt that it follows. The list is in order of starting. */
    size_t at = record->listed++;
    for (; at > 0 && record->attempts[at - 1].start_ms > attempt->start_ms; at--)
        record->attempts[at] = record->attempts[at - 1];
    record->attempts[at] = *attempt;
    record->attempts[at].injected = attempt->injected ? xstrdup(attempt->injected) : NULL;
}

void record_set_detail(struct record *record, const char *detail)
{
    struct buffer printable = {0};
    if (detail)
        buffer_add_printable(&printable, slice_of(detail));
    recycle(record->detail);
    record->detail = printable.len ? buffer_take_text(&printable) : NULL;
}

const char *attempt_error_name(const struct attempt_record *attempt)
{
    if (attempt->failure != FAILURE_NONE)
        return failure_info(attempt->failure)->name;
    return attempt->status ? NULL : "cancelled";
}

/* Every request has a line, so that is written without printf(), which would cost more than all
 * the rest of a small request's parsing. */
ALWAYS_INLINE void write_word(struct buffer *out, const char *before, const char *word,
                              const char *after)
{
    if (!word)
        return;
    buffer_add_text(out, before);
    buffer_add_text(out, word);
    buffer_add_text(out, after);
}

ALWAYS_INLINE void write_number(struct buffer *out, const char *before, int64_t number,
                                const char *after)
{
    buffer_add_text(out, before);
    buffer_add_number(out, (uint64_t)number);
    buffer_add_text(out, after);
}

static void write_attempt(const struct attempt_record *attempt, struct buffer *out)
{
    if (attempt->delay_ms > 0)
        write_number(out, "wait ", attempt->delay_ms, "ms, ");
    if (attempt->kind > ATTEMPT_RETRY)
        write_word(out, "", kind_names[attempt->kind], " ");
    if (attempt->injected)
        buffer_add_text(out, "injected ");
    if (attempt->grpc_code)
        write_word(out, "", grpc_code_names[attempt->grpc_code], " ");
    else if (attempt->status)
        write_number(out, "", attempt->status, " ");
    write_word(out, "", attempt_error_name(attempt), " ");
    write_number(out, "", attempt->duration_ms, "ms");
}

static void write_tags(const struct record *record, struct buffer *out)
{
    if (!address_is_loopback(&record->client))
        write_word(out, " client=", address_format_host(&record->client).text, "");
    if (record->version && *record->version == '2')
        buffer_add_text(out, " protocol=HTTP/2");
    if (record->has_grpc_code)
        write_word(out, " grpc_status=", grpc_code_names[record->grpc_code], "");
    write_word(out, " route=", record->route, "");
    write_word(out, " listener=", record->listener, "");
    write_word(out, " shard=", record->shard, "");
    write_word(out, " injected=", record->injected, "");
    write_word(out, " request_id=", record->request_id, "");
    write_word(out, " traceparent=", record->traceparent, "");
    if (record->is_stale)
        buffer_add_text(out, " stale=true");
    if (record->gave_up_waiting)
        buffer_add_text(out, " gave_up_waiting=true");
    write_word(out, " reason=", reason_name(record->reason), "");
}

void record_write_text(const struct record *record, struct buffer *out)
{
    write_number(out, "#", (int64_t)record->id, " ");
    write_word(out, "", record->method ? record->method : "-", " ");
    write_word(out, "", record->url ? record->url : "-", " ");
    if (record->status)
        write_number(out, "", record->status, " ");
    buffer_add_text(out, outcome_name(record->outcome));
    write_number(out, " ", record->duration_ms, "ms");
    write_tags(record, out);
    write_number(out, " attempts=", record->attempt_count, record->listed ? " [" : "");
    for (size_t i = 0; i < record->listed; i++) {
        write_attempt(&record->attempts[i], out);
        buffer_add_text(out, i + 1 < record->listed ? ", " : "]");
    }
    write_word(out, " (", record->detail, ")");
}

static json_t *attempt_to_json(const struct attempt_record *attempt)
{
    return must(json_pack("{so* so* ss* sI sI sI ss ss* ss*}", "status",
                          attempt->status ? json_integer(attempt->status) : NULL, "grpc_status",
                          attempt->grpc_code ? json_integer(attempt->grpc_code) : NULL, "error",
                          attempt_error_name(attempt), "duration_ms",
                          (json_int_t)attempt->duration_ms, "delay_ms",
                          (json_int_t)attempt->delay_ms, "start_ms", (json_int_t)attempt->start_ms,
                          "kind", kind_names[attempt->kind], "injected", attempt->injected,
                          "delay_cause", delay_cause_name(attempt->delay_cause)));
}

json_t *record_to_json(const struct record *record)
{
    json_t *attempts = json_array();
    for (size_t i = 0; i < record->listed; i++)
        json_array_append_new(attempts, attempt_to_json(&record->attempts[i]));
    json_t *json = must(json_object());
    json_object_set_new(json, "time", json_string(clock_format(record->unix_ms).text));
    json_object_set_new(json, "id", json_integer((json_int_t)record->id));
    json_object_set_new(json, "client", json_string(address_format_host(&record->client).text));
    json_object_set_new(json, "method", json_pack("s?", record->method));
    json_object_set_new(json, "url", json_pack("s?", record->url));
    json_object_set_new(json, "upstream", json_pack("s?", record->upstream));
    json_object_set_new(json, "route", json_pack("s?", record->route));
    json_object_set_new(json, "listener", json_pack("s?", record->listener));
    json_object_set_new(json, "request_id", json_pack("s?", record->request_id));
    json_object_set_new(json, "traceparent", json_pack("s?", record->traceparent));
    json_object_set_new(json, "status",
                        record->status ? json_integer(record->status) : json_null());
    json_object_set_new(json, "protocol",
                        record->version ? json_sprintf("HTTP/%s", record->version) : json_null());
    if (record->has_grpc_code)
        json_object_set_new(json, "grpc_status", json_integer(record->grpc_code));
    json_object_set_new(json, "outcome", json_string(outcome_name(record->outcome)));
    json_object_set_new(json, "reason", json_pack("s?", reason_name(record->reason)));
    json_object_set_new(json, "detail", json_pack("s?", record->detail));
    if (record->gave_up_waiting)
        json_object_set_new(json, "gave_up_waiting", json_true());
    if (record->shard)
        json_object_set_new(json, "shard", json_string(record->shard));
    if (record->is_stale)
        json_object_set_new(json, "stale", json_true());
    if (record->advice)
        json_object_set_new(json, "advice", json_string(advice_info(record->advice)->sentence));
    if (record->last_wait)
        json_object_set_new(json, "last_wait", json_string(delay_cause_name(record->last_wait)));
    if (record->injected)
        json_object_set_new(json, "injected", json_string(record->injected));
    json_object_set_new(json, "duration_ms", json_integer(record->duration_ms));
    json_object_set_new(json, "attempt_count", json_integer(record->attempt_count));
    json_object_set_new(json, "attempts", attempts);
    return json;
}
