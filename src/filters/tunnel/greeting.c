/* Shakes hands with the server before the client, and finds out whether retryd can stand between.
 */
#include "greeting.h"

#include "retryd/io/tls.h"
#include "retryd/transport/affinity.h"

struct greeting {
    struct call call;
    const struct tunnel_filter *filter;
    enum { TRYING, RETRYING, RELAYING } state;
    bool needs_server;
    struct order order; /* as `inner` has it */
    struct request request;
    struct steering steering;
    struct call *inner; /* NULL if the server is not to be asked */
    struct buffer why;  /* it is relayed */
};

static void start(struct greeting *greeting, struct service *service)
{
    call_free(greeting->inner, DISPOSAL_CLOSE);
    greeting->inner = call_start(service, &greeting->order);
    task_wake(greeting->order.owner);
}

static void relay(struct greeting *greeting)
{
    greeting->state = RELAYING;
    greeting->order.traits.connect_ms =
        connect_timeout_ms(&greeting->order.policy->timeouts, false);
    greeting->request.url.tls = greeting->request.is_greeting = false;
    start(greeting, greeting->filter->engine);
}

static struct call_event relay_because(struct greeting *greeting, const char *what,
                                       const char *more)
{
    const struct host_port *host_port = &greeting->request.url.host_port;
    if (!relayed_hosts_cover(greeting->filter->relayed, host_port,
                             greeting->request.scope->offer.shape, &greeting->why)) {
        buffer_printf(&greeting->why, "%s%s", what, more ? more : "");
        relayed_hosts_add(greeting->filter->relayed, host_port, buffer_text(&greeting->why),
                          (struct relay_rule){RELAY_NONE});
    }
    relay(greeting);
    return NO_EVENT;
}

static struct call_event judge_failure(struct greeting *greeting, struct call_event event)
{
    const struct breakdown *breakdown = event.breakdown;
    const char *why = breakdown->why ? breakdown->why : greeting->order.record->detail;
    bool may_relay = greeting->request.scope->may_relay;
    bool may_pass =
        greeting->state == TRYING && (breakdown->failure != FAILURE_TLS || breakdown->rupture.kind);
    if (breakdown->failure == FAILURE_CERTIFICATE && may_relay)
        return relay_because(greeting, "retryd does not trust it: ", why);
    if (breakdown->failure == FAILURE_TLS && may_relay && !may_pass)
        return relay_because(greeting, "retryd cannot speak TLS with it: ", why);
    if (!greeting->needs_server || !failure_info(breakdown->failure)->network)
        return (struct call_event){EVENT_CLOSED, event.outcome};
    /* One that has timed out has been raced by others already. */
    event.outcome = OUTCOME_FAILED;
    if (greeting->state == RETRYING ||
        (breakdown->failure == FAILURE_CONNECT_TIMEOUT &&
         greeting->order.policy->timeouts.connect_ms == SETTING_AUTO))
        return event;
    greeting->state = RETRYING;
    start(greeting, greeting->filter->engine);
    return NO_EVENT;
}

/* With tls.http2 = on, retryd translates between the two versions. */
static bool is_translatable(const struct greeting *greeting, const struct stream *stream)
{
    struct slice protocol = stream_protocol(stream);
    if (protocol.len == 0 || slice_is(protocol, "http/1.1"))
        return greeting->request.scope->offer.takes_http_1_1 ||
               greeting->order.config->tls.http2 == SWITCH_ON;
    return stream_speaks_http2(stream);
}

static struct call_event judge_tunnel(struct greeting *greeting, struct call_event event)
{
    if (is_translatable(greeting, event.stream)) {
        event.outcome = greeting->state == RETRYING ? OUTCOME_RECOVERED : OUTCOME_OK;
        return event;
    }
    stream_free(event.stream, false);
    if (!greeting->request.scope->may_relay)
        return (struct call_event){EVENT_CLOSED};
    return relay_because(greeting, "it has chosen none of the client's HTTP versions", NULL);
}

static struct call_event note_relay(struct greeting *greeting, struct call_event event)
{
    char *detail = xformat("relayed untouched, because %s", buffer_text(&greeting->why));
    if (event.kind == EVENT_TUNNEL) {
        greeting->order.record->reason = REASON_NONE;
        greeting->order.record->advice = ADVICE_NONE;
        record_set_detail(greeting->order.record, detail);
    }
    free(detail);
    return event;
}

static struct call_event next(struct call *call, struct demand demand)
{
    struct greeting *greeting = CONTAINER_OF(call, struct greeting, call);
    struct call_event event = {EVENT_CLOSED};
    if (!greeting->inner)
        return event;
    do
        event = call_next(greeting->inner, demand);
    while (event.kind && event.kind < EVENT_CLOSED);
    if (!event.kind)
        return event;
    if (greeting->state == RELAYING)
        return note_relay(greeting, event);
    return event.kind == EVENT_TUNNEL ? judge_tunnel(greeting, event)
                                      : judge_failure(greeting, event);
}

static void free_greeting(struct call *call, struct parting parting)
{
    struct greeting *greeting = CONTAINER_OF(call, struct greeting, call);
    call_end(greeting->inner, parting);
    buffer_clear(&greeting->why);
    free(greeting);
}

struct call *greeting_start(const struct tunnel_filter *filter, struct order *order)
{
    const struct scope *scope = order->request->scope;
    struct greeting *greeting = xmalloc(sizeof *greeting);
    *greeting = (struct greeting){
        {next, free_greeting}, filter, TRYING, !filter->has_rig && !is_provided_for(order), *order,
        *order->request};
    greeting->order.request = &greeting->request;
    greeting->order.steering = &greeting->steering;
    enum standing standing = standing_of_host(filter, order);
    if (scope->may_relay && relayed_hosts_cover(filter->relayed, &scope->url.host_port,
                                                scope->offer.shape, &greeting->why)) {
        relay(greeting);
        return &greeting->call;
    }
    if (standing == STANDING_FORCED_OPEN ||
        (standing == STANDING_UNREACHABLE && !greeting->needs_server))
        return &greeting->call;
    if (is_provided_for(order))
        greeting->order.traits.connect_ms = MIN(order->traits.connect_ms, SLOW_DIAL_MS);
    start(greeting, filter->once);
    return &greeting->call;
}
