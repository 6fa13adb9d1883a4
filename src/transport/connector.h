/* Gets the native transport a connection for an order: one that is kept, or else a new one, with
 * its handshake. It gives the call that runs there. */
#pragma once

#include "transfer.h"

struct connector;

/* NULL unless a kept connection will do. Takes the spare socket if one does. */
struct call *connector_reuse(struct transport *transport, const struct transfer_order *order);

/* Copies the order, and takes its spare socket. */
struct connector *connector_new(struct transport *transport, const struct transfer_order *order);
/* Does nothing with NULL. */
void connector_free(struct connector *connector);
/* Call on each wake, until it gives the call or sets a failure, whose words last as long as it
 * does. */
struct call *connector_run(struct connector *connector, struct breakdown *breakdown);
/* How long retryd itself has kept it waiting. */
int64_t connector_held_ms(const struct connector *connector);
