#include "retryd/server/server.h"

#include "retryd/base/account.h"
#include "retryd/os/memory.h"
#include "retryd/os/process.h"
#include "retryd/os/sockets.h"
#include "retryd/server/capacity.h"

#include "access/access.h"
#include "access/strangers.h"
#include "client.h"

#include <errno.h>
#include <event2/listener.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>

enum {
    ACCEPT_PAUSE_MS = 100,
    WARNING_INTERVAL_MS = 10000,
    /* Clients that may linger to read why they are refused. Any more are closed at once. */
    MAX_TURNED_AWAY = 32,
    FEWEST_DESCRIPTORS = 12,
    LATER_DESCRIPTORS = 3, /* for signals, reloads and the admin port */
};

struct acceptor {
    struct server *server;
    const char *listener;
    bool lives_on;
    char *shard; /* whose port it is, or NULL */
    struct evconnlistener *socket;
    SLIST_ENTRY(acceptor) link;
};

struct server {
    struct shared *shared;
    struct worker *workers[MAX_WORKERS];
    size_t worker_count, next_worker;
    struct allowance allowance;
    struct capacity capacity;
    _Atomic int64_t max_idle; /* upstream connections of each worker */
    SLIST_HEAD(, acceptor) acceptors;
    int shard_ports;
    struct task resume_accepting;
    int64_t next_warning_ms;
    struct strangers *strangers; /* NULL if any user may connect */
    bool arrivals_are_late;      /* a wrapped command has ended, and all its connections are in */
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

/* Picks the worker with the fewest clients. Workers with equally few take turns. */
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

static void announce_capacity(const struct server *server)
{
    enum { FEW_REQUESTS = 1000 };
    const struct allowance *allowance = &server->allowance;
    const struct capacity *capacity = &server->capacity;
    struct log *log = server->shared->log;
    int64_t wanted = server->shared->config->limits.max_connections;
    int64_t room = capacity->claimable_descriptors / 2;
    bool is_chosen = wanted != USUAL_CLIENTS;
    if (room < (is_chosen ? wanted : FEW_REQUESTS))
        log_message(log, is_chosen ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO,
                    "the limit of %" PRId64 " open files leaves room for %" PRId64
                    " requests at once%s",
                    allowance->descriptor_limit, room,
                    is_chosen ? ", fewer than limits.max_connections" : "");
    if (allowance->memory_cap &&
        (capacity->clients < wanted || capacity->memory > allowance->memory_left))
        log_message(
            log, capacity->memory > allowance->memory_left ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO,
            "under the memory cap of %" PRId64
            "MiB, limits.memory is %s, and there is room for %" PRId64 " connections",
            allowance->memory_cap / MIB, size_format(capacity->memory).text, capacity->clients);
}

/* A limit that leaves nothing to work with is ignored, so that open connections go on. */
static bool fit_capacity(struct server *server)
{
    server->allowance.descriptor_limit = os_descriptor_limit();
    struct capacity capacity = capacity_of(&server->allowance, server->shared->config);
    if (capacity.claimable_descriptors < FEWEST_DESCRIPTORS)
        return false;
    bool has_changed = memcmp(&capacity, &server->capacity, sizeof capacity) != 0;
    server->capacity = capacity;
    server->shared->most_clients = capacity.clients;
    server->max_idle =
        MAX(1, MIN(capacity.idle_upstreams, capacity.descriptors / 2) / server->allowance.workers);
    memory_set_limit(capacity.memory);
    claims_set_totals((struct claimable){capacity.request_slots, capacity.claimable_descriptors});
    room_set((struct room){capacity.descriptors, capacity.margin, capacity.clients});
    if (has_changed && !server->shard_ports)
        announce_capacity(server);
    return true;
}

static void set_accepting(struct server *server, bool accepts)
{
    for (struct acceptor *acceptor = SLIST_FIRST(&server->acceptors); acceptor;
         acceptor = SLIST_NEXT(acceptor, link))
        (accepts ? evconnlistener_enable : evconnlistener_disable)(acceptor->socket);
}

/* prlimit(1) can change the limit at any time. */
static bool has_room(struct server *server)
{
    if (os_descriptor_limit() != server->allowance.descriptor_limit)
        fit_capacity(server);
    return room_for_client(&server->resume_accepting);
}

static void admit(void *context, const struct arrival *arrival, struct problem refusal)
{
    static const struct problem too_many = {503,
                                            "Too Many Connections",
                                            "connection_limit_reached",
                                            "limits.max_connections is reached",
                                            ADVICE_ROOM,
                                            SECOND_MS};
    struct server *server = context;
    const struct config *config = server->shared->config;
    struct short_text words;
    struct problem problem =
        refusal.status ? refusal : access_check_client(config, &arrival->peer, &words);
    if (!problem.status && server_client_count(server) >= config->limits.max_connections) {
        problem = too_many;
        metrics_add(server->shared->metrics, METRIC_REFUSALS,
                    (struct labels){.value = bound_name(BOUND_CONNECTIONS)}, 1);
    }
    if (problem.status)
        turn_away(server, arrival, &problem);
    else
        worker_hand_over(pick_worker(server), arrival);
}

static void on_accepted(struct evconnlistener *socket, evutil_socket_t fd, struct sockaddr *peer,
                        int peer_size, void *context)
{
    (void)socket, (void)peer_size;
    const struct acceptor *acceptor = context;
    struct server *server = acceptor->server;
    struct arrival arrival = {fd, address_from(peer), acceptor->listener,
                              .shard = acceptor->shard ? xstrdup(acceptor->shard) : NULL,
                              .is_late = server->arrivals_are_late};
    room_count_clients(+1);
    if (server->strangers)
        strangers_check(server->strangers, &arrival);
    else
        admit(server, &arrival, (struct problem){0});
    if (!has_room(server))
        set_accepting(server, false);
}

void server_take_captured(struct server *server, int fd, int upstream, const struct address *target,
                          const struct address *source)
{
    room_count_clients(+1);
    worker_hand_over(pick_worker(server),
                     &(struct arrival){fd, address_loopback(AF_INET), NULL, *target, upstream,
                                       *source, .is_late = server->arrivals_are_late});
}

void server_keep_out_strangers(struct server *server)
{
    server->strangers = strangers_new(server->resume_accepting.loop, admit, server);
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
    set_accepting(server, has_room(server));
}

static size_t count_workers(const struct config *config)
{
    if (config->proxy.workers != SETTING_AUTO)
        return (size_t)config->proxy.workers;
    return (size_t)MIN(MAX(os_usable_cpus(), 1), MAX_WORKERS);
}

struct server *server_new(struct shared *shared, struct loop *loop,
                          const struct bundle *also_trusted, struct buffer *why)
{
    struct server *server = xcalloc(sizeof *server);
    size_t count = count_workers(shared->config);
    struct transport_options transport = {&server->max_idle,
                                          also_trusted,
                                          shared->pseudonym,
                                          &shared->own_addresses,
                                          &shared->upstream_connections,
                                          shared->relayed};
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
    struct memory_cap cap = os_memory_cap();
    server->allowance =
        (struct allowance){.own_descriptors = os_open_descriptors() + LATER_DESCRIPTORS,
                           .workers = (int64_t)count,
                           .memory_cap = cap.limit,
                           .memory_left = cap.left};
    if (fit_capacity(server))
        return server;
    complain(why,
             "the limit of %" PRId64 " open files is too low; raise it, or lower proxy.workers",
             server->allowance.descriptor_limit);
    server_free(server);
    return NULL;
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

static void drop_acceptor(struct server *server, struct acceptor *acceptor)
{
    SLIST_REMOVE(&server->acceptors, acceptor, acceptor, link);
    evconnlistener_free(acceptor->socket);
    free(acceptor->shard);
    free(acceptor);
}

static struct acceptor *find_shard_port(const struct server *server, const char *shard)
{
    struct acceptor *acceptor = SLIST_FIRST(&server->acceptors);
    while (acceptor && !same_text(acceptor->shard, shard))
        acceptor = SLIST_NEXT(acceptor, link);
    return acceptor;
}

struct address server_shard_port(const struct server *server, const char *shard)
{
    const struct acceptor *acceptor = find_shard_port(server, shard);
    return acceptor ? address_of_socket(evconnlistener_get_fd(acceptor->socket))
                    : (struct address){0};
}

bool server_add_shard_port(struct server *server, int fd, const char *shard)
{
    server->allowance.own_descriptors++;
    bool has_room =
        server->shard_ports < MAX_SHARD_PORTS && !server->shared->draining && fit_capacity(server);
    server->allowance.own_descriptors -= !has_room;
    if (!has_room)
        return false;
    server->shard_ports++;
    server_accept_from(server, fd, NULL, false);
    SLIST_FIRST(&server->acceptors)->shard = xstrdup(shard);
    return true;
}

bool server_close_shard_port(struct server *server, const char *shard)
{
    struct acceptor *acceptor = find_shard_port(server, shard);
    if (!acceptor)
        return false;
    drop_acceptor(server, acceptor);
    server->shard_ports--;
    server->allowance.own_descriptors--;
    fit_capacity(server);
    return true;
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

static void announce(struct server *server)
{
    for (size_t i = 0; i < server->worker_count; i++)
        worker_announce(server->workers[i]);
}

void server_announce(struct server *server)
{
    fit_capacity(server);
    announce(server);
}

void server_drain(struct server *server)
{
    while (!SLIST_EMPTY(&server->acceptors)) {
        struct acceptor *acceptor = SLIST_FIRST(&server->acceptors);
        if (!acceptor->lives_on)
            accept_backlog(acceptor);
        drop_acceptor(server, acceptor);
    }
    server->shared->draining = true;
    announce(server);
}

void server_note_command_start(struct server *server)
{
    server->shared->command_ended_ms = 0;
    server->arrivals_are_late = false;
}

void server_note_command_end(struct server *server)
{
    server->shared->command_ended_ms = clock_now_ms();
    server_announce(server);
}

static bool has_backlog(const struct server *server)
{
    for (const struct acceptor *acceptor = SLIST_FIRST(&server->acceptors); acceptor;
         acceptor = SLIST_NEXT(acceptor, link))
        if (poll(&(struct pollfd){evconnlistener_get_fd(acceptor->socket), POLLIN}, 1, 0) > 0)
            return true;
    return false;
}

struct census server_take_census(struct server *server)
{
    server->arrivals_are_late = server->arrivals_are_late || !has_backlog(server);
    int64_t count = !server->arrivals_are_late;
    count += server->strangers ? strangers_unknown_count(server->strangers) : 0;
    struct census census = {count, count};
    for (size_t i = 0; i < server->worker_count; i++) {
        census.senders += server->workers[i]->senders;
        census.unfinished += server->workers[i]->unfinished;
        int64_t moved_ms = server->workers[i]->moved_ms;
        census.moved_ms = MAX(census.moved_ms, moved_ms);
    }
    return census;
}

bool server_check_liveness(struct server *server)
{
    bool all_answered = true;
    for (size_t i = 0; i < server->worker_count; i++)
        all_answered &= worker_check_liveness(server->workers[i]);
    return all_answered;
}

uint64_t server_call_roll(struct server *server, uint64_t number)
{
    uint64_t heard = number;
    for (size_t i = 0; i < server->worker_count; i++) {
        uint64_t answer = worker_call_roll(server->workers[i], number);
        heard = MIN(heard, answer);
    }
    return heard;
}

void server_free(struct server *server)
{
    if (!server)
        return;
    server_drain(server);
    strangers_free(server->strangers);
    /* All stop first: a permit given back by one would let another's request go out. */
    for (size_t i = 0; i < server->worker_count; i++)
        worker_stop(server->workers[i]);
    for (size_t i = 0; i < server->worker_count; i++)
        worker_free(server->workers[i]);
    task_fini(&server->resume_accepting);
    free(server);
}
