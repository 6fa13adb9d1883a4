/* A CONNECT that is answered before it is dialled. */
#include "greeting.h"

#include "retryd/call/canned.h"
#include "retryd/transport/transport.h"

struct lazy_connect {
    struct call call;
    struct service *engine;
    struct order *order;
    struct call *inner; /* the 200, and later the dial */
    bool has_answered, dials;
};

/* An emulator connects to an address, and only the ClientHello will name the host. */
static bool may_turn_out_named(const struct pattern_list *patterns, const struct host_port *target)
{
    if (!host_port_address(target, &(struct address){0}) || pattern_list_excepts(patterns, target))
        return false;
    for (size_t i = 0; i < patterns->count; i++)
        if (!patterns->items[i].is_exception &&
            (patterns->items[i].port == NO_PORT || patterns->items[i].port == target->port))
            return true;
    return false;
}

static bool is_answered_at_once(const struct tunnel_filter *filter, const struct order *order)
{
    const struct pattern_list *patterns = &order->config->tls.intercept;
    const struct host_port *target = &order->request->url.host_port;
    if (order->is_left_alone)
        return false;
    if (order->needs_no_server)
        return true;
    if (!pattern_list_matches(patterns, target, NULL))
        return may_turn_out_named(patterns, target);
    if (filter->has_rig || is_provided_for(order))
        return true;
    /* A breaker that bad answers have opened is to judge each request, and not their tunnel. */
    enum standing standing = standing_of_host(filter, order);
    return standing == STANDING_FAILING || standing == STANDING_FORCED_OPEN;
}

static struct call_event next(struct call *call, struct demand demand)
{
    struct lazy_connect *lazy = CONTAINER_OF(call, struct lazy_connect, call);
    struct stream *spare = lazy->has_answered && !lazy->dials && lazy->order->request->is_implied
                               ? affinity_give_spare(lazy->order->caller->affinity)
                               : NULL;
    if (spare)
        return (struct call_event){EVENT_TUNNEL, .stream = spare};
    if (lazy->has_answered && !lazy->dials) {
        if (demand.paused)
            return NO_EVENT;
        call_free(lazy->inner, DISPOSAL_KEEP);
        lazy->inner = call_start(lazy->engine, lazy->order);
        lazy->dials = true;
    }
    struct call_event event;
    do
        event = call_next(lazy->inner, (struct demand){0});
    while (lazy->dials && (event.kind == EVENT_HEAD || event.kind == EVENT_END));
    lazy->has_answered |= event.kind == EVENT_END;
    return event;
}

static void free_lazy(struct call *call, struct parting parting)
{
    struct lazy_connect *lazy = CONTAINER_OF(call, struct lazy_connect, call);
    call_end(lazy->inner, parting);
    free(lazy);
}

struct call *tunnel_filter_start(struct service *service, struct order *order)
{
    const struct tunnel_filter *filter = CONTAINER_OF(service, struct tunnel_filter, service);
    const struct request *request = order->request;
    order->traits.opens_for_requests =
        request->is_connect &&
        pattern_list_matches(&order->config->tls.intercept, &request->url.host_port, NULL);
    if (request->is_greeting)
        return greeting_start(filter, order);
    if (!request->is_implied && (!request->is_connect || !is_answered_at_once(filter, order) ||
                                 transport_would_deny(filter->transport, order)))
        return call_start(filter->engine, order);
    struct lazy_connect *lazy = xmalloc(sizeof *lazy);
    *lazy = (struct lazy_connect){{next, free_lazy}, filter->engine, order, canned_call_empty(200)};
    return &lazy->call;
}
