#include "retryd/server/server.h"

#include "retryd/os/process.h"
#include "retryd/os/sockets.h"

#include "access.h"
#include "client.h"

#include <errno.h>
#include <event2/listener.h>
#include <inttypes.h>
#include <string.h>

enum {
    ACCEPT_PAUSE_MS = 100,
    WARNING_INTERVAL_MS = 10000,
    /* Clients that may linger to read why they are refused. Any more are closed at once. */
    MAX_TURNED_AWAY = 32,
    RESERVED_IDLE_CONNECTIONS = 1024,
    MAX_IDLE_CONNECTIONS = 10000,
    OWN_DESCRIPTORS = 32,
    WORKER_DESCRIPTORS = 12,
};

struct acceptor {
    struct server *server;
    const char *listener;
    bool lives_on;
    struct evconnlistener *socket;
    SLIST_ENTRY(acceptor) link;
};

struct server {
    struct shared *shared;
    struct worker *workers[MAX_WORKERS];
    size_t worker_count, next_worker;
    int64_t possible_connections; /* for which there are descriptors */
    int64_t reserved_idle;
    _Atomic int64_t max_idle; /* upstream connections of each worker */
    SLIST_HEAD(, acceptor) acceptors;
    struct task resume_accepting;
    int64_t next_warning_ms;
};

static void warn_now_and_then(struct server *server, const char *message)
{
    if (clock_now_ms() < server->next_warning_ms)
        return;
    server->next_warning_ms = clock_now_ms() + WARNING_INTERVAL_MS;
    log_message(server->shared->log, LOG_LEVEL_WARNING, "cannot take a new client: %s", message);
}

int64_t server_client_count(const struct server *server)
{
    int64_t count = 0;
    for (size_t i = 0; i < server->worker_count; i++)
        count += server->workers[i]->load;
    return count;
}

/* The one with the fewest clients. Equals take turns. */
static struct worker *pick_worker(struct server *server)
{
    size_t count = server->worker_count;
    size_t best = server->next_worker;
    for (size_t i = 1; i < count; i++) {
        size_t other = (server->next_worker + i) % count;
        if (server->workers[other]->load < server->workers[best]->load)
            best = other;
    }
    server->next_worker = best + 1 == count ? 0 : best + 1;
    return server->workers[best];
}

static void turn_away(struct server *server, const struct arrival *arrival,
                      const struct problem *problem)
{
    struct worker *worker = server->workers[0];
    worker->turned_away++;
    struct client *client = client_new(worker, arrival, &worker->turned_away);
    warn_now_and_then(server, problem->explanation);
    client_refuse(client, problem);
    if (worker->turned_away > MAX_TURNED_AWAY)
        client_close(client, problem);
}

/* Idle connections may also have the descriptors that limits.max_connections leaves over. */
static void fit_idle_connections(struct server *server, const struct config *config)
{
    int64_t unclaimed = 2 * MAX(0, server->possible_connections - config->limits.max_connections);
    server->max_idle = MAX(1, MIN(server->reserved_idle + unclaimed, MAX_IDLE_CONNECTIONS) /
                                  (int64_t)server->worker_count);
}

static void on_accepted(struct evconnlistener *socket, evutil_socket_t fd, struct sockaddr *peer,
                        int peer_size, void *context)
{
    (void)socket, (void)peer_size;
    static const struct problem too_many = {503, "Too Many Connections", "connection_limit_reached",
                                            "limits.max_connections is reached", SECOND_MS};
    const struct acceptor *acceptor = context;
    struct server *server = acceptor->server;
    const struct config *config = server->shared->config;
    struct arrival arrival = {fd, address_from(peer), acceptor->listener};
    struct short_text words;
    fit_idle_connections(server, config);
    struct problem problem = access_check_client(config, &arrival.peer, &words);
    if (problem.status)
        turn_away(server, &arrival, &problem);
    else if (server_client_count(server) >=
             MIN(config->limits.max_connections, server->possible_connections))
        turn_away(server, &arrival, &too_many);
    else
        worker_hand_over(pick_worker(server), &arrival);
}

/* Out of descriptors, the socket would stay readable and the loop would spin. */
static void on_accept_failed(struct evconnlistener *socket, void *context)
{
    struct server *server = ((struct acceptor *)context)->server;
    warn_now_and_then(server, strerror(errno));
    evconnlistener_disable(socket);
    task_wake_at(&server->resume_accepting, clock_now_ms() + ACCEPT_PAUSE_MS);
}

