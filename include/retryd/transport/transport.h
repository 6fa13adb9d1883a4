/* The service that carries a request to its upstream, exactly once: it resolves the name, takes or
 * makes a connection within timeouts.connect, and turns what comes back into events. It never
 * retries. Only one loop's thread may use it. */
#pragma once

#include "retryd/call/call.h"
#include "retryd/certs/bundle.h"
#include "retryd/io/relayed.h"
#include "retryd/io/resolver.h"
#include "retryd/transport/affinity.h"

/* The addresses that retryd listens on. No request is sent there. */
struct own_addresses {
    struct address *items;
    size_t count;
};

/* What the pointers lead to must outlive the transport. */
struct transport_options {
    const _Atomic int64_t *max_idle;   /* connections to keep for reuse */
    const struct bundle *also_trusted; /* CAs, besides the system's */
    const char *pseudonym;
    const struct own_addresses *own_addresses;
    _Atomic int64_t *connections; /* counts the open ones, but for those of relayed tunnels */
    struct relayed_hosts *relayed;
};

/* Returns NULL with the cause in `why`. */
struct service *transport_new(struct loop *loop, struct offload *offload,
                              const struct dns_config *dns, const struct transport_options *options,
                              struct buffer *why);
/* Every call and affinity must be gone, and the offload too. Does nothing with NULL. */
void transport_free(struct service *service);

/* Forgets names, and uses no connection again that is open now. */
void transport_start_afresh(struct service *service);

/* Starts to look up where the order's target is. Returns false, and starts nothing, if that is a
 * parent's business, or would take a query that it may not make. */
bool transport_look_up(struct service *service, const struct order *order, bool may_query,
                       struct lookup *lookup);
/* Whether it is clear without asking DNS that the order's target must not be dialled. */
bool transport_would_deny(struct service *service, const struct order *order);
