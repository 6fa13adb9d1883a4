/* Opens the tunnels that may be intercepted. It takes two kinds of order.
 *
 * A CONNECT is dialled before it is answered, unless retryd may be able to serve its requests with
 * no server. Then it gets its 200 and END at once. It is dialled only if the taker goes on without
 * a pause, and then gives TUNNEL or FAILURE.
 *
 * A greeting follows the client's ClientHello, and shakes hands with the server. It gives one
 * event, which says what to do:
 *
 * - TUNNEL with TLS: decrypt the client, in the protocol that the server has chosen.
 * - TUNNEL without TLS: relay the client untouched.
 * - CLOSED: decrypt the client, though there is no server for now.
 * - FAILURE: end the client's connection, as the server's has ended. */
#pragma once

#include "retryd/call/call.h"
#include "retryd/io/relayed.h"
#include "retryd/upstream/upstream.h"

struct tunnel_filter {
    struct service service;
    struct service *engine;
    struct service *once;      /* what the engine sends its attempts to */
    struct service *transport; /* which knows the targets that are denied */
    struct upstreams *upstreams;
    struct relayed_hosts *relayed;
    bool has_rig;
};

/* It is the start function of `service`. */
struct call *tunnel_filter_start(struct service *service, struct order *order);
