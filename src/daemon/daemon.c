#include "retryd/daemon/daemon.h"

#include "retryd/io/owners.h"
#include "retryd/os/memory.h"
#include "retryd/os/process.h"

#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { RESERVED_DESCRIPTORS = 65536 };

static void raise_descriptor_limit(void)
{
    os_raise_descriptor_limit();
    /* Grow the descriptor table now: with threads, each doubling stalls the loop for 10 to 30
     * ms. */
    close(fcntl(STDERR_FILENO, F_DUPFD, (int)MIN(os_descriptor_limit(), RESERVED_DESCRIPTORS) - 1));
}

static bool start_server(struct daemon *daemon, struct buffer *why)
{
    struct ports *ports = &daemon->ports;
    for (size_t i = 0; i < ports->count; i++)
        shared_add_own_address(&daemon->shared, &ports->items[i].address);
    daemon->server = server_new(&daemon->shared, daemon->loop, &daemon->trust, why);
    for (size_t i = 0; daemon->server && i < ports->count; i++) {
        struct port *port = &ports->items[i];
        if (port->role == PORT_ADMIN)
            continue;
        server_accept_from(daemon->server, port->fd, port->listener, port->is_inherited);
        port->fd = -1;
    }
    return daemon->server != NULL;
}

bool daemon_init(struct daemon *daemon, struct config *config, struct ports ports,
                 const struct bundle *also_trust, const struct wrapping *wrapping,
                 struct buffer *why)
{
    /* A write to a closed socket, or past the file size limit, is an error to handle. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    raise_descriptor_limit();
    os_prepare_allocator();
    *daemon = (struct daemon){.loop = loop_new(), .ports = ports};
    if (!daemon->loop) {
        complain(why, "cannot start the event loop: %s", strerror(errno));
        config_release(config);
        return false;
    }
    shared_init(&daemon->shared, config, daemon->loop);
    daemon->shared.wrapping = wrapping;
    daemon->shared.recent->lists_leavers = wrapping != NULL;
    if (also_trust)
        bundle_add_all(&daemon->trust, also_trust);
    return shared_prepare(&daemon->shared, config, why) &&
           (!config->tls.trust || bundle_add_file(&daemon->trust, config->tls.trust, why)) &&
           ports_bind(&daemon->ports, why) && owners_start(why) && start_server(daemon, why);
}

void daemon_fini(struct daemon *daemon)
{
    server_free(daemon->server);
    owners_stop();
    if (daemon->loop)
        shared_fini(&daemon->shared);
    loop_free(daemon->loop);
    ports_fini(&daemon->ports);
    bundle_clear(&daemon->trust);
    curl_global_cleanup();
}

static void on_status_wanted(void *context, json_t *status)
{
    const struct daemon *daemon = context;
    ports_describe(&daemon->ports, daemon->shared.config, status);
}

static struct address open_shard_port(void *context, const char *shard, struct buffer *why)
{
    const struct daemon *daemon = context;
    struct address known = server_shard_port(daemon->server, shard);
    if (address_is_set(&known))
        return known;
    struct port port = {PORT_PROXY, .address = address_loopback(AF_INET)};
    if (port_bind(&port, why) && server_add_shard_port(daemon->server, port.fd, shard))
        return port.address;
    if (port.fd >= 0)
        close(port.fd);
    buffer_clear(why);
    complain(why, "%d shards have a port already, or descriptors are short", MAX_SHARD_PORTS);
    return known;
}

struct admin *daemon_open_admin_port(struct daemon *daemon, uint64_t (*reload)(void *daemon))
{
    struct admin *admin =
        admin_new(&daemon->shared, daemon->server, daemon->loop,
                  &(struct admin_hooks){daemon, on_status_wanted, reload, open_shard_port});
    for (size_t i = 0; i < daemon->ports.count; i++) {
        struct port *port = &daemon->ports.items[i];
        if (port->role != PORT_ADMIN)
            continue;
        admin_accept_from(admin, port->fd);
        port->fd = -1;
    }
    return admin;
}
