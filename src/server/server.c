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

struct server {
    struct engine *engine;
    struct evconnlistener **listeners;
    size_t listener_count;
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
    buffer_printf(why, "cannot listen on %s: %s; choose another with --set %s=%s:PORT",
                  address_format(address).text, strerror(errno), key,
                  address_format_host(address).text);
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
    struct server *server = context;
    if (server->clients.count < server->engine->max_connections) {
        client_new(server->engine, &server->clients, fd);
        return;
    }
    struct client *client = client_new(server->engine, &server->turned_away, fd);
    warn_now_and_then(server, too_many.explanation);
    client_turn_away(client, &too_many);
    if (server->turned_away.count > MAX_TURNED_AWAY)
        client_close(client, &too_many);
}

/* Out of descriptors, the socket would stay readable and the loop would spin. */
static void on_accept_failed(struct evconnlistener *listener, void *context)
{
    struct server *server = context;
    warn_now_and_then(server, strerror(errno));
    evconnlistener_disable(listener);
    task_wake_at(&server->resume_accepting, clock_now_ms() + ACCEPT_PAUSE_MS);
}

static void run_resume_accepting(struct task *task)
{
    struct server *server = CONTAINER_OF(task, struct server, resume_accepting);
    for (size_t i = 0; i < server->listener_count; i++)
        evconnlistener_enable(server->listeners[i]);
}

struct server *server_new(struct engine *engine)
{
    struct server *server = xcalloc(sizeof *server);
    server->engine = engine;
    task_init(&server->resume_accepting, engine->loop, run_resume_accepting);
    return server;
}

void server_accept_from(struct server *server, int fd)
{
    struct evconnlistener *listener =
        must(evconnlistener_new(loop_base(server->engine->loop), on_accepted, server,
                                LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd));
    evconnlistener_set_error_cb(listener, on_accept_failed);
    server->listeners =
        array_extend(server->listeners, server->listener_count, sizeof(struct evconnlistener *));
    server->listeners[server->listener_count++] = listener;
}

void server_free(struct server *server)
{
    static const struct problem stopping = {503, "Proxy Shutting Down", "proxy_internal_error",
                                            "the proxy is shutting down", SECOND_MS};
    if (!server)
        return;
    for (size_t i = 0; i < server->listener_count; i++)
        evconnlistener_free(server->listeners[i]);
    while (server->clients.count)
        client_close(LIST_FIRST(&server->clients.members), &stopping);
    while (server->turned_away.count)
        client_close(LIST_FIRST(&server->turned_away.members), &stopping);
    task_fini(&server->resume_accepting);
    free(server->listeners);
    free(server);
}
