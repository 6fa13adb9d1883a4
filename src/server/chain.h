/* The services that a request passes through on one loop. */
#pragma once

#include "retryd/engine/engine.h"
#include "retryd/filters/inspection.h"
#include "retryd/filters/packs.h"
#include "retryd/filters/tunnel.h"
#include "retryd/rig/filter.h"
#include "retryd/server/shared.h"

/* The members are in a request's order. The rig's filters are left out while the rig is off, and
 * the exemption filter unless a command is wrapped. */
struct chain {
    struct service *first;
    struct rig_filter entrance, recorder;
    struct inspection_filter inspection;
    struct rig_filter client_side;
    struct exemption_filter exemption;
    struct stale_filter stale;
    struct tunnel_filter tunnel;
    struct engine engine;
    struct pack_filter packs;
    struct rig_filter upstream_side, replay;
    struct service *transport;
};

/* Returns false with the cause in `why`. Call chain_fini() either way. */
bool chain_init(struct chain *chain, struct shared *shared, struct loop *loop,
                struct spool_store *spools, const struct transport_options *options,
                struct buffer *why);
void chain_fini(struct chain *chain);
