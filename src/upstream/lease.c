/* A request at its upstream: the counts, the budget, and what attempts have shown. */
#include "upstream_private.h"

enum { FEWEST_FOR_A_HEDGE = 20 }; /* answers */

static struct budget *budget_of(const struct lease *lease)
{
    return lease->has_own_budget ? &lease->partition->budget : &lease->upstream->budget;
}

enum admission lease_open(struct lease *lease, struct upstreams *upstreams, const char *name,
                          const char *scope, int64_t limit)
{
    const struct breaker_policy *policy = &lease->policy->breaker;
    bool has_endpoint = lease->method.len && policy->enabled && !lease->heeds_only_force &&
                        policy->failure_threshold == SETTING_AUTO;
    struct path_template endpoint;
    if (has_endpoint)
        endpoint = path_template_of(lease->method, lease->path);
    HOLD(&upstreams->lock);
    lease->upstream = upstream_hold(upstreams, name, limit);
    if (!lease->upstream)
        return REFUSED;
    lease->partition = upstream_partition(lease->upstream, scope);
    lease->partition->leases++;
    lease->partition->host.latest_request = lease->seniority;
    if (has_endpoint) {
        lease->endpoint = endpoint_hold(lease->partition, &endpoint);
        lease->endpoint->circuit.latest_request = lease->seniority;
    }
    budget_count_request(budget_of(lease), clock_now_ms());
    return lease->is_paced ? WAITING : lease_pass_if_clear(lease);
}

static void let_go(struct lease *lease)
{
    queue_leave(lease);
    if (lease->endpoint)
        endpoint_release(lease->endpoint);
    if (lease->pacer)
        pacer_release(lease);
    lease->partition->leases--;
    upstream_release(lease->upstream);
    lease->upstream = NULL;
}

void lease_close(struct lease *lease)
{
    if (!lease->upstream)
        return;
    HOLD(lock_of(lease));
    lease_give_back(lease, (struct evidence){0});
    let_go(lease);
}

const char *lease_upstream_name(const struct lease *lease)
{
    return lease->upstream->name;
}

static void add_counts(struct request_counts *counts, struct request_counts more)
{
    counts->requests += more.requests;
    counts->recovered += more.recovered;
    counts->failed += more.failed;
    counts->gave_up_waiting += more.gave_up_waiting;
    counts->retries += more.retries;
}

static void count(struct lease *lease, struct request_counts more)
{
    add_counts(&lease->partition->host.counts, more);
    if (lease->endpoint)
        add_counts(&lease->endpoint->circuit.counts, more);
}

void lease_count_retry(struct lease *lease)
{
    HOLD(lock_of(lease));
    count(lease, (struct request_counts){.retries = 1});
}

static bool shows_failure(const struct lease *lease, const struct result *result)
{
    return result->failure ? failure_info(result->failure)->network && !result->dead_keepalive &&
                                 !result->unprocessed
                           : status_set_has(&lease->policy->retry.statuses, result_status(result));
}

static void avoid(struct upstream *upstream, const struct address *address, bool is_unreachable)
{
    avoided_add(&upstream->avoided, address, is_unreachable, clock_now_ms());
    upstream->has_reputation = true;
}

static void remember(struct lease *lease, const struct result *result, const struct address *peer)
{
    struct upstream *upstream = lease->upstream;
    int64_t now_ms = clock_now_ms();
    if (result->dead_keepalive) {
        upstream->drops_connections_until_ms = now_ms + MINUTE_MS;
        upstream->has_reputation = true;
    }
    if (result->dead_keepalive || result->unprocessed ||
        (result->failure && !failure_info(result->failure)->network))
        return;
    track_record_add(&upstream->attempts, shows_failure(lease, result), now_ms);
    if (address_is_set(peer) && result_blames_replica(result))
        avoid(upstream, peer, false);
    else
        avoided_remove(&upstream->avoided, peer);
}

/* Returns how long the outage that the lease rides out has lasted, or 0. */
static int64_t take_report(struct lease *lease, struct report report)
{
    const struct result *result = report.result;
    if (result && report.latency_ms >= 0)
        latency_add(&lease->upstream->latency, report.latency_ms);
    if (result)
        remember(lease, result, report.peer);
    if (result && lease->pacer)
        pacer_note_result(lease, result);
    lease->partition->serves_downloads |= lease->is_for_download;
    return lease->rides_outages ? outage_note_result(&lease->partition->outage, result,
                                                     result && shows_failure(lease, result))
                                : 0;
}

struct outlook lease_report(struct lease *lease, struct report report)
{
    HOLD(lock_of(lease));
    int64_t outage_ms = take_report(lease, report);
    return (struct outlook){
        budget_has_room(budget_of(lease), &lease->policy->retry, clock_now_ms()),
        track_record_is_poor(&lease->upstream->attempts, clock_now_ms()),
        lease->pacer && pace_is_promising(&lease->pacer->pace, clock_now_ms()),
        lease->partition->reachability,
        outage_ms,
        lease->partition->serves_downloads,
    };
}

void lease_conclude(struct lease *lease, struct conclusion conclusion)
{
    enum outcome outcome = conclusion.outcome;
    if (!lease->upstream)
        return;
    HOLD(lock_of(lease));
    if (conclusion.report.result)
        take_report(lease, conclusion.report);
    lease_give_back(lease, conclusion.evidence);
    count(lease, (struct request_counts){
                     .requests = 1,
                     .recovered = outcome == OUTCOME_RECOVERED,
                     .failed = outcome == OUTCOME_FAILED || outcome == OUTCOME_REJECTED,
                     .gave_up_waiting = conclusion.gave_up_waiting,
                 });
    if (!conclusion.keeps_lease)
        let_go(lease);
}

void lease_spend_budget(struct lease *lease)
{
    HOLD(lock_of(lease));
    budget_spend(budget_of(lease), clock_now_ms());
}

void lease_note_unreachable(struct lease *lease, const struct address *address)
{
    HOLD(lock_of(lease));
    avoid(lease->upstream, address, true);
}

bool lease_may_replace_connection(struct lease *lease)
{
    HOLD(lock_of(lease));
    return replacements_take(&lease->upstream->replacements, clock_now_ms());
}

bool lease_get_reputation(struct lease *lease, struct avoided *avoided)
{
    struct upstream *upstream = lease->upstream;
    avoided->count = 0;
    if (!upstream->has_reputation)
        return false;
    HOLD(lock_of(lease));
    bool drops_connections = clock_now_ms() < upstream->drops_connections_until_ms;
    avoided_expire(&upstream->avoided, clock_now_ms());
    if (upstream->avoided.count)
        *avoided = upstream->avoided;
    upstream->has_reputation = drops_connections || avoided->count;
    return drops_connections;
}

int64_t lease_hedge_after_ms(struct lease *lease)
{
    const struct hedge_policy *hedge = &lease->policy->retry.hedge;
    if (!hedge->per_mille)
        return hedge->after_ms;
    HOLD(lock_of(lease));
    return latency_percentile_ms(&lease->upstream->latency, hedge->per_mille, FEWEST_FOR_A_HEDGE);
}
