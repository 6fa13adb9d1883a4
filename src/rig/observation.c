/* From a request that has ended to what the audit keeps of it. */
#include "retryd/rig/filter.h"

#include "retryd/http/traits.h"

void rig_audit_request(struct rig *rig, const struct order *order,
                       const struct experience *experience)
{
    const struct request *request = order->request;
    const struct record *record = order->record;
    const char *listener = order->caller->listener;
    /* A body that was not read to its end is known only by its length. */
    uint64_t identity = !order->body || spool_is_whole(order->body)
                            ? experience->body_hash
                            : (uint64_t)request->framing.length;
    const struct slice parts[] = {slice_of(listener ? listener : ""), request->head.method,
                                  slice_of(record->upstream), request->url.path,
                                  head_value(&request->head, HEADER_RANGE)};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        identity = slice_hash(SLICE("\n"), slice_hash(parts[i], identity));
    struct observation observation = {
        .identity = identity,
        .method = record->method,
        .url = record->url,
        .listener = listener,
        .unix_ms = record->unix_ms,
        .start_ms = order->started_ms,
        .end_ms = clock_now_ms(),
        .status = experience->is_cut                                               ? 0
                  : record->has_grpc_code && record->grpc_code == GRPC_UNAVAILABLE ? 503
                                                                                   : record->status,
        .retry_after_ms = experience->retry_after_ms,
    };
    FOR_EACH_FIELD (field, &request->head)
        if (is_credential(field->name))
            observation.credentials = slice_hash(field->value, observation.credentials);
    if (request_has_key(request))
        observation.key =
            slice_hash(head_value(&request->head, HEADER_IDEMPOTENCY_KEY),
                       slice_hash(head_value(&request->head, HEADER_X_IDEMPOTENCY_KEY), 1)) |
            1;
    audit_observe(rig->audit, &observation);
}
