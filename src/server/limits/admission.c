#include "admission.h"

#include "retryd/base/account.h"
#include "retryd/call/canned.h"

/* However full memory is, an upstream may have this many requests with a body. */
enum { FEW_REQUESTS = 8 };

static struct problem refuse(struct shared *shared, enum bound bound, const char *why)
{
    metrics_add(shared->metrics, METRIC_REFUSALS, (struct labels){.value = bound_name(bound)}, 1);
    return problem_of_no_room(why);
}

struct problem admission_refuse_for_memory(struct shared *shared)
{
    return refuse(shared, BOUND_MEMORY, "heads and request bodies fill limits.memory");
}

/* A request with a small head and a small body holds no more than its fixed cost. */
static bool would_fill_memory(const struct request *request, const struct claim *claim)
{
    struct framing framing = request->framing;
    bool has_large_body = framing.kind == FRAMING_CHUNKED || framing.length > SMALL_BLOCK_BYTES;
    return request->head.size > PIECE_BYTES ||
           (has_large_body && claim_slots_of_upstream(claim) >= FEW_REQUESTS);
}

static unsigned parts_for(const struct order *order, bool may_replay)
{
    const struct limits_config *limits = &order->config->limits;
    int64_t length = order->request->framing.length;
    bool needs_file =
        may_replay && length > limits->body_memory_bytes && length <= limits->replay_body_bytes;
    /* A stream shares its client's socket, and may share its upstream's. */
    unsigned sockets =
        order->request->head.is_http2 ? 0 : CLAIM_CLIENT_SOCKET | CLAIM_UPSTREAM_SOCKET;
    return CLAIM_REQUEST_SLOT | sockets | (needs_file ? CLAIM_SPOOL_FILE : 0);
}

struct problem admission_ask(struct shared *shared, const struct order *order, bool may_replay)
{
    const struct caller *caller = order->caller;
    claim_init(caller->claim, &order->request->url.host_port, &caller->address);
    if (memory_is_full() && would_fill_memory(order->request, caller->claim))
        return admission_refuse_for_memory(shared);
    struct claim_answer answer = {SHARE_GRANTED};
    if (caller->shared_claim && !caller->shared_claim->parts)
        *caller->shared_claim = *caller->claim;
    if (caller->shared_claim)
        answer = claim_add(caller->shared_claim, CLAIM_CLIENT_SOCKET | CLAIM_FRAME_BUFFERS);
    if (!answer.share)
        answer = claim_add(caller->claim, parts_for(order, may_replay));
    return answer.share ? refuse(shared, answer.lacks_slot ? BOUND_REQUESTS : BOUND_DESCRIPTORS,
                                 claim_answer_in_words(answer))
                        : (struct problem){0};
}
