#include "retryd/classify/traits.h"

#include "retryd/classify/downloads.h"
#include "retryd/classify/effects.h"
#include "retryd/classify/hints.h"

static bool is_hedgeable_method(struct slice method)
{
    return slice_is(method, "GET") || slice_is(method, "HEAD") || slice_is(method, "OPTIONS");
}

bool method_is_safe(struct slice method)
{
    return is_hedgeable_method(method) || slice_is(method, "TRACE");
}

static bool has_key_named(const struct head *head, enum header header)
{
    const struct field *key = head_find(head, header);
    /* A key that Connection lists never reaches the upstream, and so protects nothing. */
    return key && !key->hop_by_hop && key->value.len && !slice_is(key->value, "\"\"");
}

static bool request_has_key(const struct request *request)
{
    return has_key_named(&request->head, HEADER_IDEMPOTENCY_KEY) ||
           has_key_named(&request->head, HEADER_X_IDEMPOTENCY_KEY);
}

/* A client leaves at the deadline that it declares, so a failure must reach it before that. */
static int64_t last_wait_ms(const struct request *request, int64_t declared_ms)
{
    enum { LARGEST_MARGIN_MS = 500 };
    declared_ms = MIN(declared_ms, request->is_grpc ? request->timeout_ms : FOREVER_MS);
    return MIN(request->timeout_ms, declared_ms - MIN(declared_ms / 10, LARGEST_MARGIN_MS));
}

static void add_effects(struct traits *traits, const struct request *request,
                        const struct retry_policy *retry)
{
    struct effects effects = effects_of(request);
    bool is_harmless = effects.post && !retry->safe_posts.ignores_protocols;
    bool is_listed =
        method_set_has(&retry->methods, effects.appends ? SLICE("POST") : request->head.method);
    traits->appends = effects.appends;
    traits->conditional = !traits->read && effects.has_precondition;
    traits->single_use = effects.has_nonce;
    traits->post = effects.post;
    traits->fetches_pack = effects.post == POST_READ &&
                           request_has_media_type(request, "application/x-git-upload-pack-request");
    traits->names_download = traits->fetches_pack || request_names_download(request);
    traits->is_safe_post = is_harmless && effects.post == POST_READ;
    traits->needs_key = retry->idempotency_key == KEY_ADD && !request->is_connect &&
                        !traits->read && !is_listed && !is_harmless && !request_has_key(request);
    traits->keyed =
        traits->needs_key || (retry->idempotency_key != KEY_IGNORE && request_has_key(request));
    /* UNAVAILABLE is also gRPC's word for a lost connection, and for 429, 502, 503 and 504. */
    traits->repeatable = traits->keyed || is_listed || is_harmless ||
                         (traits->grpc && grpc_code_set_has(retry->grpc_codes, GRPC_UNAVAILABLE));
}

struct traits request_traits(const struct request *request, const struct policy *policy,
                             bool has_fallback)
{
    struct request_hints hints = hints_of_request(&request->head);
    int64_t most_retries = hints.is_retry ? 0 : request->max_retries;
    struct traits traits = {
        .read = method_is_safe(request->head.method),
        .hedgeable = is_hedgeable_method(request->head.method) &&
                     !framing_has_content(request->framing) && !request->is_upgrade &&
                     !request_authenticates_connection(request) && most_retries > 0,
        .is_retry_by_sdk = hints.is_retry,
        .has_open_count = most_retries == INT64_MAX && policy->retry.max_retries == SETTING_AUTO,
        .max_retries = MIN(max_retries(&policy->retry), most_retries),
        .grpc = request->is_grpc,
        .total_ms =
            MIN(total_timeout_ms(&policy->timeouts), last_wait_ms(request, hints.deadline_ms)),
        .cutoff_ms = MIN(cutoff_ms(&policy->timeouts), request->timeout_ms),
        .connect_ms = connect_timeout_ms(&policy->timeouts, has_fallback && !request->is_connect),
    };
    add_effects(&traits, request, &policy->retry);
    return traits;
}

void traits_forbid_retries(struct traits *traits)
{
    traits->max_retries = 0;
    traits->hedgeable = traits->has_open_count = false;
}
