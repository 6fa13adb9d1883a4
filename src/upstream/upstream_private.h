/* Shared by the table of upstreams and the leases that use it. */
#pragma once

#include "retryd/base/thread.h"
#include "retryd/policy/budget.h"
#include "retryd/policy/latency.h"
#include "retryd/policy/pace.h"
#include "retryd/upstream/upstream.h"

#define HASH_FUNCTION(key, length, hash)                                                           \
    ((hash) = (unsigned)slice_table_hash((struct slice){(const char *)(key), length}, 0))
#include <uthash.h>

/* Only the oldest lease in a queue asks or keeps a timer, so a long wait costs nothing. */
struct queue {
    TAILQ_HEAD(lease_list, lease) leases; /* oldest first */
    int64_t length;
};

struct request_counts {
    int64_t requests, recovered, failed, gave_up_waiting, retries;
};

/* A breaker, with the requests that wait at it and counts of those that have been through. */
struct circuit {
    struct breaker breaker;
    enum breaker_state announced;
    struct queue queue;
    struct request_counts counts;
    uint64_t latest_request;
};

/* The failures since an upstream's last success, and the retries that wait for the next. */
struct outage {
    int64_t since_ms, failures;
    int64_t probed_ms;
    int64_t announced_until_ms;
    bool cuts_all; /* a request has spent its retries on cuts, and no body has come whole since */
    bool takes_connections; /* some failure was of a request that it had been sent */
    struct queue queue;     /* in the order of arrival, so that each takes its turn to probe */
};

/* An upstream as the requests of one scope see it. */
struct partition {
    struct upstream *upstream;
    char *scope; /* NULL for the common one */
    int64_t leases;
    struct circuit host;
    LIST_HEAD(, endpoint_circuit) endpoints;
    enum reachability reachability;
    struct outage outage;
    bool serves_downloads;
    struct queue diallers;
    int64_t dialled_ms;   /* by the latest of them */
    struct budget budget; /* for leases that do not share the upstream's */
    SLIST_ENTRY(partition) link;
};

struct endpoint_circuit {
    uint64_t key;
    struct partition *partition;
    struct circuit circuit;
    char *scope; /* the partition's and its own name; NULL unless it has tripped */
    int64_t leases;
    int64_t used_ms;
    LIST_ENTRY(endpoint_circuit) in_partition;
    TAILQ_ENTRY(endpoint_circuit) link; /* in the list of tripped or of idle ones, or in neither */
    UT_hash_handle hh;
};

struct endpoint_list {
    TAILQ_HEAD(, endpoint_circuit) items; /* oldest first */
    size_t count;
};

/* The pace and the queue of the requests that share one route and the same credentials. */
struct pacer {
    uint64_t key;
    struct pace pace;
    struct queue queue;
    int64_t leases;
    int64_t held_ms; /* when one last had to wait */
    UT_hash_handle hh;
};

struct upstream {
    struct upstreams *table;
    char *name;
    int64_t leases;
    enum breaker_mode mode; /* that new partitions start in */
    bool is_forced;         /* some partition's breaker is forced */
    struct budget budget;
    struct latency latency;
    struct track_record attempts;
    struct avoided avoided;
    struct replacements replacements;
    int64_t drops_connections_until_ms;
    _Atomic bool
        has_reputation; /* for dropping connections, or at an avoided address; needs no lock */
    SLIST_HEAD(, partition) partitions;
    struct pacer *pacers; /* the one unused longest first */
    int64_t tripped_endpoints;
    struct upstream_list *idle_list; /* that it is on, if it has no leases */
    int64_t matters_until_ms;        /* until when a tripped breaker is worth remembering */
    TAILQ_ENTRY(upstream) idle_link;
    UT_hash_handle hh;
};

struct upstreams {
    pthread_mutex_t lock; /* over the whole table; the functions below need it held */
    struct log *log;
    struct metrics *metrics;
    struct upstream *by_name;
    /* The upstreams that have no leases, the one idle longest first. */
    TAILQ_HEAD(upstream_list, upstream) idle, idle_and_tripped;
    struct endpoint_circuit *endpoints;
    struct endpoint_list tripped, idle_endpoints;
    int64_t pacer_count;
};

static inline pthread_mutex_t *lock_of(const struct lease *lease)
{
    return &lease->upstream->table->lock;
}

/* upstream.c */
/* Finds or adds an upstream. Returns NULL if the table is full of upstreams that are in use. */
struct upstream *upstream_hold(struct upstreams *table, const char *name, int64_t limit);
void upstream_release(struct upstream *upstream);
struct partition *upstream_partition(struct upstream *upstream, const char *scope);
/* The partition must have no leases. */
void partition_forget(struct partition *partition);
void upstreams_forget_idle(struct upstreams *table);
/* Logs and counts the breaker's change of state, if it has had one. */
void circuit_announce(struct circuit *circuit, const struct partition *partition,
                      const char *scope);

/* endpoints.c */
struct endpoint_circuit *endpoint_hold(struct partition *partition,
                                       const struct path_template *name);
void endpoint_release(struct endpoint_circuit *endpoint);
/* Announces any change of state. Call it after `lease` has used the endpoint's breaker. */
void endpoint_announce(struct endpoint_circuit *endpoint, const struct lease *lease);
/* Lets time pass for the endpoints whose breakers have tripped. */
void endpoints_tick(struct upstreams *table);
/* Closes the breakers of the partition's endpoints that are in use, and forgets the rest. */
void endpoints_clear(struct partition *partition);

/* queue.c */
void queue_init(struct queue *queue);
/* Takes the lease out of any other queue first. Does nothing if it is in this one already. */
void queue_join(struct queue *queue, struct lease *lease);
/* As queue_join(), but the lease goes last however old it is. */
void queue_append(struct queue *queue, struct lease *lease);
/* Lets every lease go, at a pace that a server which has just come back can bear. */
void queue_release(struct queue *queue, int64_t least_gap_ms);
/* Does nothing if the lease is in no queue. */
void queue_leave(struct lease *lease);
bool queue_has_older(const struct queue *queue, const struct lease *lease);
void queue_wake_oldest(struct queue *queue);

/* lease_pace.c */
void pacer_release(struct lease *lease);
void pacer_note_result(const struct lease *lease, const struct result *result);
/* Starts the upstream's pacers that are in use afresh, and forgets the rest. */
void pacers_clear(struct upstream *upstream);
/* Returns the sums over the upstream's pacers, or JSON null if none holds anything back. */
json_t *pacers_to_json(const struct upstream *upstream);

/* lease_outage.c */

/* Returns how long the outage has lasted, or 0. */
int64_t outage_note_result(struct outage *outage, const struct result *result, bool is_failure);

/* lease_breaker.c */
/* Takes the permits if both breakers are closed and nobody waits at them. Otherwise it returns
 * WAITING, and has changed nothing. */
enum admission lease_pass_if_clear(struct lease *lease);
void lease_give_back(struct lease *lease, struct evidence evidence);
void lease_take_permits_as_connected(struct lease *lease);
