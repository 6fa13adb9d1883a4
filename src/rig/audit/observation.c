/* Turns a finished request into the observation that the audit keeps. */
#include "retryd/rig/filter.h"

#include "retryd/http/cors.h"
#include "retryd/http/path_template.h"
#include "retryd/rig/call_kind.h"

/* Recognises a login by the last segment of its path. Asking for a token twice does no harm, but a
 * "session" that takes no password may be a checkout. */
static bool is_login(struct slice path, const struct body_facts *facts)
{
    static const char *const names[] = {
        "login", "log-in",       "logon", "signin",       "sign-in", "sign_in",
        "auth",  "authenticate", "token", "access_token", "refresh", "accounts:signInWithPassword"};
    struct slice rest = slice_first(path, slice_find(path, "?#;"));
    struct slice last = SLICE("");
    for (struct slice segment; slice_next_item(&rest, "/", &segment);)
        last = segment;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (slice_is_nocase(last, names[i]))
            return true;
    return slice_consume(&last, "session") && facts->mentions_password;
}

/* These libraries send a request again by themselves when a kept connection is reset. */
static bool resends_by_itself(const struct request *request)
{
    struct slice agent = head_value(&request->head, HEADER_USER_AGENT);
    return slice_glob(SLICE("*okhttp/*"), agent) || slice_glob(SLICE("*Chrome/*"), agent);
}

static void note_identity(struct observation *observation, const struct order *order,
                          const struct body_facts *facts)
{
    const struct request *request = order->request;
    const char *listener = observation->listener;
    const struct slice parts[] = {slice_of(listener ? listener : ""), request->head.method,
                                  slice_of(order->record->upstream),
                                  head_value(&request->head, HEADER_RANGE)};
    /* A body that was not read to its end is known only by its length, and a large one by that and
     * its start. */
    bool is_whole = !order->body || spool_is_whole(order->body);
    uint64_t hash = is_whole && request->framing.length <= MAX_INSPECTED_BYTES
                        ? 0
                        : (uint64_t)request->framing.length;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        hash = slice_hash(SLICE("\n"), slice_hash(parts[i], hash));
    struct fingerprint as_it_is = {is_whole ? facts->hash : 0};
    observation->exact = slice_hash(request->url.path, hash) ^ as_it_is.hash;
    observation->fingerprint.hash = hash;
    fingerprint_add(&observation->fingerprint, SLICE(""), request->url.path);
    const struct fingerprint *content =
        is_whole && facts->is_fingerprinted ? &facts->fingerprint : &as_it_is;
    fingerprint_merge(&observation->fingerprint, content);
    observation->content = content->hash;
}

/* X-Request-Id serves as the key only without a true idempotency key; with one, it may change. */
static void note_headers(struct observation *observation, const struct order *order)
{
    const struct request *request = order->request;
    uint64_t keys[2] = {0};
    FOR_EACH_FIELD (field, &request->head) {
        bool is_true = field->header != HEADER_X_REQUEST_ID;
        if (is_key_name(field->name, true) && field->value.len && !field->hop_by_hop)
            keys[is_true] = slice_hash(field->value, keys[is_true]) | 1;
        else if (header_is_secret(&order->config->proxy.secret_names, field->name))
            observation->credentials = slice_hash(field->value, observation->credentials);
    }
    struct slice user = head_value(&request->head, HEADER_AUTHORIZATION);
    if (slice_consume(&user, "Bearer ") || slice_consume(&user, "Basic "))
        observation->user = slice_hash(user, 0);
    observation->has_true_key = keys[true] || observation->fingerprint.key;
    if (keys[true] || !observation->fingerprint.key)
        observation->fingerprint.key = keys[true] ? keys[true] : keys[false];
}

void rig_audit_request(struct rig *rig, const struct order *order)
{
    const struct request *request = order->request;
    const struct record *record = order->record;
    static const struct body_facts none;
    const struct traits *traits = &order->traits;
    const struct body_facts *facts = order->facts ? order->facts : &none;
    struct path_template endpoint = path_template_of(request->head.method, request->url.path);
    struct buffer operation = {0};
    if (request_is_preflight(request))
        return;
    call_write_operations(request, facts, &operation);
    bool is_read = traits->read || traits->is_safe_post || traits->post == POST_READ ||
                   (request_method_is(request, "POST") &&
                    (facts->post.seems_to_read ||
                     call_is_named_like_a_read(request, buffer_slice(&operation))));
    operation.len = slice_find(slice_first(buffer_slice(&operation), MAX_NAME_LENGTH), " ");
    char *call = request->is_connect ? NULL : call_kind_of(request, facts);
    struct observation observation = {
        .is_read = is_read,
        .is_write = !is_read && !traits->post &&
                    (traits->appends || is_one_of(record->method, "POST PATCH")) &&
                    !is_login(request->url.path, facts),
        .has_arrived = record->has_arrived,
        .client_resends = resends_by_itself(request),
        .method = record->method,
        .url = record->url,
        .listener = order->caller->listener,
        .shard = record->shard,
        .upstream = record->upstream,
        .call = call,
        .endpoint = endpoint.text,
        .operation = operation.len ? buffer_text(&operation) : NULL,
        .unix_ms = record->unix_ms,
        .start_ms = order->started_ms,
        .end_ms = clock_now_ms(),
        .status = record->is_cut                                                   ? 0
                  : record->has_grpc_code && record->grpc_code == GRPC_UNAVAILABLE ? 503
                                                                                   : record->status,
        .retry_after_ms = record->retry_after_ms,
    };
    for (int rule = 0; rule < RULE_COUNT; rule++)
        if (pattern_list_matches(&order->config->rig.audit_ignore[rule], &request->url.host_port,
                                 request->is_connect ? NULL : &request->url.path))
            observation.ignored_rules |= 1U << rule;
    note_identity(&observation, order, facts);
    note_headers(&observation, order);
    audit_observe(rig->audit, &observation);
    buffer_clear(&operation);
    free(call);
}
