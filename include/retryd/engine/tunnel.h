/* Moves bytes between two streams untouched, with back-pressure and half-closes. */
#pragma once

#include "retryd/io/stream.h"
#include "retryd/rig/networks.h"

enum tunnel_state {
    TUNNEL_OPEN,
    TUNNEL_FINISHED, /* both directions ended, and everything was handed on */
    TUNNEL_BROKEN,   /* reset both, so that neither takes it for an end */
};

/* Set the first five members, and zero the rest. */
struct tunnel {
    struct stream *client, *upstream;
    int64_t idle_ms;
    struct tether *tether;
    struct fault_action fault;

    int64_t downloaded;
    bool flowing[DIRECTION_COUNT];
    int64_t held_until_ms[DIRECTION_COUNT];
};

/* Call on each wake of the streams' common owner. */
enum tunnel_state tunnel_run(struct tunnel *tunnel);
