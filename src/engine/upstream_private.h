/* Shared by the table of upstreams and the tickets that use it. */
#pragma once

#include "retryd/base/thread.h"
#include "retryd/engine/upstream.h"
#include "retryd/policy/budget.h"
#include "retryd/policy/latency.h"

#include <uthash.h>

/* Only the oldest in it asks or keeps a timer, so a long one costs nothing while it stands. */
struct queue {
    TAILQ_HEAD(ticket_list, ticket) tickets; /* oldest first */
    int64_t length;
};

struct request_counts {
    int64_t requests, recovered, failed, gave_up_waiting, retries;
};

/* A breaker, the requests that wait at it, and those that have been through. */
struct circuit {
    struct breaker breaker;
    enum breaker_state announced;
    struct queue queue;
    struct request_counts counts;
    uint64_t latest_request;
};

/* An upstream as the requests of one scope see it. */
struct gate {
    struct upstream *upstream;
    char *scope; /* NULL for the common one */
    struct circuit host;
    LIST_HEAD(, endpoint_circuit) endpoints;
    struct queue diallers;
    int64_t dialled_ms;   /* by the latest of them */
    struct budget budget; /* for tickets that do not share the upstream's */
    SLIST_ENTRY(gate) link;
};

struct endpoint_circuit {
    uint64_t key;
    struct gate *gate;
    struct circuit circuit;
    char *scope; /* the gate's and its own name; NULL unless it has tripped */
    int64_t tickets;
    int64_t used_ms;
    LIST_ENTRY(endpoint_circuit) in_gate;
    TAILQ_ENTRY(endpoint_circuit) link; /* in the list of tripped or of idle ones, or in neither */
    UT_hash_handle hh;
};

struct endpoint_list {
    TAILQ_HEAD(, endpoint_circuit) items; /* oldest first */
    size_t count;
};

struct upstream {
    struct upstreams *table;
    char *name;
    int64_t tickets;
    enum breaker_mode mode;
    struct budget budget;
    struct latency latency;
    struct track_record attempts;
    struct avoided avoided;
    struct replacements replacements;
    int64_t drops_connections_until_ms;
    SLIST_HEAD(, gate) gates;
    TAILQ_ENTRY(upstream) idle_link;
    UT_hash_handle hh;
};

struct upstreams {
    pthread_mutex_t lock; /* over all of it; the functions below need it held */
    struct log *log;
    struct metrics *metrics;
    struct upstream *by_name;
    TAILQ_HEAD(, upstream) idle; /* without tickets, longest first */
    struct endpoint_circuit *endpoints;
    struct endpoint_list tripped, idle_endpoints;
};

static inline pthread_mutex_t *lock_of(const struct ticket *ticket)
{
    return &ticket->upstream->table->lock;
}

/* upstream.c */
/* NULL if the table is full of upstreams that are in use. */
struct upstream *upstream_hold(struct upstreams *table, const char *name, int64_t limit);
void upstream_release(struct upstream *upstream);
struct gate *upstream_gate(struct upstream *upstream, const char *scope);
void upstreams_forget_idle(struct upstreams *table);
/* Logs and counts the breaker's change of state, if it has had one. */
void circuit_announce(struct circuit *circuit, const struct gate *gate, const char *scope);

/* endpoints.c */
struct endpoint_circuit *endpoint_hold(struct gate *gate, const struct path_template *name);
void endpoint_release(struct endpoint_circuit *endpoint);
/* After a ticket that holds it has dealt with its breaker. */
void endpoint_announce(struct endpoint_circuit *endpoint, const struct ticket *ticket);
/* Lets time pass for those that have tripped. */
void endpoints_tick(struct upstreams *table);
/* Closes the breakers of those that are in use, and forgets the rest. */
void endpoints_clear(struct gate *gate);

/* queue.c */
void queue_init(struct queue *queue);
/* Leaves another first. Does nothing if it is in this one. */
void queue_join(struct queue *queue, struct ticket *ticket);
/* Does nothing if it is in none. */
void queue_leave(struct ticket *ticket);
bool queue_has_older(const struct queue *queue, const struct ticket *ticket);
void queue_wake_oldest(struct queue *queue);

/* ticket_breaker.c */
void ticket_give_back(struct ticket *ticket, struct evidence evidence);
void ticket_take_permits_as_connected(struct ticket *ticket);
