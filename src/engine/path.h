/* The way that an attempt takes: directly or through the parent, and to which addresses. */
#pragma once

#include "outbound.h"
#include "retryd/engine/engine.h"

struct path {
    const struct endpoint *dial;      /* where the connection is to end up */
    const struct parent_url *parent;  /* or NULL */
    const struct endpoint *first_hop; /* the one of them to resolve */
};

struct path path_of(const struct config *config, const struct outbound *outbound);

/* Why the first hop's addresses must not be dialled, or NULL. */
const char *path_why_denied(const struct engine *engine, const struct address_list *addresses);
