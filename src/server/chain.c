#include "chain.h"

#include <event2/util.h>

bool chain_init(struct chain *chain, struct shared *shared, struct loop *loop,
                struct spool_store *spools, const struct transport_options *options,
                struct buffer *why)
{
    struct rig *rig = shared->rig;
    struct service *transport =
        transport_new(loop, spools->offload, &shared->config->dns, options, why);
    *chain = (struct chain){
        .first = rig ? &chain->entrance.service : &chain->inspection.service,
        .entrance = {{rig_entrance_start}, &chain->recorder.service, rig},
        .recorder = {{recorder_start}, &chain->inspection.service, rig, .spools = spools},
        .inspection = {{inspection_start},
                       rig ? &chain->client_side.service : &chain->stale.service,
                       spools->offload,
                       shared->metrics},
        .client_side = {{fault_filter_start}, &chain->stale.service, rig, SIDE_CLIENT},
        .stale = {{stale_filter_start}, &chain->lazy_connect.service, shared->stale},
        .lazy_connect = {{lazy_connect_start}, &chain->engine.service, transport},
        .engine =
            {
                .service = {exchange_start},
                .next = rig ? &chain->upstream_side.service : transport,
                .upstreams = shared->upstreams,
                .apps =
                    rig ? NULL : &shared->apps, /* a test has to give the same result each time */
                .log = shared->log,
                .metrics = shared->metrics,
                .recent = shared->recent,
            },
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