static void run_resume_accepting(struct task *task)
{
    struct server *server = CONTAINER_OF(task, struct server, resume_accepting);
    for (struct acceptor *acceptor = SLIST_FIRST(&server->acceptors); acceptor;
         acceptor = SLIST_NEXT(acceptor, link))
        evconnlistener_enable(acceptor->socket);
}

static size_t count_workers(const struct config *config)
{
    if (config->proxy.workers != SETTING_AUTO)
        return (size_t)config->proxy.workers;
    return (size_t)MIN(MAX(os_usable_cpus(), 1), MAX_WORKERS);
}

/* Each client needs a descriptor of its own and one towards its upstream. */
static void fit_connections(struct server *server, int64_t descriptors, int64_t reserved)
{
    const struct config *config = server->shared->config;
    server->possible_connections = MAX(1, (descriptors - reserved) / 2);
    if (server->possible_connections < config->limits.max_connections)
        log_message(server->shared->log, LOG_LEVEL_WARNING,
                    "limits.max_connections is lowered from %" PRId64 " to %" PRId64
                    " to fit the limit of %" PRId64 " open files",
                    config->limits.max_connections, server->possible_connections, descriptors);
}

struct server *server_new(struct shared *shared, struct loop *loop,
                          const struct server_options *options, struct buffer *why)
{
    struct server *server = xcalloc(sizeof *server);
    size_t count = count_workers(shared->config);
    int64_t idle = MIN(options->descriptors / 8, RESERVED_IDLE_CONNECTIONS);
    server->reserved_idle = idle;
    struct transport_options transport = {&server->max_idle,      MAX(1, idle / (int64_t)count),
                                          options->trust_path,    shared->pseudonym,
                                          &shared->own_addresses, &shared->upstream_connections};
    server->shared = shared;
    task_init(&server->resume_accepting, loop, run_resume_accepting);
    for (; server->worker_count < count; server->worker_count++) {
        struct worker *worker =
            worker_new(shared, server->worker_count ? NULL : loop, &transport, why);
        if (!worker) {
            server_free(server);
            return NULL;
        }
        server->workers[server->worker_count] = worker;
    }
    fit_connections(server, options->descriptors,
                    idle + OWN_DESCRIPTORS + WORKER_DESCRIPTORS * (int64_t)(count - 1));
    return server;
}

void server_accept_from(struct server *server, int fd, const char *listener, bool lives_on)
{
    struct acceptor *acceptor = xcalloc(sizeof *acceptor);
    *acceptor = (struct acceptor){server, listener, lives_on};
    acceptor->socket =
        must(evconnlistener_new(loop_base(server->resume_accepting.loop), on_accepted, acceptor,
                                LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd));
    evconnlistener_set_error_cb(acceptor->socket, on_accept_failed);
    SLIST_INSERT_HEAD(&server->acceptors, acceptor, link);
}

/* Closing a socket resets the clients that the kernel has let in already. */
static void accept_backlog(struct acceptor *acceptor)
{
    for (int count = 0; count < SOMAXCONN; count++) {
        struct address peer;
        socklen_t size = sizeof peer;
        int fd = os_accept(evconnlistener_get_fd(acceptor->socket), &peer.any, &size);
        if (fd < 0)
            return;
        on_accepted(acceptor->socket, fd, &peer.any, (int)size, acceptor);
    }
}

void server_announce(struct server *server)
{
    for (size_t i = 0; i < server->worker_count; i++)
        worker_announce(server->workers[i]);
}

void server_drain(struct server *server)
{
    while (!SLIST_EMPTY(&server->acceptors)) {
        struct acceptor *acceptor = SLIST_FIRST(&server->acceptors);
        SLIST_REMOVE_HEAD(&server->acceptors, link);
        if (!acceptor->lives_on)
            accept_backlog(acceptor);
        evconnlistener_free(acceptor->socket);
        free(acceptor);
    }
    server->shared->draining = true;
    server_announce(server);
}

bool server_check_liveness(struct server *server)
{
    bool all_answered = true;
    for (size_t i = 0; i < server->worker_count; i++)
        all_answered &= worker_check_liveness(server->workers[i]);
    return all_answered;
}

void server_free(struct server *server)
{
    if (!server)
        return;
    server_drain(server);
    /* All stop first: a permit given back by one would let another's request go out. */
    for (size_t i = 0; i < server->worker_count; i++)
        worker_stop(server->workers[i]);
    for (size_t i = 0; i < server->worker_count; i++)
        worker_free(server->workers[i]);
    task_fini(&server->resume_accepting);
    free(server);
}
