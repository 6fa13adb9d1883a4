#include "chain.h"

#include <event2/util.h>

bool chain_init(struct chain *chain, struct shared *shared, struct loop *loop,
                struct spool_store *spools, const struct transport_options *options,
                struct buffer *why)
{
    struct rig *rig = shared->rig;
    struct service *transport =
        transport_new(loop, spools->offload, &shared->config->dns, options, why);
    struct service *after_rig =
        shared->wrapping ? &chain->exemption.service : &chain->stale.service;
    struct service *once = rig ? &chain->upstream_side.service : transport;
    *chain = (struct chain){
        .first = rig ? &chain->entrance.service : &chain->inspection.service,
        .entrance = {{rig_entrance_start}, &chain->recorder.service, rig},
        .recorder = {{recorder_start}, &chain->inspection.service, rig, .spools = spools},
        .inspection = {{inspection_start},
                       rig ? &chain->client_side.service : after_rig,
                       spools->offload,
                       shared->metrics},
        .client_side = {{fault_filter_start}, after_rig, rig, SIDE_CLIENT},
        .exemption = {{exemption_start},
                      &chain->stale.service,
                      transport,
                      shared->wrapping,
                      spools->offload},
        .stale = {{stale_filter_start}, &chain->tunnel.service, shared->stale},
        .tunnel = {{tunnel_filter_start},
                   &chain->engine.service,
                   once,
                   transport,
                   shared->upstreams,
                   shared->relayed,
                   rig != NULL},
        .engine =
            {
                .service = {exchange_start},
                .next = &chain->packs.service,
                .upstreams = shared->upstreams,
                .apps =
                    rig ? NULL : &shared->apps, /* a test has to give the same result each time */
                .log = shared->log,
                .metrics = shared->metrics,
                .recent = shared->recent,
            },
        .packs = {{pack_filter_start}, once, spools},
        .upstream_side = {{fault_filter_start}, &chain->replay.service, rig, SIDE_UPSTREAM},
        .replay = {{replay_start}, transport, rig, .spools = spools},
        .transport = transport,
    };
    evutil_secure_rng_get_bytes(&chain->engine.random, sizeof chain->engine.random);
    return transport != NULL;
}

void chain_fini(struct chain *chain)
{
    transport_free(chain->transport);
}
