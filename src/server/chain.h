/* The services that a request passes through on one loop, in order. */
#pragma once

#include "retryd/engine/engine.h"
#include "retryd/rig/filter.h"
#include "retryd/server/shared.h"

struct chain {
    struct service *first;
    struct fault_filter client_side; /* with the test rig on */
    struct stale_filter stale;
    struct service lazy_connect;
    struct engine engine;
    struct fault_filter upstream_side; /* the same */
    struct replay replay;
    struct service *transport;
};

/* False with the cause in `why`. Call chain_fini() either way. */
bool chain_init(struct chain *chain, struct shared *shared, struct loop *loop,
                struct offload *offload, const struct transport_options *options,
                struct buffer *why);
void chain_fini(struct chain *chain);

/* A CONNECT that may be intercepted gets its 200 and END at once. It is dialled only if the taker
 * goes on without a pause, and then gives TUNNEL or FAILURE. */
struct call *lazy_connect_start(struct service *service, const struct order *order);
