#include "retryd/server/server.h"

#include "client.h"

#include <errno.h>
#include <event2/listener.h>
#include <string.h>
#include <unistd.h>

enum {
    ACCEPT_PAUSE_MS = 100,
    WARNING_INTERVAL_MS = 10000,
    /* Clients past the limit that may linger to read their 503. Any more are closed at once. */
    MAX_TURNED_AWAY = 32,
};

struct port {
    struct server *server;
    const struct listener *listener;
    struct evconnlistener *socket;
    SLIST_ENTRY(port) link;
};

struct server {
    struct engine *engine;
    struct interceptor *interceptor;
    SLIST_HEAD(, port) ports;
    struct client_list clients, turned_away;
    struct task resume_accepting;
    int64_t next_warning_ms;
};

int listen_on(struct address *address, const char *key, struct buffer *why)
{
    int on = 1;
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(fd, &address->any, address_size(address)) == 0 && listen(fd, SOMAXCONN) == 0) {
        *address = address_of_socket(fd);
        return fd;
    }
    buffer_printf(why, "cannot listen on %s: %s; change %s", address_format(address).text,
                  strerror(errno), key);
    if (fd >= 0)
        close(fd);
    return -1;
}

static void warn_now_and_then(struct server *server, const char *message)
{
    if (clock_now_ms() < server->next_warning_ms)
        return;
    server->next_warning_ms = clock_now_ms() + WARNING_INTERVAL_MS;
    log_message(server->engine->log, LOG_LEVEL_WARNING, "cannot take a new client: %s", message);
}

static void on_accepted(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *peer,
                        int peer_size, void *context)
{
    (void)listener, (void)peer, (void)peer_size;
    static const struct problem too_many = {503, "Too Many Connections", "connection_limit_reached",
                                            "limits.max_connections is reached", SECOND_MS};
    const struct port *port = context;
    struct server *server = port->server;
    if (server->clients.count < server->engine->max_connections) {
        client_new(server->engine, &server->clients, fd, port->listener)->interceptor =
            server->interceptor;
        return;
    }
    struct client *client = client_new(server->engine, &server->turned_away, fd, NULL);
    warn_now_and_then(server, too_many.explanation);
    client_refuse(client, &too_many);
    if (server->turned_away.count > MAX_TURNED_AWAY)
        client_close(client, &too_many);
}

/* Out of descriptors, the socket would stay readable and the loop would spin. */
static void on_accept_failed(struct evconnlistener *listener, void *context)
{
    struct server *server = ((struct port *)context)->server;
    warn_now_and_then(server, strerror(errno));
    evconnlistener_disable(listener);
    task_wake_at(&server->resume_accepting, clock_now_ms() + ACCEPT_PAUSE_MS);
}

static void run_resume_accepting(struct task *task)
{
    struct server *server = CONTAINER_OF(task, struct server, resume_accepting);
    for (struct port *port = SLIST_FIRST(&server->ports); port; port = SLIST_NEXT(port, link))
        evconnlistener_enable(port->socket);
}

struct server *server_new(struct engine *engine)
{
    struct server *server = xcalloc(sizeof *server);
    server->engine = engine;
    task_init(&server->resume_accepting, engine->loop, run_resume_accepting);
    return server;
}

void server_intercept_with(struct server *server, struct interceptor *interceptor)
{
    server->interceptor = interceptor;
}

void server_accept_from(struct server *server, int fd, const struct listener *listener)
{
    struct port *port = xcalloc(sizeof *port);
    *port = (struct port){.server = server, .listener = listener};
    port->socket = must(evconnlistener_new(loop_base(server->engine->loop), on_accepted, port,
                                           LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd));
    evconnlistener_set_error_cb(port->socket, on_accept_failed);
    SLIST_INSERT_HEAD(&server->ports, port, link);
}

void server_free(struct server *server)
{
    static const struct problem stopping = {503, "Proxy Shutting Down", "proxy_internal_error",
                                            "the proxy is shutting down", SECOND_MS};
    if (!server)
        return;
    while (!SLIST_EMPTY(&server->ports)) {
        struct port *port = SLIST_FIRST(&server->ports);
        SLIST_REMOVE_HEAD(&server->ports, link);
        evconnlistener_free(port->socket);
        free(port);
    }
    while (server->clients.count)
        client_close(LIST_FIRST(&server->clients.members), &stopping);
    while (server->turned_away.count)
        client_close(LIST_FIRST(&server->turned_away.members), &stopping);
    task_fini(&server->resume_accepting);
    free(server);
}
