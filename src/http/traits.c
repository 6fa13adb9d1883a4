#include "retryd/http/traits.h"

static bool is_hedgeable_method(const struct request *request)
{
    return request_method_is(request, "GET") || request_method_is(request, "HEAD") ||
           request_method_is(request, "OPTIONS");
}

static bool is_read(const struct request *request)
{
    return is_hedgeable_method(request) || request_method_is(request, "TRACE");
}

static bool has_key_named(const struct head *head, enum header header)
{
    const struct field *key = head_find(head, header);
    /* A key that Connection lists never reaches the upstream, and so protects nothing. */
    return key && !key->hop_by_hop && key->value.len && !slice_is(key->value, "\"\"");
}

bool request_has_key(const struct request *request)
{
    return has_key_named(&request->head, HEADER_IDEMPOTENCY_KEY) ||
           has_key_named(&request->head, HEADER_X_IDEMPOTENCY_KEY);
}

bool request_needs_key(const struct request *request, const struct retry_policy *policy)
{
    return policy->idempotency_key == KEY_ADD && !request->is_connect && !is_read(request) &&
           !method_set_has(&policy->methods, request->head.method) && !request_has_key(request);
}

static bool has_parameter(struct slice list, const char *separators, const char *name)
{
    struct slice key;
    for (struct slice item; slice_next_item(&list, separators, &item);) {
        slice_cut(&item, '=', &key);
        if (slice_is_nocase(key, name))
            return true;
    }
    return false;
}

/* OAuth 1 (RFC 5849 3.3), Digest (RFC 7616 3.4) and DPoP (RFC 9449 11.1). */
static bool is_signed_for_one_use(const struct request *request)
{
    struct slice credentials = head_value(&request->head, HEADER_AUTHORIZATION);
    struct slice query = slice_skip(request->url.path, slice_find(request->url.path, "?") + 1);
    return head_find(&request->head, HEADER_DPOP) ||
           (query.len && has_parameter(query, "&", "oauth_nonce")) ||
           (credentials.len && (has_parameter(credentials, ", ", "oauth_nonce") ||
                                has_parameter(credentials, ", ", "nonce")));
}

/* A gRPC client leaves at its deadline, so a failure must reach it before that. */
static int64_t last_wait_ms(const struct request *request)
{
    enum { LARGEST_MARGIN_MS = 500 };
    int64_t timeout_ms = request->timeout_ms;
    return timeout_ms - (request->is_grpc ? MIN(timeout_ms / 10, LARGEST_MARGIN_MS) : 0);
}

struct traits request_traits(const struct request *request, const struct policy *policy)
{
    const struct retry_policy *retry = &policy->retry;
    const struct head *head = &request->head;
    struct traits traits = {
        .read = is_read(request),
        .keyed = (retry->idempotency_key != KEY_IGNORE && request_has_key(request)) ||
                 request_needs_key(request, retry),
        .hedgeable = is_hedgeable_method(request) && !framing_has_content(request->framing) &&
                     !request->is_upgrade && !request_authenticates_connection(request) &&
                     request->max_retries > 0,
        .single_use = is_signed_for_one_use(request),
        .max_retries = MIN(max_retries(retry), request->max_retries),
        .grpc = request->is_grpc,
        .total_ms = MIN(total_timeout_ms(&policy->timeouts), last_wait_ms(request)),
        .cutoff_ms = MIN(cutoff_ms(&policy->timeouts), request->timeout_ms),
    };
    /* UNAVAILABLE is also gRPC's word for a lost connection, and for 429, 502, 503 and 504. */
    traits.repeatable = traits.keyed || method_set_has(&retry->methods, head->method) ||
                        (traits.grpc && grpc_code_set_has(retry->grpc_codes, GRPC_UNAVAILABLE));
    traits.conditional = !traits.read && (head_find(head, HEADER_IF_MATCH) ||
                                          head_find(head, HEADER_IF_NONE_MATCH) ||
                                          head_find(head, HEADER_IF_UNMODIFIED_SINCE));
    return traits;
}

bool response_keeps_alive(const struct head *response)
{
    return !response->is_tidied && !head_lists(response, HEADER_CONNECTION, "close") &&
           (response->minor_version > 0 || head_lists(response, HEADER_CONNECTION, "keep-alive"));
}

int64_t response_retry_after_ms(const struct head *response, int64_t unix_now_ms)
{
    struct slice value = head_value(response, HEADER_RETRY_AFTER);
    int64_t seconds = 0;
    if (value.len == 0)
        return NO_RETRY_AFTER;
    if (slice_to_number(value, &seconds))
        return MIN(seconds, FOREVER_MS / SECOND_MS) * SECOND_MS;
    int64_t date_ms = head_date_ms(response, HEADER_RETRY_AFTER);
    if (date_ms < 0)
        return NO_RETRY_AFTER;
    /* The upstream's own Date makes the wait right even if its clock and ours differ. */
    int64_t its_now_ms = head_date_ms(response, HEADER_DATE);
    return MAX(0, date_ms - (its_now_ms < 0 ? unix_now_ms : its_now_ms));
}
