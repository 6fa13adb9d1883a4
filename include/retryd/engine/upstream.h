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
struct gate;
struct endpoint_circuit;
struct queue;

/* One request's dealings with one upstream. Zeroed, it has none. */
struct ticket {
    const struct policy *policy;
    struct task *owner;
    uint64_t seniority;        /* lower is older */
    bool has_own_budget;       /* its scope's, and not the upstream's */
    struct slice method, path; /* with no method, it is for the host alone, as CONNECT is */

    struct upstream *upstream;
    struct gate *gate;
    struct endpoint_circuit *endpoint; /* or NULL */
    struct permit host_permit, endpoint_permit;
    struct queue *queue; /* the one that it waits in, or NULL */
    TAILQ_ENTRY(ticket) link;
    int64_t dialled_ms;
    int64_t released_ms; /* when it may dial, now that another has connected; or 0 */
};

struct upstreams *upstreams_new(struct log *log, struct metrics *metrics);
/* Every ticket must be closed. */
void upstreams_free(struct upstreams *upstreams);
void upstreams_set_gauges(struct upstreams *upstreams);

/* A row for each host's breaker, and for each endpoint's that is not closed: those that are not
 * closed first, then the most recently used. */
json_t *upstreams_to_json(struct upstreams *upstreams, size_t limit);
/* Forces all its breakers, even before its first request. Returns a row, or NULL as ticket_open().
 */
json_t *upstreams_force(struct upstreams *upstreams, const char *name, enum breaker_mode mode,
                        int64_t limit);
/* As if no request had ever been made. */
void upstreams_reset(struct upstreams *upstreams);

/* Set the ticket's first group of members before. Requests with the same `scope`, which may be
 * NULL, share breakers. False if `limit` upstreams are known and all are in use. */
bool ticket_open(struct ticket *ticket, struct upstreams *upstreams, const char *name,
                 const char *scope, int64_t limit);
/* Abandons its permits and its place in a queue. */
void ticket_close(struct ticket *ticket);
const char *ticket_upstream_name(const struct ticket *ticket);

void ticket_count_retry(struct ticket *ticket);
void ticket_count_outcome(struct ticket *ticket, enum outcome outcome, bool gave_up_waiting);

/* ---- The breakers ---- */

enum admission { ADMITTED, REFUSED, WAITING };

/* Asks for one attempt. While WAITING, ask again on each wake. */
enum admission ticket_ask(struct ticket *ticket, bool may_wait);
bool ticket_is_probe(const struct ticket *ticket);
/* Also takes it out of a queue. */
void ticket_settle(struct ticket *ticket, struct evidence evidence);
bool ticket_breaker_is_closed(const struct ticket *ticket);

struct refusal {
    int64_t open_for_ms;           /* until the breaker is due to let something through */
    struct path_template endpoint; /* empty if it is the host's */
};

struct refusal ticket_refusal(const struct ticket *ticket);

/* ---- Waiting for the upstream to take connections ---- */

enum redial { REDIAL_NOW, REDIAL_LATER, REDIAL_IS_UP_TO_BREAKER };

/* After a dial that has failed. While REDIAL_LATER, ask again on each wake. */
enum redial ticket_ask_to_redial(struct ticket *ticket);
/* Lets go those that wait. A request that `has_redialled` takes new permits. */
void ticket_note_connected(struct ticket *ticket, bool has_redialled);

/* ---- What attempts have shown ---- */

struct outlook {
    bool budget_has_room;
    bool mostly_fails;
};

/* `result` is NULL unless an attempt has just had it. `peer` is NULL unless that is known. */
struct outlook ticket_report(struct ticket *ticket, const struct result *result,
                             const struct address *peer);
void ticket_spend_budget(struct ticket *ticket);
void ticket_note_unreachable(struct ticket *ticket, const struct address *address);
/* Whether another of its connections may be given up for a new one, which then counts. */
bool ticket_may_replace_connection(struct ticket *ticket);

struct reputation {
    struct avoided avoided;
    bool drops_connections; /* one that was kept alive has lately died under a request */
};

void ticket_get_reputation(struct ticket *ticket, struct reputation *reputation);

void ticket_note_latency(struct ticket *ticket, int64_t ms);
int64_t ticket_hedge_after_ms(struct ticket *ticket);
