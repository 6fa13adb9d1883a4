/* How much a daemon takes on, given what the system allows it. */
#pragma once

#include "retryd/config/config.h"

enum { USUAL_CLIENTS = 16384 }; /* the default of limits.max_connections */

struct allowance {
    int64_t descriptor_limit;
    int64_t own_descriptors; /* open before any client has come */
    int64_t workers;
    int64_t memory_cap;  /* the lowest of the cgroup's and the process's limits, or 0 */
    int64_t memory_left; /* under that, at the start */
};

struct capacity {
    int64_t memory;      /* limits.memory */
    int64_t descriptors; /* for clients, upstreams and spool files */
    int64_t margin;      /* as in struct room */
    int64_t claimable_descriptors;
    int64_t clients, request_slots;
    int64_t idle_upstreams; /* connections, of all workers */
};

/* What a client connection, its request and an upstream connection cost besides limits.memory. */
enum { CONNECTION_BYTES = 24 * 1024, TLS_CONNECTION_BYTES = 72 * 1024 };

struct capacity capacity_of(const struct allowance *allowance, const struct config *config);
int64_t capacity_of_admin_port(int64_t descriptor_limit);
