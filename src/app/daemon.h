/* A running proxy: builds the parts in order, and takes them down in reverse. */
#pragma once

#include "retryd/admin/admin.h"
#include "retryd/certs/bundle.h"
#include "retryd/server/server.h"

struct daemon_options {
    bool is_private; /* it serves one command, so [listener] sections do not apply */
    const struct bundle *also_trust; /* or NULL */
};

struct daemon {
    struct engine engine;
    struct server *server;
    struct admin *admin;
    struct address_list proxy_addresses; /* as bound */
    struct address_list admin_addresses;
    struct address_list *listener_addresses; /* for each listener */
    struct interceptor *interceptor;
};

/* Takes the configuration. False with the cause in `why`. Call daemon_fini() either way. */
bool daemon_init(struct daemon *daemon, struct config *config, const struct daemon_options *options,
                 struct buffer *why);
void daemon_fini(struct daemon *daemon);

/* Adds its ports and its CA folder to a status. Needs only the configuration and proxy_addresses.
 */
void daemon_describe(const struct daemon *daemon, json_t *status);
