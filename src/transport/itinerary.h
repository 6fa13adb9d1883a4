/* Shared by the parts of the transport. */
#pragma once

#include "retryd/transport/transport.h"

#include <curl/curl.h>

enum {
    YOUNG_MS = 1000,       /* a connection that has been idle for less is taken to be alive */
    MAX_IDLE_SECONDS = 30, /* after which a common one is closed */
    MAX_INTERIM_RESPONSES = 100,
};

/* How one attempt is to reach its upstream. What it points to outlives the attempt. */
struct itinerary {
    const struct order *order;
    struct marks marks;
    bool tls;
    bool http2;                        /* it is offered with TLS, and assumed without */
    struct slice protocols;            /* to offer by ALPN */
    const struct host_port *host_port; /* whose certificate is expected */
    const struct host_port *dial;      /* `host_port` itself, unless the client came by CONNECT */
    const struct parent_url *parent;   /* or NULL */
    bool is_forwarded;                 /* the parent gets the request itself, and opens no tunnel */
    const struct address_list *addresses; /* of the parent, or else of `dial` */
    size_t preferred; /* a kept-alive connection must lead to one of this many first addresses */
    const char *client_cert, *client_key; /* or NULL */
    enum freshness freshness;
    struct affinity *affinity; /* has the client's own connections; NULL for the common ones */
    int64_t connect_ms;        /* to share out among the addresses */
};

static inline bool itinerary_prefers(const struct itinerary *itinerary, const struct address *peer)
{
    for (size_t i = 0; i < itinerary->preferred; i++)
        if (address_same_ip(&itinerary->addresses->items[i], peer))
            return true;
    return false;
}

struct transport {
    struct service service;
    struct transport_options options;
    struct resolver *resolver;
    struct pool *http1;
    struct http2_pool *http2;
    struct tls_client *tls;
    CURLM *tunnels; /* NULL until a parent is needed, since it takes descriptors */
};
