#include "stale_store.h"

#include "retryd/base/account.h"
#include "retryd/call/canned.h"
#include "retryd/classify/hints.h"

#include <ctype.h>
#include <inttypes.h>
#include <openssl/sha.h>

struct stale_call {
    struct call call;
    struct stale_store *store;
    const struct order *order;
    struct call *inner;
    struct stale_reading reading; /* a write has none */
    uint64_t place;
    bool has_begun, is_stale;
    bool may_keep; /* the answer, which is gathered in `head` and `body` */
    struct fields head;
    struct buffer body;
    int64_t age_ms;
};

/* ---- Which requests are the same ---- */

/* Hashes a URL without its query, and gives the same however the path is percent-encoded. */
static uint64_t place_of(const struct url *url)
{
    char *path = slice_dup(slice_first(url->path, slice_find(url->path, "?")));
    uint64_t origin = slice_hash(slice_of(host_port_format(&url->host_port).text), url->tls);
    uint64_t place = slice_hash(url_unescape(slice_of(path), path), origin);
    free(path);
    return place;
}

/* Other baggage may name a tenant. */
static bool is_sentry_baggage(const struct field *field)
{
    bool is_all = slice_is_nocase(field->name, "baggage");
    for (struct slice rest = field->value, item; is_all && slice_next_item(&rest, ",", &item);)
        is_all = slice_consume(&item, "sentry-");
    return is_all;
}

static bool tells_requests_apart(const struct field *field)
{
    return field->header == HEADER_PROXY_AUTHORIZATION ||
           !(header_is_hop_by_hop(field->header) || is_tracing_header(field->name) ||
             is_sentry_baggage(field) || field->header == HEADER_RETRYD_MAX_RETRIES ||
             field->header == HEADER_RETRYD_TIMEOUT);
}

static int compare_fields(const void *left, const void *right)
{
    const struct field *a = left;
    const struct field *b = right;
    int order = strncasecmp(a->name.ptr, b->name.ptr, MIN(a->name.len, b->name.len));
    order = order ? order : (a->name.len > b->name.len) - (a->name.len < b->name.len);
    return order ? order : (a->value.ptr > b->value.ptr) - (a->value.ptr < b->value.ptr);
}

/* The case and the order of the names change with the protocol, and that changes with an outage. */
static void write_fields(const struct head *head, struct buffer *out)
{
    if (head->field_count == 0)
        return;
    struct field *fields = xmemdup(head->fields, head->field_count * sizeof *fields);
    qsort(fields, head->field_count, sizeof *fields, compare_fields);
    for (const struct field *field = fields; field < fields + head->field_count; field++) {
        if (!tells_requests_apart(field))
            continue;
        for (size_t i = 0; i < field->name.len; i++)
            buffer_printf(out, "%c", tolower((unsigned char)field->name.ptr[i]));
        buffer_printf(out, ":%.*s\n", SLICE_ARG(field->value));
    }
    free(fields);
}

static struct stale_key key_of(const struct order *order)
{
    const struct request *request = order->request;
    const struct caller *caller = order->caller;
    bool is_in_tunnel = request->scope && request->scope->kind == SCOPE_TUNNEL;
    const char *user = caller->user ? caller->user : "";
    struct buffer text = {0};
    struct stale_key key;
    /* In a tunnel, the client chooses the address apart from the name. */
    buffer_printf(
        &text, "%d %s %s %.*s\n%s\n%s\n%zu %s\n", request->url.tls,
        host_port_format(&request->url.host_port).text,
        host_port_format(is_in_tunnel ? &request->scope->dial : &request->url.host_port).text,
        SLICE_ARG(request->url.path), caller->listener ? caller->listener : "",
        order->shard ? order->shard : "", strlen(user), user);
    write_fields(&request->head, &text);
    SHA256((const unsigned char *)buffer_text(&text), text.len, key.bytes);
    buffer_clear(&text);
    return key;
}

