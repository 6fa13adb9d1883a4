#pragma once

#include "retryd/filters/tunnel.h"

/* Whether the configuration has answers for the order's host while that cannot be reached. */
static inline bool is_provided_for(const struct order *order)
{
    const struct host_port *host_port = &order->request->url.host_port;
    return pattern_list_names(&order->config->tls.intercept, host_port) ||
           config_has_alternative(order->config, host_port);
}

static inline enum standing standing_of_host(const struct tunnel_filter *filter,
                                             const struct order *order)
{
    return upstreams_standing(filter->upstreams,
                              host_port_format(&order->request->url.host_port).text);
}

struct call *greeting_start(const struct tunnel_filter *filter, struct order *order);
