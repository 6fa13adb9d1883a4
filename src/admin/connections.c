/* Keeps the admin port within its share of descriptors. evhttp does not say when a connection ends,
 * but it then takes its callbacks off the socket, to which we hold a reference. */
#include "api_call.h"

#include "retryd/os/events.h"

#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <unistd.h>

enum {
    PAUSE_MS = 10,
    OUT_OF_DESCRIPTORS_PAUSE_MS = 100,
    READ_AHEAD_BYTES = 256 * 1024,
    SWEEP_MS = 250
};

struct connection {
    struct bufferevent *socket;
    bool is_served;
    TAILQ_ENTRY(connection) link;
};

struct connections {
    struct task task;
    TAILQ_HEAD(, connection) list; /* the one that has been quiet longest first */
    int64_t count, most;
    struct evconnlistener **listeners;
    size_t listener_count;
    int spare_fd; /* given up when the system has no other */
    int64_t paused_until_ms;
};

static void forget(struct connections *connections, struct connection *connection)
{
    TAILQ_REMOVE(&connections->list, connection, link);
    connections->count--;
    bufferevent_decref(connection->socket);
    free(connection);
}

static void forget_the_gone(struct connections *connections)
{
    for (struct connection *connection = TAILQ_FIRST(&connections->list), *next = NULL; connection;
         connection = next) {
        bufferevent_event_cb on_event = NULL;
        next = TAILQ_NEXT(connection, link);
        bufferevent_getcb(connection->socket, NULL, NULL, &on_event, NULL);
        if (!on_event)
            forget(connections, connection);
    }
}

static void pause_accepting(struct connections *connections, int64_t ms)
{
    for (size_t i = 0; i < connections->listener_count; i++)
        evconnlistener_disable(connections->listeners[i]);
    connections->paused_until_ms = clock_now_ms() + ms;
    task_wake_at(&connections->task, connections->paused_until_ms);
}

/* Closes idle connections, up to half of the limit, so that a crowd in the kernel's queue passes
 * quickly. If none is idle, closes the one that has been quiet longest. */
static void send_some_away(struct connections *connections)
{
    int64_t wanted = (connections->most + 1) / 2;
    for (struct connection *connection = TAILQ_FIRST(&connections->list); connection && wanted;
         connection = TAILQ_NEXT(connection, link)) {
        if (!connection->is_served) {
            shutdown(bufferevent_getfd(connection->socket), SHUT_RDWR);
            wanted--;
        }
    }
    if (wanted == (connections->most + 1) / 2)
        shutdown(bufferevent_getfd(TAILQ_FIRST(&connections->list)->socket), SHUT_RDWR);
}

static void run(struct task *task)
{
    struct connections *connections = CONTAINER_OF(task, struct connections, task);
    if (!task_due(task, connections->paused_until_ms))
        return;
    forget_the_gone(connections);
    if (connections->count)
        task_wake_at(task, clock_now_ms() + SWEEP_MS);
    if (connections->count >= connections->most) {
        send_some_away(connections);
        pause_accepting(connections, 1);
        return;
    }
    for (size_t i = 0; i < connections->listener_count; i++)
        evconnlistener_enable(connections->listeners[i]);
}

static struct bufferevent *on_connection(struct event_base *base, void *context)
{
    struct connections *connections = context;
    struct connection *connection = xcalloc(sizeof *connection);
    forget_the_gone(connections);
    /* Our reference keeps its events alive. If evhttp closed the descriptor, they would go on with
     * whichever socket got that number next, and take its bytes. */
    connection->socket = must(bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE));
    task_wake_at(&connections->task, clock_now_ms() + SWEEP_MS);
    /* evhttp reads ahead without limit while an answer waits to be taken. */
    bufferevent_setwatermark(connection->socket, EV_READ, 0, READ_AHEAD_BYTES);
    bufferevent_incref(connection->socket);
    TAILQ_INSERT_TAIL(&connections->list, connection, link);
    if (++connections->count >= connections->most)
        pause_accepting(connections, PAUSE_MS); /* time to read requests that have come */
    if (connections->spare_fd < 0)
        connections->spare_fd = os_notifier();
    return connection->socket;
}

static struct connection *connection_of(struct connections *connections,
                                        struct evhttp_request *request)
{
    const struct bufferevent *socket =
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
    struct connection *connection = TAILQ_FIRST(&connections->list);
    while (connection->socket != socket)
        connection = TAILQ_NEXT(connection, link);
    return connection;
}

static void on_answered(struct evhttp_request *request, void *connections)
{
    connection_of(connections, request)->is_served = false;
    task_wake(&((struct connections *)connections)->task);
}

void connections_note_request(struct connections *connections, struct evhttp_request *request)
{
    struct connection *connection = connection_of(connections, request);
    connection->is_served = true;
    TAILQ_REMOVE(&connections->list, connection, link);
    TAILQ_INSERT_TAIL(&connections->list, connection, link);
    evhttp_request_set_on_complete_cb(request, on_answered, connections);
}

/* This is global because evhttp takes the listener's one callback argument for itself. */
static struct connections *the_connections;

static void on_accept_failed(struct evconnlistener *listener, void *http)
{
    (void)listener, (void)http;
    if (the_connections->spare_fd < 0) {
        pause_accepting(the_connections, OUT_OF_DESCRIPTORS_PAUSE_MS);
        return;
    }
    close(the_connections->spare_fd);
    the_connections->spare_fd = -1;
}

struct connections *connections_new(struct evhttp *http, struct loop *loop, int64_t most)
{
    struct connections *connections = the_connections = xmalloc(sizeof *connections);
    *connections = (struct connections){.most = most, .spare_fd = os_notifier()};
    TAILQ_INIT(&connections->list);
    task_init(&connections->task, loop, run);
    evhttp_set_bevcb(http, on_connection, connections);
    return connections;
}

void connections_free(struct connections *connections)
{
    forget_the_gone(connections);
    if (connections->spare_fd >= 0)
        close(connections->spare_fd);
    task_fini(&connections->task);
    free(connections->listeners);
    free(connections);
}

void connections_come_from(struct connections *connections, struct evconnlistener *listener)
{
    connections->listeners =
        array_extend(connections->listeners, connections->listener_count, sizeof(void *));
    connections->listeners[connections->listener_count++] = listener;
    evconnlistener_set_error_cb(listener, on_accept_failed);
}
