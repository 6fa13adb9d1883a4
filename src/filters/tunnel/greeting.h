#pragma once

#include "retryd/filters/tunnel.h"

/* Whether requests to the order's host may get answers though it cannot be reached. */
static inline bool needs_no_server(const struct tunnel_filter *filter, const struct order *order)
{
    const struct host_port *host_port = &order->request->url.host_port;
    return filter->has_rig || pattern_list_names(&order->config->tls.intercept, host_port) ||
           config_has_alternative(order->config, host_port);
}

static inline enum standing standing_of_host(const struct tunnel_filter *filter,
                                             const struct order *order)
{
    return upstreams_standing(filter->upstreams,
                              host_port_format(&order->request->url.host_port).text);
}

struct call *greeting_start(const struct tunnel_filter *filter, struct order *order);
