/* Holds the data of a git pack back until all of it has come. It stands beneath the engine. A pack
 * differs each time, so one that has begun to reach git cannot be continued. What comes before it
 * is the same each time, and so the engine can ask again as long as only that has been passed on.
 *
 * Progress lines pass at once, as FILLER. So do empty packets in place of the data, so that git's
 * limit on low speed still measures the server. */
#pragma once

#include "retryd/call/call.h"

struct pack_filter {
    struct service service;
    struct service *next;
    struct spool_store *spools;
};

/* It is the start function of `service`. */
struct call *pack_filter_start(struct service *service, struct order *order);
