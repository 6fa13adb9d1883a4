#include "retryd/call/order.h"

#include "retryd/classify/traits.h"

void order_apply_config(struct order *order, const struct config *config)
{
    const struct request *request = order->request;
    order->config = config;
    order->route = config_route(config, &request->url.host_port,
                                request->is_connect ? NULL : &request->url.path);
    order->policy = config_policy(config, order->route, request->is_grpc);
    order->traits =
        request_traits(request, order->policy, order->route && order->route->fallback.text);
    order->started_ms = clock_now_ms();
    order->deadline_ms = order->started_ms + order->traits.total_ms;
}

bool order_prefers_http2(const struct order *order)
{
    const struct request *request = order->request;
    return request->head.is_http2 ||
           (order->config->tls.http2 == SWITCH_ON && request->url.tls && !request->is_upgrade);
}

const struct host_port *order_destination(const struct order *order)
{
    const struct scope *scope = order->request->scope;
    return scope && scope->kind == SCOPE_TUNNEL ? &scope->dial : &order->request->url.host_port;
}

const struct parent_url *order_parent(const struct order *order)
{
    const struct config *config = order->config;
    const struct request *request = order->request;
    const struct host_port *destination = order_destination(order);
    const struct parent_url *parent =
        parent_for(&config->parent, request->url.tls || request->is_connect ||
                                        destination != &request->url.host_port);
    /* An alias means something on this machine only. */
    bool is_used = parent->text && !order->caller->skips_parent &&
                   !pattern_list_matches(&config->parent.bypass, destination, NULL) &&
                   !alias_list_find(&config->dns.hosts, destination->host, NULL);
    return is_used ? parent : NULL;
}

void order_note_sent(const struct order *order)
{
    if (order->request->is_connect)
        return;
    delivery_note_sent(&order->steering->delivery);
    delivery_note_sent(&order->progress->delivery);
}

void body_facts_clear(struct body_facts *facts)
{
    buffer_clear(&facts->post.operations);
    json_decref(facts->texts);
}

void order_fini(struct order *order)
{
    spool_free(order->body);
    if (order->facts)
        body_facts_clear(order->facts);
    recycle(order->facts);
    recycle(order->shard);
}

void caller_fini(struct caller *caller)
{
    if (caller->link)
        caller->link->free(caller->link);
    recycle(caller->user);
    recycle(caller->shard);
    recycle(caller->port_shard);
}