/* ---- Keeping an answer ---- */

static bool has_directive(const struct head *head, const char *directives)
{
    FOR_EACH_FIELD (field, head) {
        struct slice rest =
            slice_is_nocase(field->name, "cache-control") ? field->value : SLICE("");
        for (struct slice item, name; slice_next_item(&rest, ",", &item);) {
            slice_cut(&item, '=', &name);
            for (struct slice list = slice_of(directives), each;
                 slice_next_item(&list, " ", &each);)
                if (slice_equal_nocase(slice_trim(name), each))
                    return true;
        }
    }
    return false;
}

static void replace(struct stale_call *call, bool keeps)
{
    struct stale_answer answer = {.unix_ms = clock_unix_ms(), .age_ms = call->age_ms};
    if (keeps) {
        answer.head = blob_new(fields_packed(&call->head));
        answer.body = blob_new(buffer_slice(&call->body));
    }
    stale_replace(call->store, &call->reading, answer,
                  call->order->config->limits.stale_total_bytes);
    call->may_keep = false;
    fields_clear(&call->head);
    buffer_clear(&call->body);
}

static void note_head(struct stale_call *call, const struct head *head)
{
    if (head->status != 200 ||
        has_directive(head, "no-store no-cache must-revalidate proxy-revalidate s-maxage")) {
        if (head->status == 200 || status_is_refusal(head->status))
            replace(call, false);
        return;
    }
    slice_to_number(head_value_named(head, "age"), &call->age_ms);
    call->age_ms = MIN(call->age_ms, INT32_MAX) * SECOND_MS;
    call->may_keep = true;
    FOR_EACH_FIELD (field, head)
        if (response_passes_on(head, field) && field->header != HEADER_CONTENT_LENGTH &&
            field->header != HEADER_TRAILER && !slice_is_nocase(field->name, "set-cookie") &&
            !slice_is_nocase(field->name, "age") && !slice_is_nocase(field->name, "retryd-stale"))
            fields_add(&call->head, field->name, field->value);
}

static void note_data(struct stale_call *call, const struct buffer *data)
{
    if ((int64_t)(call->body.len + data->len) > call->order->config->limits.stale_total_bytes / 4 ||
        (call->body.len > PIECE_BYTES && memory_is_tight()))
        replace(call, false);
    else
        buffer_add(&call->body, buffer_slice(data));
}

/* ---- Serving one ---- */

static bool is_servable(const struct stale_call *call, const struct stale_answer *answer)
{
    int64_t kept_ms = clock_unix_ms() - answer->unix_ms;
    return answer->head && kept_ms >= 0 && kept_ms <= call->order->policy->retry.stale_ms;
}

static bool is_outage(struct call_event event)
{
    if (event.kind == EVENT_FAILURE)
        return failure_info(event.breakdown->failure)->network ||
               event.breakdown->failure == FAILURE_BREAKER_OPEN;
    int status = event.kind == EVENT_HEAD ? event.response->head.status : 0;
    /* The engine knows already of some cuts when it gives the head. */
    return status == 500 || (status >= 502 && status <= 504) || (status >= 520 && status <= 524) ||
           status == 529 || (status == 200 && event.outcome == OUTCOME_FAILED);
}

static bool serve_stale(struct stale_call *call)
{
    struct stale_answer answer = stale_find(call->store, &call->reading);
    int64_t kept_ms = clock_unix_ms() - answer.unix_ms;
    bool serves = is_servable(call, &answer);
    if (serves) {
        struct fields head = {0};
        fields_add_packed(&head, blob_slice(answer.head));
        fields_printf(&head, "Age", "%" PRId64, (answer.age_ms + kept_ms) / SECOND_MS);
        fields_printf(&head, "Retryd-Stale", "on");
        /* The upstream has failed, though the client will not see that. */
        call_end(call->inner, (struct parting){DISPOSAL_CLOSE, OUTCOME_FAILED});
        call->inner =
            canned_call_from_fields(call->order->request, 200, SLICE("OK"), &head, answer.body);
        call->is_stale = call->order->record->is_stale = true;
    }
    blob_release(answer.head);
    blob_release(answer.body);
    return serves;
}

