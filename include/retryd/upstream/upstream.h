/* What is remembered about each host:port from one request to the next: its retry budget, its
 * speed, its replicas and its breakers. It lives outside the configuration, and all workers share
 * it. */
#pragma once

#include "retryd/http/path_template.h"
#include "retryd/io/loop.h"
#include "retryd/observe/log.h"
#include "retryd/observe/metrics.h"
#include "retryd/policy/decide.h"
#include "retryd/policy/replicas.h"

struct upstreams;
struct upstream;
struct partition;
struct endpoint_circuit;
struct queue;

/* One request's dealings with one upstream. Zeroed, it has none. */
struct lease {
    const struct policy *policy;
    struct task *owner;
    uint64_t seniority;        /* lower is older */
    bool has_own_budget;       /* its scope's, and not the upstream's */
    struct slice method, path; /* with no method, it is for the host alone, as CONNECT is */

    struct upstream *upstream;
    struct partition *partition;
    struct pacer *pacer;               /* or NULL */
    struct endpoint_circuit *endpoint; /* or NULL */
    struct permit host_permit, endpoint_permit;
    struct queue *queue; /* the one that it waits in, or NULL */
    TAILQ_ENTRY(lease) link;
    int64_t dialled_ms;
    int64_t released_ms; /* when it may dial, now that another has connected; or 0 */
};

struct upstreams *upstreams_new(struct log *log, struct metrics *metrics);
/* Every lease must be closed. */
void upstreams_free(struct upstreams *upstreams);
int64_t upstreams_count(struct upstreams *upstreams);
void upstreams_set_gauges(struct upstreams *upstreams);

/* A row for each host's breaker, and for each endpoint's that is not closed: those that are not
 * closed first, then the most recently used. */
json_t *upstreams_to_json(struct upstreams *upstreams, size_t limit);
/* Forces all its breakers, even before its first request. Returns a row, or NULL as lease_open().
 */
json_t *upstreams_force(struct upstreams *upstreams, const char *name, enum breaker_mode mode,
                        int64_t limit);
/* Only the breaker of that scope, where NULL is the common one. NULL if there is no such. */
json_t *upstreams_force_scope(struct upstreams *upstreams, const char *name, const char *scope,
                              enum breaker_mode mode);
/* Of an order's partition, with those that its routes have within it. */
void upstreams_reset_partition(struct upstreams *upstreams, const char *name);
/* As if no request had ever been made. */
void upstreams_reset(struct upstreams *upstreams);
/* Ends the wait of every open breaker that is not forced. */
void upstreams_invite_probes(struct upstreams *upstreams);

/* Set the lease's first group of members before. Requests with the same `scope`, which may be
 * NULL, share breakers. False if `limit` upstreams are known and all are in use. */
bool lease_open(struct lease *lease, struct upstreams *upstreams, const char *name,
                const char *scope, int64_t limit);
/* Abandons its permits and its place in a queue. */
void lease_close(struct lease *lease);
const char *lease_upstream_name(const struct lease *lease);

void lease_count_retry(struct lease *lease);
void lease_count_outcome(struct lease *lease, enum outcome outcome, bool gave_up_waiting);

/* ---- The breakers ---- */

enum admission { ADMITTED, REFUSED, WAITING };

/* Asks for one attempt. While WAITING, ask again on each wake. */
enum admission lease_ask(struct lease *lease, bool may_wait);
bool lease_is_probe(const struct lease *lease);
void lease_settle(struct lease *lease, struct evidence evidence);

struct refusal {
    int64_t open_for_ms;           /* until the breaker is due to let something through */
    struct path_template endpoint; /* empty if it is the host's */
};

struct refusal lease_refusal(const struct lease *lease);

/* ---- retry.pace ---- */

/* Until the queue moves again. */
int64_t lease_pace_wait_ms(const struct lease *lease);
/* Leases with the same key share a queue. */
void lease_join_pace(struct lease *lease, uint64_t key);
/* For one attempt. While WAITING, ask again on each wake. */
enum admission lease_ask_pace(struct lease *lease, int64_t deadline_ms);

/* ---- Waiting for the upstream to take connections ---- */

enum redial { REDIAL_NOW, REDIAL_LATER, REDIAL_IS_UP_TO_BREAKER };

/* After a dial that has failed. While REDIAL_LATER, ask again on each wake. */
enum redial lease_ask_to_redial(struct lease *lease);
/* Lets go those that wait. With `renews`, it takes new permits, as one that has waited must. */
void lease_note_connected(struct lease *lease, bool renews);

/* ---- What attempts have shown ---- */

struct outlook {
    bool budget_has_room;
    bool mostly_fails;
    bool is_paced;
};

/* `result` is NULL unless an attempt has just had it. `peer` is unset unless that is known. */
struct outlook lease_report(struct lease *lease, const struct result *result,
                            const struct address *peer);
void lease_spend_budget(struct lease *lease);
void lease_note_unreachable(struct lease *lease, const struct address *address);
/* Whether another of its connections may be given up for a new one, which then counts. */
bool lease_may_replace_connection(struct lease *lease);

/* Returns whether a kept-alive connection has lately died under a request. */
bool lease_get_reputation(struct lease *lease, struct avoided *avoided);

void lease_note_latency(struct lease *lease, int64_t ms);
int64_t lease_hedge_after_ms(struct lease *lease);
