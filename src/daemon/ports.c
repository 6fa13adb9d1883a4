#include "retryd/daemon/ports.h"

#include "retryd/certs/authority.h"
#include "retryd/classify/shown_urls.h"
#include "retryd/config/access.h"
#include "retryd/io/systemd.h"
#include "retryd/os/sockets.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static void add(struct ports *ports, struct port port)
{
    port.listener = port.listener ? xstrdup(port.listener) : NULL;
    ports->items = array_extend(ports->items, ports->count, sizeof port);
    ports->items[ports->count++] = port;
}

static void plan(struct ports *ports, enum port_role role, char *listener,
                 const struct address_list *addresses)
{
    for (size_t i = 0; i < addresses->count; i++)
        add(ports, (struct port){role, listener, addresses->items[i], -1});
}

void ports_plan(struct ports *ports, const struct config *config, bool with_listeners)
{
    *ports = (struct ports){0};
    plan(ports, PORT_PROXY, NULL, &config->proxy.listen);
    for (size_t i = 0; with_listeners && i < config->listeners.count; i++) {
        const struct listener *listener = (const struct listener *)config->listeners.items[i];
        plan(ports, PORT_LISTENER, listener->named.name, &listener->listen);
    }
    plan(ports, PORT_ADMIN, NULL, &config->admin.listen);
}

void ports_fini(struct ports *ports)
{
    for (size_t i = 0; i < ports->count; i++) {
        if (ports->items[i].fd >= 0)
            close(ports->items[i].fd);
        free(ports->items[i].listener);
    }
    free(ports->items);
}

static bool serves(const struct port *port, enum port_role role, const char *listener)
{
    return port->role == role && (role != PORT_LISTENER || strcmp(port->listener, listener) == 0);
}

/* A socket's name says what it is for, or else its address does, or else it is for the proxy. */
static void on_socket(void *context, int fd, const char *name)
{
    struct ports *ports = context;
    struct port port = {PORT_PROXY, NULL, address_of_socket(fd), fd, true};
    for (size_t i = 0; i < ports->count; i++) {
        const struct port *planned = &ports->items[i];
        bool is_named = serves(planned, PORT_LISTENER, name);
        if (is_named || address_equal(&planned->address, &port.address)) {
            port.role = planned->role;
            port.listener = planned->listener;
        }
        if (is_named)
            break;
    }
    if (strcmp(name, "admin") == 0)
        port = (struct port){PORT_ADMIN, NULL, port.address, fd, true};
    add(ports, port);
}

static bool is_replaced(const struct ports *ports, const struct port *planned)
{
    /* Inherited ports come last in the list. */
    for (size_t i = ports->count; i > 0 && ports->items[i - 1].is_inherited; i--)
        if (!planned->is_inherited &&
            serves(&ports->items[i - 1], planned->role, planned->listener))
            return true;
    return false;
}

bool ports_inherit(struct ports *ports, struct buffer *why)
{
    struct ports kept = {0};
    systemd_take_sockets(on_socket, ports, why);
    for (size_t i = 0; i < ports->count; i++) {
        if (!is_replaced(ports, &ports->items[i]))
            add(&kept, ports->items[i]);
        ports->items[i].fd = -1;
    }
    ports_fini(ports);
    *ports = kept;
    return why->len == 0;
}

bool ports_are_guarded(const struct ports *ports, const struct config *config, struct buffer *why)
{
    for (size_t i = 0; i < ports->count; i++) {
        const struct port *port = &ports->items[i];
        const char *exposure = access_why_exposed(config, &port->address, port->role == PORT_ADMIN);
        if (port->is_inherited && exposure)
            return complain(why, "the socket passed in, %s, %s",
                            address_format(&port->address).text, exposure);
    }
    return true;
}

bool port_bind(struct port *port, struct buffer *why)
{
    const struct address *address = &port->address;
    int on = 1;
    int fd = os_socket(address->any.sa_family, SOCK_STREAM);
    port->fd = fd;
    /* [::] means IPv6 alone on every system, so that 0.0.0.0 can stand beside it. */
    if (fd >= 0 && address->any.sa_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(fd, &address->any, address_size(address)) == 0 && listen(fd, SOMAXCONN) == 0) {
        port->address = address_of_socket(fd);
        return true;
    }
    complain(why, "cannot listen on %s: %s; change ", address_format(address).text,
             strerror(errno));
    if (port->role == PORT_LISTENER)
        return complain(why, "listen in [listener %s]", port->listener);
    return complain(why, "%s.listen", port->role == PORT_ADMIN ? "admin" : "proxy");
}

bool ports_bind(struct ports *ports, struct buffer *why)
{
    for (size_t i = 0; i < ports->count; i++)
        if (!ports->items[i].is_inherited && !port_bind(&ports->items[i], why))
            return false;
    return true;
}

struct address ports_proxy_address(const struct ports *ports)
{
    const struct port *port = ports->items;
    while (port->role != PORT_PROXY)
        port++;
    return address_to_dial(&port->address);
}

static json_t *addresses_to_json(const struct ports *ports, enum port_role role,
                                 const char *listener)
{
    json_t *list = json_array();
    for (size_t i = 0; i < ports->count; i++)
        if (serves(&ports->items[i], role, listener))
            json_array_append_new(list, json_string(address_format(&ports->items[i].address).text));
    return list;
}

void ports_describe(const struct ports *ports, const struct config *config, json_t *status)
{
    json_t *listeners = json_array();
    for (size_t i = 0; i < config->listeners.count; i++) {
        const struct listener *listener = (const struct listener *)config->listeners.items[i];
        const char *name = listener->named.name;
        char *upstream =
            urls_without_credentials(&config->proxy.secret_names, listener->upstream.text);
        json_array_append_new(listeners, json_pack("{ss so so}", "name", name, "listen",
                                                   addresses_to_json(ports, PORT_LISTENER, name),
                                                   "upstream", json_from_text(upstream)));
        free(upstream);
    }
    char *folder = config->tls.intercept.count ? authority_folder(config->tls.ca_dir) : NULL;
    char *absolute = folder ? realpath(folder, NULL) : NULL;
    json_object_set_new(status, "proxy", addresses_to_json(ports, PORT_PROXY, ""));
    json_object_set_new(status, "listeners", listeners);
    json_object_set_new(status, "ca_dir", json_from_text(absolute ? absolute : folder));
    free(absolute);
    free(folder);
}
