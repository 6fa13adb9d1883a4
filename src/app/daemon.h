/* A running proxy: builds the parts in order, and takes them down in reverse. */
#pragma once

#include "retryd/admin/admin.h"
#include "retryd/server/server.h"

struct daemon {
    struct engine engine;
    struct server *server;
    struct admin *admin;
    struct address_list proxy_addresses; /* as bound */
    struct address_list admin_addresses;
};

/* Takes the configuration. False with the cause in `why`. Call daemon_fini() either way. */
bool daemon_init(struct daemon *daemon, struct config *config, struct buffer *why);
void daemon_fini(struct daemon *daemon);