static struct call_event next_of_read(struct call *public, struct demand demand)
{
    struct stale_call *call = CONTAINER_OF(public, struct stale_call, call);
    demand.sink = call->may_keep ? NULL : demand.sink;
    struct call_event event = call_next(call->inner, demand);
    if (!call->has_begun && (event.kind == EVENT_HEAD || event.kind == EVENT_FAILURE)) {
        call->has_begun = true;
        if (is_outage(event) && event.has_met_refusal) /* an earlier attempt was refused */
            replace(call, false);
        else if (is_outage(event) && serve_stale(call))
            return call_next(call->inner, demand);
        if (event.kind == EVENT_HEAD)
            note_head(call, &event.response->head);
    }
    if (call->is_stale)
        event.outcome = OUTCOME_RECOVERED;
    else if (call->may_keep && event.kind == EVENT_DATA)
        note_data(call, event.data);
    else if (call->may_keep && event.kind == EVENT_END)
        replace(call, !event.is_abrupt);
    return event;
}

/* ---- Its life ---- */

static struct call_event next_of_write(struct call *public, struct demand demand)
{
    struct stale_call *call = CONTAINER_OF(public, struct stale_call, call);
    struct call_event event = call_next(call->inner, demand);
    if (event.kind == EVENT_HEAD || event.kind == EVENT_FAILURE)
        stale_note_write(call->store, call->place);
    return event;
}

static void free_call(struct call *public, struct parting parting)
{
    struct stale_call *call = CONTAINER_OF(public, struct stale_call, call);
    call_end(call->inner, parting);
    if (call->reading.resource)
        stale_end(call->store, &call->reading);
    else /* its client may have left before an answer */
        stale_note_write(call->store, call->place);
    fields_clear(&call->head);
    buffer_clear(&call->body);
    free(call);
}

/* After NTLM or Negotiate, a connection's requests are one user's though no header says so. */
static bool may_be_kept(const struct order *order)
{
    const struct request *request = order->request;
    return request_method_is(request, "GET") && !order->body && !request->is_upgrade &&
           !order->caller->has_logged_in && !has_directive(&request->head, "no-store");
}

static bool has_one_to_serve(const struct stale_call *call)
{
    struct stale_answer answer = stale_find(call->store, &call->reading);
    bool has_one = is_servable(call, &answer);
    blob_release(answer.head);
    blob_release(answer.body);
    return has_one;
}

struct call *stale_filter_start(struct service *service, struct order *order)
{
    const struct stale_filter *filter = CONTAINER_OF(service, struct stale_filter, service);
    bool is_on = order->policy->retry.stale_ms != FOREVER_MS;
    bool writes = (is_on || stale_is_in_use(filter->store)) && !order->traits.read &&
                  !order->traits.is_safe_post && !order->request->is_connect;
    if (!writes && !(is_on && may_be_kept(order)))
        return call_start(filter->next, order);
    struct stale_call *call = xmalloc(sizeof *call);
    *call = (struct stale_call){{writes ? next_of_write : next_of_read, free_call},
                                filter->store,
                                order,
                                .place = place_of(&order->request->url)};
    if (writes) {
        stale_note_write(filter->store, call->place);
    } else {
        call->reading.key = key_of(order);
        call->reading.shard = stale_shard_of(order->shard);
        stale_begin(filter->store, &call->reading, call->place);
        if (has_one_to_serve(call))
            order->traits.connect_ms = connect_timeout_ms(&order->policy->timeouts, true);
    }
    call->inner = call_start(filter->next, order);
    return &call->call;
}
