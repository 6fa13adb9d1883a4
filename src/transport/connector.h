/* Gets a connection for an attempt: one that is kept, or else a new one, with its tunnel through a
 * parent and its handshake. It gives the call that runs there. */
#pragma once

#include "itinerary.h"

struct connector;

/* Returns a call on a pooled connection, or NULL if none will do. */
struct call *connector_reuse(struct transport *transport, const struct itinerary *itinerary);

/* Copies the itinerary. It takes `spare`, which is NULL or already leads to the upstream. */
struct connector *connector_new(struct transport *transport, const struct itinerary *itinerary,
                                struct stream *spare);
/* Makes a connector that dials beside others which are slow. The first of these has `rank` 1. */
struct connector *connector_new_rival(const struct connector *first, size_t rank);
/* Does nothing with NULL. */
void connector_free(struct connector *connector);
/* Call on each wake, until it gives the call or sets a failure. A failure's words last as long
 * as the connector. */
struct call *connector_run(struct connector *connector, struct breakdown *breakdown);
/* Returns how long it has waited for retryd itself, which does not count towards a timeout. */
int64_t connector_held_ms(const struct connector *connector);
