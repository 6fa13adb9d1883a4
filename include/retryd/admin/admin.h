/* The admin port: the dashboard, the JSON API, /metrics and /healthz. */
#pragma once

#include "retryd/engine/engine.h"

struct admin;

/* What only the application can answer. */
struct admin_hooks {
    void *context;
    /* Adds `proxy`, `listeners` and `ca` to the status. */
    void (*describe)(void *context, json_t *status);
};

struct admin *admin_new(struct engine *engine, const struct admin_hooks *hooks);
void admin_free(struct admin *admin);

/* Takes a listening socket. */
void admin_accept_from(struct admin *admin, int fd);
