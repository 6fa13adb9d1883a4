/* What is remembered about each host:port from one request to the next: its retry budget, its
 * speed, its replicas and its breakers. It lives outside the configuration, and all workers share
 * it. */
#pragma once

#include "retryd/http/path_template.h"
#include "retryd/io/loop.h"
#include "retryd/io/spool.h"
#include "retryd/observe/log.h"
#include "retryd/observe/metrics.h"
#include "retryd/policy/decide.h"
#include "retryd/policy/replicas.h"

struct upstreams;
struct upstream;
struct partition;
struct endpoint_circuit;
struct queue;

/* One request's hold on the shared state of one upstream. A zeroed lease holds nothing. */
struct lease {
    const struct policy *policy;
    struct task *owner;
    uint64_t seniority;        /* lower is older */
    struct slice method, path; /* with no method, it is for the host alone, as CONNECT is */
    bool has_own_budget;       /* it uses its scope's budget, and not the upstream's */
    bool rides_outages;        /* as traits_ride_outages() says */
    bool is_for_download;
    bool heeds_only_force;    /* no breaker stops it, unless that was forced open */
    bool is_unlike_others;    /* no earlier failure says anything of it, whatever its URL */
    bool is_paced;            /* it will join a pace queue, which comes before the breakers */
    const struct spool *body; /* or NULL */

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
/* Every lease must have been closed first. */
void upstreams_free(struct upstreams *upstreams);
int64_t upstreams_count(struct upstreams *upstreams);
void upstreams_set_gauges(struct upstreams *upstreams);

/* Returns a row for each host's breaker, and for each endpoint's that is not closed. Breakers that
 * are not closed come first, then the most recently used. */
json_t *upstreams_to_json(struct upstreams *upstreams, size_t limit);
/* Forces all of an upstream's breakers, even before its first request. Returns the upstream's row,
 * or NULL if `limit` other upstreams are known and all are in use. */
json_t *upstreams_force(struct upstreams *upstreams, const char *name, enum breaker_mode mode,
                        int64_t limit);
/* Forces one scope's breaker; scope NULL is the common one. Returns its row, or NULL if none. */
json_t *upstreams_force_scope(struct upstreams *upstreams, const char *name, const char *scope,
                              enum breaker_mode mode);
/* Resets, in every upstream, the partition `name` and those that routes have within it. */
void upstreams_reset_partition(struct upstreams *upstreams, const char *name);
/* Resets all upstreams, as if no request had ever been made. */
void upstreams_reset(struct upstreams *upstreams);
/* What the breakers of a host say of it. With several scopes, it is the last of these that holds.
 */
enum standing { STANDING_GOOD, STANDING_FAILING, STANDING_UNREACHABLE, STANDING_FORCED_OPEN };
enum standing upstreams_standing(struct upstreams *upstreams, const char *name);
/* Ends the wait of every open breaker that is not forced. */
void upstreams_invite_probes(struct upstreams *upstreams);

enum admission { ADMITTED, REFUSED, WAITING };

/* Opens a lease whose first group of members is set. Requests with the same `scope`, which may be
 * NULL, share breakers. It is ADMITTED, with its permits, if nothing is in its way, and otherwise
 * has yet to ask. It is REFUSED, and not open, if `limit` upstreams are known and all are in use.
 */
enum admission lease_open(struct lease *lease, struct upstreams *upstreams, const char *name,
                          const char *scope, int64_t limit);
/* Closes a lease, abandoning its permits and its place in a queue. */
void lease_close(struct lease *lease);
const char *lease_upstream_name(const struct lease *lease);

void lease_count_retry(struct lease *lease);

/* What an attempt has shown. Zeroed, it says nothing. */
struct report {
    const struct result *result;
    const struct address *peer; /* may be unset */
    int64_t latency_ms;         /* how long the answer took, or negative */
};

struct conclusion {
    struct report report;     /* if one is still owed */
    struct evidence evidence; /* for the permits that are still held */
    enum outcome outcome;
    bool gave_up_waiting;
    bool keeps_lease; /* as a tunnel does, which has yet to show whether it works */
};

/* Counts the request, and closes the lease. */
void lease_conclude(struct lease *lease, struct conclusion conclusion);

/* ---- The breakers ---- */

/* How a request asks the breakers. Zeroed, it neither waits nor probes early. */
struct application {
    bool may_queue;        /* under when_open = wait */
    int64_t news_until_ms; /* until when it would wait for a probe that is in flight */
    bool is_untried;       /* it has had no attempt, and its body has come far enough to be known */
};

/* Asks the breakers to permit one attempt. While WAITING, ask again on each wake. */
enum admission lease_ask(struct lease *lease, struct application application);
bool lease_is_probe(const struct lease *lease);
void lease_settle(struct lease *lease, struct evidence evidence);

struct refusal {
    int64_t open_for_ms;           /* until the breaker is due to let something through */
    struct path_template endpoint; /* empty if it is the host's */
    bool had_no_answer;            /* the failure that has opened it was one of the network */
    bool is_forced;
};

struct refusal lease_refusal(const struct lease *lease);

/* ---- retry.pace ---- */

/* Returns how long until the lease's pace queue moves again. */
int64_t lease_pace_wait_ms(const struct lease *lease);
/* Leases with the same key share a queue. */
void lease_join_pace(struct lease *lease, uint64_t key);
/* Asks the pace queue for a turn for one attempt. While WAITING, ask again on each wake. */
enum admission lease_ask_pace(struct lease *lease, int64_t deadline_ms);

/* ---- Waiting for the upstream to take connections ---- */

enum redial { REDIAL_NOW, REDIAL_LATER, REDIAL_IS_UP_TO_BREAKER };

/* Asks to dial again after a failed dial. While REDIAL_LATER, ask again on each wake. */
enum redial lease_ask_to_redial(struct lease *lease);
/* Releases the leases that wait to redial. With `renews`, this lease takes new permits, as it must
 * if it has waited. */
void lease_note_connected(struct lease *lease, bool renews);
/* Notes that the upstream has taken no connection for a whole wait. */
void lease_note_down(struct lease *lease);

/* ---- Riding out an outage ---- */

/* Whether a retry that is due may go. In a wide outage only a few do, as probes, and a success lets
 * the others follow. While it is false, ask again on each wake. */
bool lease_may_retry(struct lease *lease);
/* Whether the outage is still to be announced, and is worth that with `delay_ms` more to wait. If
 * so, there is no other announcement for `left_ms`. */
bool lease_takes_announcement(struct lease *lease, int64_t delay_ms, int64_t left_ms);
/* Notes that a body has come whole, or has been cut for as long as it was retried. */
void lease_note_body(struct lease *lease, bool is_whole);
/* Forgets the outage, whose failures have turned out to be no evidence. */
void lease_forget_outage(struct lease *lease);

/* ---- What attempts have shown ---- */

struct outlook {
    bool budget_has_room;
    bool mostly_fails;
    bool is_paced;
    enum reachability reachability;
    int64_t outage_ms;
    bool serves_downloads;
};

struct outlook lease_report(struct lease *lease, struct report report);
void lease_spend_budget(struct lease *lease);
void lease_note_unreachable(struct lease *lease, const struct address *address);
/* Whether another of the upstream's connections may be given up for a new one; if so, counts it. */
bool lease_may_replace_connection(struct lease *lease);

/* Fills in the addresses to avoid. Returns whether a kept-alive connection has lately died under a
 * request. */
bool lease_get_reputation(struct lease *lease, struct avoided *avoided);

int64_t lease_hedge_after_ms(struct lease *lease);
