/* Keeps the admin port within its share of descriptors. evhttp does not say when a connection ends,
 * but it then takes its callbacks off the socket, to which we hold a reference. */
#include "api_call.h"

#include "retryd/os/events.h"

#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <unistd.h>

enum { PAUSE_MS = 10, OUT_OF_DESCRIPTORS_PAUSE_MS = 100, READ_AHEAD_BYTES = 256 * 1024 };

struct visitor {
    struct bufferevent *socket;
    bool is_served;
    TAILQ_ENTRY(visitor) link;
};

struct visitors {
    struct task task;
    TAILQ_HEAD(, visitor) list; /* the one that has been quiet longest first */
    int64_t count, most;
    struct evconnlistener **listeners;
    size_t listener_count;
    int spare_fd; /* given up when the system has no other */
    int64_t paused_until_ms;
};

static void forget(struct visitors *visitors, struct visitor *visitor)
{
    TAILQ_REMOVE(&visitors->list, visitor, link);
    visitors->count--;
    bufferevent_decref(visitor->socket);
    free(visitor);
}

static void forget_the_gone(struct visitors *visitors)
{
    for (struct visitor *visitor = TAILQ_FIRST(&visitors->list), *next = NULL; visitor;
         visitor = next) {
        bufferevent_event_cb on_event = NULL;
        next = TAILQ_NEXT(visitor, link);
        bufferevent_getcb(visitor->socket, NULL, NULL, &on_event, NULL);
        if (!on_event)
            forget(visitors, visitor);
    }
}

static void pause_accepting(struct visitors *visitors, int64_t ms)
{
    for (size_t i = 0; i < visitors->listener_count; i++)
        evconnlistener_disable(visitors->listeners[i]);
    visitors->paused_until_ms = clock_now_ms() + ms;
    task_wake_at(&visitors->task, visitors->paused_until_ms);
}

/* Half of them, so that a crowd in the kernel's queue passes quickly. Idle ones go first. */
static void send_some_away(struct visitors *visitors)
{
    int64_t wanted = (visitors->most + 1) / 2;
    for (struct visitor *visitor = TAILQ_FIRST(&visitors->list); visitor && wanted;
         visitor = TAILQ_NEXT(visitor, link)) {
        if (!visitor->is_served) {
            shutdown(bufferevent_getfd(visitor->socket), SHUT_RDWR);
            wanted--;
        }
    }
    if (wanted == (visitors->most + 1) / 2)
        shutdown(bufferevent_getfd(TAILQ_FIRST(&visitors->list)->socket), SHUT_RDWR);
}

static void run(struct task *task)
{
    struct visitors *visitors = CONTAINER_OF(task, struct visitors, task);
    if (!task_due(task, visitors->paused_until_ms))
        return;
    forget_the_gone(visitors);
    if (visitors->count >= visitors->most) {
        send_some_away(visitors);
        pause_accepting(visitors, 1);
        return;
    }
    for (size_t i = 0; i < visitors->listener_count; i++)
        evconnlistener_enable(visitors->listeners[i]);
}

static struct bufferevent *on_connection(struct event_base *base, void *context)
{
    struct visitors *visitors = context;
    struct visitor *visitor = xcalloc(sizeof *visitor);
    forget_the_gone(visitors);
    visitor->socket = must(bufferevent_socket_new(base, -1, 0));
    /* evhttp reads ahead without limit while an answer waits to be taken. */
    bufferevent_setwatermark(visitor->socket, EV_READ, 0, READ_AHEAD_BYTES);
    bufferevent_incref(visitor->socket);
    TAILQ_INSERT_TAIL(&visitors->list, visitor, link);
    if (++visitors->count >= visitors->most)
        pause_accepting(visitors, PAUSE_MS); /* in which those that have asked are heard */
    if (visitors->spare_fd < 0)
        visitors->spare_fd = os_notifier();
    return visitor->socket;
}

static struct visitor *visitor_of(struct visitors *visitors, struct evhttp_request *request)
{
    const struct bufferevent *socket =
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
    struct visitor *visitor = TAILQ_FIRST(&visitors->list);
    while (visitor->socket != socket)
        visitor = TAILQ_NEXT(visitor, link);
    return visitor;
}

static void on_answered(struct evhttp_request *request, void *visitors)
{
    visitor_of(visitors, request)->is_served = false;
}

void visitors_note_request(struct visitors *visitors, struct evhttp_request *request)
{
    struct visitor *visitor = visitor_of(visitors, request);
    visitor->is_served = true;
    TAILQ_REMOVE(&visitors->list, visitor, link);
    TAILQ_INSERT_TAIL(&visitors->list, visitor, link);
    evhttp_request_set_on_complete_cb(request, on_answered, visitors);
}

/* evhttp has the listener's one argument. */
static struct visitors *the_visitors;

static void on_accept_failed(struct evconnlistener *listener, void *http)
{
    (void)listener, (void)http;
    if (the_visitors->spare_fd < 0) {
        pause_accepting(the_visitors, OUT_OF_DESCRIPTORS_PAUSE_MS);
        return;
    }
    close(the_visitors->spare_fd);
    the_visitors->spare_fd = -1;
}

struct visitors *visitors_new(struct evhttp *http, struct loop *loop, int64_t most)
{
    struct visitors *visitors = the_visitors = xmalloc(sizeof *visitors);
    *visitors = (struct visitors){.most = most, .spare_fd = os_notifier()};
    TAILQ_INIT(&visitors->list);
    task_init(&visitors->task, loop, run);
    evhttp_set_bevcb(http, on_connection, visitors);
    return visitors;
}

void visitors_free(struct visitors *visitors)
{
    forget_the_gone(visitors);
    if (visitors->spare_fd >= 0)
        close(visitors->spare_fd);
    task_fini(&visitors->task);
    free(visitors->listeners);
    free(visitors);
}

void visitors_come_from(struct visitors *visitors, struct evconnlistener *listener)
{
    visitors->listeners =
        array_extend(visitors->listeners, visitors->listener_count, sizeof(void *));
    visitors->listeners[visitors->listener_count++] = listener;
    evconnlistener_set_error_cb(listener, on_accept_failed);
}
