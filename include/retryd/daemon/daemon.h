/* A running proxy: builds the parts in order, and takes them down in reverse. */
#pragma once

#include "retryd/admin/admin.h"
#include "retryd/certs/bundle.h"
#include "retryd/daemon/ports.h"
#include "retryd/server/server.h"

struct daemon {
    struct loop *loop; /* the main thread's */
    struct shared shared;
    struct server *server;
    struct ports ports;  /* the admin port's descriptors are still here, for whoever serves it */
    struct bundle trust; /* the CAs to trust besides the system's */
};

/* Takes the configuration and the ports. `also_trust` and `wrapping` may be NULL. Returns false
 * with the cause in `why`. Call daemon_fini() either way. */
bool daemon_init(struct daemon *daemon, struct config *config, struct ports ports,
                 const struct bundle *also_trust, const struct wrapping *wrapping,
                 struct buffer *why);
void daemon_fini(struct daemon *daemon);

/* `reload` is as in struct admin_hooks, and gets the daemon. Free the result before the daemon. */
struct admin *daemon_open_admin_port(struct daemon *daemon, uint64_t (*reload)(void *daemon));
