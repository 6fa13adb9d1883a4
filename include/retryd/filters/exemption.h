/* Under `retryd run`, finds the requests that retryd is to leave alone: those to an excepted host,
 * and those to a server that the command itself has started. It marks the others as part of a job.
 */
#pragma once

#include "retryd/call/call.h"
#include "retryd/io/own_servers.h"

/* What `retryd run` asks of its proxy beyond the configuration. */
struct wrapping {
    struct pattern_list excepted;
    struct own_servers *own_servers; /* NULL if they are covered like any others */
    char *credentials; /* USER:PASSWORD, which only the command has been told; or NULL */
    int java_port;     /* for programs that cannot show those, and would use no parent; or 0 */
};

struct exemption_filter {
    struct service service;
    struct service *next;
    struct service *transport; /* which resolves names */
    const struct wrapping *wrapping;
    struct offload *offload;
};

/* It is the start function of `service`. */
struct call *exemption_start(struct service *service, struct order *order);
