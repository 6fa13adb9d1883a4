/* The admin port: /metrics and /healthz. */
#pragma once

#include "retryd/engine/engine.h"

struct admin;

struct admin *admin_new(struct engine *engine);
void admin_free(struct admin *admin);

/* Takes a listening socket. */
void admin_accept_from(struct admin *admin, int fd);
