#include "retryd/filters/exemption.h"

#include "retryd/classify/traits.h"
#include "retryd/transport/transport.h"

/* A name that takes longer than this to resolve is not this machine's. */
enum { LOCAL_NAME_MS = 1000 };

struct exemption {
    struct call call;
    const struct exemption_filter *filter;
    struct order *order;
    struct call *inner;
    bool is_excepted;
    struct lookup lookup;
    struct inquiry inquiry;
};

/* One attempt, with no breaker, no wait and no time limit. */
static const struct policy hands_off = {
    .retry = {.strategy = STRATEGY_FIXED,
              .stale_ms = FOREVER_MS,
              .idempotency_key = KEY_IGNORE,
              .safe_posts.ignores_protocols = true,
              .budget_per_mille = SETTING_OFF,
              .hedge.after_ms = FOREVER_MS},
    .timeouts = {.connect_ms = LONGEST_DIAL_MS,
                 .response_ms = FOREVER_MS,
                 .total_ms = FOREVER_MS,
                 .idle_ms = FOREVER_MS,
                 .tunnel_idle_ms = FOREVER_MS},
};

static void leave_alone(struct order *order)
{
    order->is_left_alone = true;
    order->partition = "left alone";
    order->policy = &hands_off;
    order->route = NULL;
    order->traits = request_traits(order->request, &hands_off, false);
    order->deadline_ms = order->started_ms + order->traits.total_ms;
}

static bool is_excepted(const struct wrapping *wrapping, const struct request *request)
{
    const struct scope *scope = request->scope;
    return pattern_list_covers(&wrapping->excepted, &request->url.host_port) ||
           (scope && scope->kind == SCOPE_TUNNEL &&
            pattern_list_covers(&wrapping->excepted, &scope->dial));
}

/* Returns false while it is not known whose server that is. */
static bool judge_addresses(struct exemption *exemption)
{
    const struct exemption_filter *filter = exemption->filter;
    const struct address_list *addresses = &exemption->lookup.addresses;
    struct order *order = exemption->order;
    bool is_own = false;
    order->traits.is_for_local_port = true;
    for (size_t i = 0; i < addresses->count; i++) {
        struct address address = address_to_dial(&addresses->items[i]);
        order->traits.is_for_local_port &= address_is_loopback(&address);
        enum ownership ownership = filter->wrapping->own_servers
                                       ? own_servers_ask(filter->wrapping->own_servers, &address,
                                                         &exemption->inquiry, filter->offload)
                                       : SERVER_FOREIGN;
        if (ownership == SERVER_UNKNOWN_YET)
            return task_due(order->owner, clock_now_ms() + INQUIRY_CHECK_MS);
        is_own |= ownership == SERVER_OWN;
    }
    if (is_own)
        leave_alone(order);
    return true;
}

static bool has_judged(struct exemption *exemption)
{
    const struct lookup *lookup = &exemption->lookup;
    if (!lookup->done)
        return task_timed_out(exemption->order->owner, exemption->order->started_ms, LOCAL_NAME_MS);
    return lookup->failure || judge_addresses(exemption);
}

static struct call_event next(struct call *call, struct demand demand)
{
    struct exemption *exemption = CONTAINER_OF(call, struct exemption, call);
    struct order *order = exemption->order;
    if (!exemption->inner) {
        order->progress->is_going_out = !has_judged(exemption);
        if (order->progress->is_going_out)
            return NO_EVENT;
        exemption->inner = call_start(exemption->filter->next, order);
    }
    struct call_event event = call_next(exemption->inner, demand);
    if (order->is_left_alone && order->record->reason)
        order->record->advice = exemption->is_excepted ? ADVICE_EXCEPTED : ADVICE_OWN_SERVER;
    return event;
}

static void free_exemption(struct call *call, struct parting parting)
{
    struct exemption *exemption = CONTAINER_OF(call, struct exemption, call);
    call_end(exemption->inner, parting);
    if (exemption->order->is_left_alone)
        exemption->order->record->awaited = NULL;
    lookup_end(&exemption->lookup);
    free(exemption);
}

struct call *exemption_start(struct service *service, struct order *order)
{
    const struct exemption_filter *filter = CONTAINER_OF(service, struct exemption_filter, service);
    struct exemption *exemption = xcalloc(sizeof *exemption);
    exemption->call = (struct call){next, free_exemption};
    exemption->filter = filter;
    exemption->order = order;
    order->traits.is_wrapped = true;
    exemption->is_excepted = is_excepted(filter->wrapping, order->request);
    if (exemption->is_excepted)
        leave_alone(order);
    /* The test rig may be there so that no name is looked up. */
    if (exemption->is_excepted ||
        !transport_look_up(filter->transport, order, !order->config->rig.enabled,
                           &exemption->lookup))
        exemption->inner = call_start(filter->next, order);
    return &exemption->call;
}
