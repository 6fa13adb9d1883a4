#include "dispatch.h"

#include "dial_race.h"
#include "http2/pool.h"
#include "next_hop.h"
#include "retryd/io/tls.h"
#include "tie.h"

struct dispatch {
    struct call call;
    struct transport *transport;
    const struct order *order;
    struct next_hop hop;
    struct affinity *affinity; /* as in struct itinerary */
    bool is_bound;             /* to the connection on which the client has logged in */
    bool knows_peer;           /* from its own connection, and so has not asked DNS */
    size_t preferred;          /* as in struct itinerary */
    int64_t began_ms;
    struct dial_race race;
    struct call *inner;
    bool had_spare;
    struct breakdown breakdown;
    struct lookup lookup; /* large, and set by lookup_start() */
};

static struct call_event fail(struct dispatch *dispatch, struct breakdown breakdown)
{
    enum failure failure = breakdown.failure;
    /* The addresses may be what is out of date. */
    resolver_forget(dispatch->transport->resolver, dispatch->hop.first_hop);
    if (dispatch->hop.parent && failure >= FAILURE_DNS && failure <= FAILURE_UNREACHABLE)
        breakdown.why = "it is the proxy in parent.url that cannot be reached";
    else if (dispatch->hop.parent && failure == FAILURE_CONNECT_TIMEOUT)
        breakdown.why = "no connection through the proxy in parent.url in time";
    dispatch->breakdown = breakdown;
    return (struct call_event){EVENT_FAILURE, .breakdown = &dispatch->breakdown};
}

/* Returns false if the attempt needs one address, and the name no longer leads there. */
static bool rank_addresses(struct dispatch *dispatch)
{
    struct steering *steering = dispatch->order->steering;
    struct address_list *addresses = &dispatch->lookup.addresses;
    dispatch->preferred = addresses->count;
    /* A connection that has authenticated is the only one that will do. */
    if (dispatch->hop.parent || dispatch->is_bound)
        return true;
    steering->has_other_addresses = addresses->count > 1 || dispatch->knows_peer;
    if (steering->avoided)
        dispatch->preferred = avoided_sort(steering->avoided, addresses);
    if (!steering->favourite || !address_list_has_ip(addresses, steering->favourite))
        return !steering->takes_only_favourite;
    for (size_t at = addresses->count - 1; at > 0; at--) {
        if (address_same_ip(&addresses->items[at], steering->favourite)) {
            addresses->items[at] = addresses->items[at - 1];
            addresses->items[at - 1] = *steering->favourite;
        }
    }
    dispatch->preferred = 1;
    addresses->count = steering->takes_only_favourite ? 1 : addresses->count;
    return true;
}

/* Whether the Host beside a full URL goes on, as it would directly. Some clients put the proxy's
 * address there. A route's client certificate is only for the site that the route has matched. */
static bool may_keep_host(const struct itinerary *itinerary, const struct own_addresses *own)
{
    const struct request *request = itinerary->order->request;
    struct slice text = head_value(&request->head, HEADER_HOST);
    struct host_port host;
    if (request->scope || itinerary->order->is_fallback || itinerary->client_cert ||
        slice_equal(text, request->url.authority) || host_port_parse(text, 80, &host))
        return false;
    bool may_be_site = host.port == request->url.host_port.port && !host_header_is_local(text);
    for (size_t i = 0; i < own->count; i++)
        if (host.port == address_port(&own->items[i]) && !may_be_site)
            return false;
    return true;
}

/* A client's own connection is replaced only for a retry, and never once it has logged in. */
static enum freshness freshness_of(const struct dispatch *dispatch)
{
    enum freshness asked = dispatch->order->steering->freshness;
    return dispatch->is_bound || (dispatch->affinity && asked != CONNECTION_NEW) ? CONNECTION_ANY
                                                                                 : asked;
}

/* The server is offered what the client has offered, unless tls.http2 or the server rule that out.
 */
static struct slice protocols_to_greet_with(const struct transport *transport,
                                            struct itinerary itinerary)
{
    const struct order *order = itinerary.order;
    const struct tls_offer *offer = &order->request->scope->offer;
    enum auto_switch http2 = order->config->tls.http2;
    itinerary.http2 = true;
    if (!offer->protocols_length && (http2 != SWITCH_ON || order->caller->is_captured))
        return SLICE("");
    if (!http2 || (offer->takes_http_1_1 && http2_pool_was_refused(transport->http2, &itinerary)))
        return tls_protocols(false);
    return http2 == SWITCH_ON ? tls_protocols(true)
                              : (struct slice){offer->protocols, offer->protocols_length};
}

