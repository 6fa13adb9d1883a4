/* Every address that a daemon listens on: planned from the configuration, replaced by what a
 * service manager hands over, and then bound. */
#pragma once

#include "retryd/config/config.h"
#include "retryd/observe/json.h"

enum port_role { PORT_PROXY, PORT_LISTENER, PORT_ADMIN };

struct port {
    enum port_role role;
    char *listener; /* its name, for PORT_LISTENER */
    struct address address;
    int fd; /* -1 until it is bound, and once it has been taken */
    bool is_inherited;
};

struct ports {
    struct port *items;
    size_t count;
};

void ports_plan(struct ports *ports, const struct config *config, bool with_listeners);
void ports_fini(struct ports *ports);

/* Inheriting, checking and binding ports return false with the cause in `why`. */
bool ports_inherit(struct ports *ports, struct buffer *why);
/* Checks that no inherited port lets anyone in. Loading checks only the configured addresses. */
bool ports_are_guarded(const struct ports *ports, const struct config *config, struct buffer *why);
/* Binds the ports, and updates each address to the one that it got, as port 0 needs. */
bool ports_bind(struct ports *ports, struct buffer *why);
bool port_bind(struct port *port, struct buffer *why);

/* Where a client on this machine finds the proxy. */
struct address ports_proxy_address(const struct ports *ports);
/* Adds `proxy`, `listeners` and `ca_dir` to a status. */
void ports_describe(const struct ports *ports, const struct config *config, json_t *status);
