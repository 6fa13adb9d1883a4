/* A request at its upstream: the counts, the budget, and what attempts have shown. */
#include "upstream_private.h"

static struct budget *budget_of(const struct ticket *ticket)
{
    return ticket->has_own_budget ? &ticket->gate->budget : &ticket->upstream->budget;
}

bool ticket_open(struct ticket *ticket, struct upstreams *upstreams, const char *name,
                 const char *scope, int64_t limit)
{
    const struct breaker_policy *policy = &ticket->policy->breaker;
    bool has_endpoint =
        ticket->method.len && policy->enabled && policy->failure_threshold == SETTING_AUTO;
    struct path_template endpoint;
    if (has_endpoint)
        endpoint = path_template_of(ticket->method, ticket->path);
    HOLD(&upstreams->lock);
    ticket->upstream = upstream_hold(upstreams, name, limit);
    if (!ticket->upstream)
        return false;
    ticket->gate = upstream_gate(ticket->upstream, scope);
    ticket->gate->host.latest_request = ticket->seniority;
    if (has_endpoint) {
        ticket->endpoint = endpoint_hold(ticket->gate, &endpoint);
        ticket->endpoint->circuit.latest_request = ticket->seniority;
    }
    budget_count_request(budget_of(ticket), clock_now_ms());
    return true;
}

void ticket_close(struct ticket *ticket)
{
    if (!ticket->upstream)
        return;
    HOLD(lock_of(ticket));
    ticket_give_back(ticket, (struct evidence){0});
    queue_leave(ticket);
    if (ticket->endpoint)
        endpoint_release(ticket->endpoint);
    upstream_release(ticket->upstream);
    ticket->upstream = NULL;
}

const char *ticket_upstream_name(const struct ticket *ticket)
{
    return ticket->upstream->name;
}

static void add_counts(struct request_counts *counts, struct request_counts more)
{
    counts->requests += more.requests;
    counts->recovered += more.recovered;
    counts->failed += more.failed;
    counts->gave_up_waiting += more.gave_up_waiting;
    counts->retries += more.retries;
}

static void count(struct ticket *ticket, struct request_counts more)
{
    HOLD(lock_of(ticket));
    add_counts(&ticket->gate->host.counts, more);
    if (ticket->endpoint)
        add_counts(&ticket->endpoint->circuit.counts, more);
}

void ticket_count_retry(struct ticket *ticket)
{
    count(ticket, (struct request_counts){.retries = 1});
}

void ticket_count_outcome(struct ticket *ticket, enum outcome outcome, bool gave_up_waiting)
{
    if (ticket->upstream)
        count(ticket, (struct request_counts){
                          .requests = 1,
                          .recovered = outcome == OUTCOME_RECOVERED,
                          .failed = outcome == OUTCOME_FAILED || outcome == OUTCOME_REJECTED,
                          .gave_up_waiting = gave_up_waiting,
                      });
}

static void remember(struct ticket *ticket, const struct result *result, const struct address *peer)
{
    struct upstream *upstream = ticket->upstream;
    int64_t now_ms = clock_now_ms();
    if (result->stale)
        upstream->drops_connections_until_ms = now_ms + MINUTE_MS;
    if (result->stale || (result->failure && !failure_info(result->failure)->network))
        return;
    track_record_add(
        &upstream->attempts,
        result->failure || status_set_has(&ticket->policy->retry.statuses, result->status), now_ms);
    if (peer && result_blames_replica(result))
        avoided_add(&upstream->avoided, peer, false, now_ms);
    else if (peer)
        avoided_remove(&upstream->avoided, peer);
}

struct outlook ticket_report(struct ticket *ticket, const struct result *result,
                             const struct address *peer)
{
    HOLD(lock_of(ticket));
    if (result)
        remember(ticket, result, peer);
    return (struct outlook){
        budget_has_room(budget_of(ticket), &ticket->policy->retry, clock_now_ms()),
        track_record_is_poor(&ticket->upstream->attempts, clock_now_ms()),
    };
}

void ticket_spend_budget(struct ticket *ticket)
{
    HOLD(lock_of(ticket));
    budget_spend(budget_of(ticket), clock_now_ms());
}

void ticket_note_unreachable(struct ticket *ticket, const struct address *address)
{
    HOLD(lock_of(ticket));
    avoided_add(&ticket->upstream->avoided, address, true, clock_now_ms());
}

bool ticket_may_replace_connection(struct ticket *ticket)
{
    HOLD(lock_of(ticket));
    return replacements_take(&ticket->upstream->replacements, clock_now_ms());
}

void ticket_get_reputation(struct ticket *ticket, struct reputation *reputation)
{
    HOLD(lock_of(ticket));
    struct upstream *upstream = ticket->upstream;
    avoided_expire(&upstream->avoided, clock_now_ms());
    reputation->avoided = upstream->avoided;
    reputation->drops_connections = clock_now_ms() < upstream->drops_connections_until_ms;
}

void ticket_note_latency(struct ticket *ticket, int64_t ms)
{
    if (!ticket->policy->retry.hedge.per_mille)
        return;
    HOLD(lock_of(ticket));
    latency_add(&ticket->upstream->latency, ms);
}

int64_t ticket_hedge_after_ms(struct ticket *ticket)
{
    const struct hedge_policy *hedge = &ticket->policy->retry.hedge;
    if (!hedge->per_mille)
        return hedge->after_ms;
    HOLD(lock_of(ticket));
    return latency_percentile_ms(&ticket->upstream->latency, hedge->per_mille);
}