static void hand_over(struct dispatch *dispatch)
{
    const struct order *order = dispatch->order;
    const struct request *request = order->request;
    const struct route *identity = order->is_anonymous ? NULL : order->route;
    struct transport *transport = dispatch->transport;
    struct itinerary itinerary = {
        .order = order,
        .tls = request->url.tls,
        .http2 = order_prefers_http2(order) && !dispatch->is_bound,
        .host_port = &request->url.host_port,
        .dial = dispatch->hop.dial,
        .parent = dispatch->hop.parent,
        .addresses = &dispatch->lookup.addresses,
        .preferred = dispatch->preferred,
        .client_cert = identity ? identity->client_cert : NULL,
        .client_key = identity ? identity->client_key : NULL,
        .freshness = freshness_of(dispatch),
        .affinity = dispatch->affinity,
        .connect_ms = MAX(1, dispatch->began_ms + order->traits.connect_ms - clock_now_ms()),
    };
    itinerary.http2 = itinerary.http2 &&
                      (request->is_grpc || !http2_pool_was_refused(transport->http2, &itinerary));
    itinerary.is_forwarded = !itinerary.http2 && next_hop_parent_reads(&dispatch->hop, request);
    /* nginx does not compress for a request that has Via. */
    bool always_via = order->config->proxy.via == VIA_ON;
    itinerary.marks =
        (struct marks){transport->options.pseudonym, always_via || itinerary.is_forwarded,
                       !always_via, may_keep_host(&itinerary, transport->options.own_addresses),
                       dispatch->affinity && dispatch->affinity->is_exclusive};
    itinerary.protocols = request->is_greeting  ? protocols_to_greet_with(transport, itinerary)
                          : request->is_connect ? SLICE("")
                                                : tls_protocols(itinerary.http2);
    struct stream *spare = affinity_take_spare(&itinerary);
    dispatch->had_spare = spare != NULL;
    dispatch->inner = spare ? NULL : connector_reuse(transport, &itinerary);
    if (!dispatch->inner)
        dial_race_begin(&dispatch->race, connector_new(transport, &itinerary, spare));
}

static struct breakdown check_addresses(struct dispatch *dispatch)
{
    struct lookup *lookup = &dispatch->lookup;
    if (lookup->failure)
        return (struct breakdown){lookup->failure, .why = lookup->why};
    const char *denial = next_hop_vet(&dispatch->hop, dispatch->transport->options.own_addresses,
                                      dispatch->order->config, &lookup->addresses);
    if (denial)
        return (struct breakdown){FAILURE_DENIED, .why = denial};
    if (!rank_addresses(dispatch))
        return (struct breakdown){FAILURE_NOT_RESUMED,
                                  .why = "the name no longer leads to the server that began it"};
    return (struct breakdown){FAILURE_NONE};
}

static struct call_event pass_on(struct call *call, struct demand demand)
{
    return call_next(CONTAINER_OF(call, struct dispatch, call)->inner, demand);
}

static void note_connected(struct dispatch *dispatch)
{
    struct steering *steering = dispatch->order->steering;
    const struct address *first = &dispatch->lookup.addresses.items[0];
    dispatch->call.next = pass_on;
    if (dispatch->hop.parent)
        steering->peer = (struct address){0};
    else if (!steering->reused && !dispatch->had_spare && !address_same_ip(&steering->peer, first))
        steering->passed_over = *first;
}

/* Sets `inner` once there is a connection. */
static struct breakdown find_connection(struct dispatch *dispatch)
{
    struct breakdown breakdown = {FAILURE_NONE};
    if (!dispatch->race.count) {
        breakdown = check_addresses(dispatch);
        if (!breakdown.failure)
            hand_over(dispatch);
    }
    if (dispatch->race.count)
        dispatch->inner = dial_race_run(&dispatch->race, dispatch->order, &breakdown);
    if (dispatch->inner)
        dial_race_end(&dispatch->race);
    return breakdown;
}

static bool has_timed_out(const struct dispatch *dispatch)
{
    return task_timed_out(dispatch->order->owner, dispatch->began_ms,
                          dispatch->order->traits.connect_ms + dial_race_held_ms(&dispatch->race));
}

static struct call_event await_connection(struct call *call, struct demand demand)
{
    struct dispatch *dispatch = CONTAINER_OF(call, struct dispatch, call);
    const struct order *order = dispatch->order;
    order->steering->is_resolving = !dispatch->lookup.done;
    if (!dispatch->inner && dispatch->lookup.done) {
        struct breakdown breakdown = find_connection(dispatch);
        if (breakdown.failure)
            return fail(dispatch, breakdown);
    }
    struct call_event event = dispatch->inner ? call_next(dispatch->inner, demand) : NO_EVENT;
    if (event.kind == EVENT_FAILURE)
        return fail(dispatch, *event.breakdown);
    if (event.kind == EVENT_CONNECTED)
        note_connected(dispatch);
    else if (has_timed_out(dispatch))
        return fail(dispatch, (struct breakdown){dispatch->lookup.done ? FAILURE_CONNECT_TIMEOUT
                                                                       : FAILURE_DNS_TIMEOUT,
                                                 .why = "no connection within timeouts.connect"});
    return event;
}

static void free_dispatch(struct call *call, struct parting parting)
{
    struct dispatch *dispatch = CONTAINER_OF(call, struct dispatch, call);
    lookup_end(&dispatch->lookup);
    dial_race_end(&dispatch->race);
    bool is_kept = dispatch->is_bound || (dispatch->affinity && parting.disposal == DISPOSAL_SHUN);
    call_free(dispatch->inner, is_kept ? DISPOSAL_KEEP : parting.disposal);
    recycle_sized(dispatch, sizeof *dispatch);
}

/* A first attempt stays on the client's own connection, whatever has become of the name. */
static bool take_own_peer(const struct order *order, const struct next_hop *hop,
                          struct lookup *lookup)
{
    const struct affinity *affinity = affinity_for(order);
    struct address peer;
    if (!affinity || order->progress->attempts_begun > 1 ||
        !affinity_find_peer(affinity, hop->dial, &peer))
        return false;
    lookup_give(lookup, &peer);
    return true;
}

struct call *dispatch_start(struct service *service, struct order *order)
{
    struct dispatch *dispatch = xmalloc(sizeof *dispatch);
    memset(dispatch, 0, offsetof(struct dispatch, lookup));
    dispatch->call = (struct call){await_connection, free_dispatch};
    dispatch->transport = CONTAINER_OF(service, struct transport, service);
    dispatch->order = order;
    dispatch->hop = next_hop_of(order);
    dispatch->affinity = affinity_for(order);
    dispatch->is_bound =
        dispatch->affinity && dispatch->affinity->has_logged_in && !order->request->is_grpc;
    dispatch->began_ms = clock_now_ms();
    dispatch->knows_peer = take_own_peer(order, &dispatch->hop, &dispatch->lookup);
    if (!dispatch->knows_peer)
        lookup_start(&dispatch->lookup, dispatch->transport->resolver, dispatch->hop.first_hop,
                     &order->config->dns.hosts, order->owner);
    return &dispatch->call;
}

bool transport_look_up(struct service *service, const struct order *order, bool may_query,
                       struct lookup *lookup)
{
    const struct alias_list *aliases = &order->config->dns.hosts;
    struct next_hop hop = next_hop_of(order);
    if (hop.parent || !(may_query || alias_list_find(aliases, hop.dial->host, NULL) ||
                        host_port_known_addresses(hop.dial, &lookup->addresses)))
        return false;
    if (!take_own_peer(order, &hop, lookup))
        lookup_start(lookup, CONTAINER_OF(service, struct transport, service)->resolver, hop.dial,
                     aliases, order->owner);
    return true;
}

bool transport_would_deny(struct service *service, const struct order *order)
{
    const struct transport *transport = CONTAINER_OF(service, struct transport, service);
    struct next_hop hop = next_hop_of(order);
    struct address_list known = {0};
    if (!hop.parent && !alias_list_find(&order->config->dns.hosts, hop.dial->host, &known))
        host_port_known_addresses(hop.dial, &known);
    for (size_t i = 0; i < known.count; i++)
        address_set_port(&known.items[i], hop.dial->port);
    return next_hop_vet(&hop, transport->options.own_addresses, order->config, &known) != NULL;
}
