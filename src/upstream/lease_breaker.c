/* A request at the breakers of its endpoint and its host. It needs a permit from both. */
#include "upstream_private.h"

static const struct breaker_policy *policy_of(const struct lease *lease)
{
    return &lease->policy->breaker;
}

static bool is_host(const struct lease *lease, const struct circuit *circuit)
{
    return circuit == &lease->partition->host;
}

static struct permit *permit_at(struct lease *lease, const struct circuit *circuit)
{
    return is_host(lease, circuit) ? &lease->host_permit : &lease->endpoint_permit;
}

static uint32_t identity_of(const struct lease *lease)
{
    uint64_t seed = lease->is_unlike_others ? lease->seniority
                    : lease->body           ? spool_digest(lease->body)
                                            : 0;
    return (uint32_t)slice_hash(lease->path, slice_hash(lease->method, seed)) << 1 | 1;
}

static struct applicant applicant_at(const struct lease *lease, const struct circuit *circuit)
{
    uint64_t subject = !is_host(lease, circuit) ? slice_table_hash(lease->path, 0)
                       : lease->endpoint        ? lease->endpoint->key
                                                : lease->seniority;
    return (struct applicant){(uint32_t)subject, lease->queue == &circuit->queue &&
                                                     policy_of(lease)->when_open == WHEN_OPEN_WAIT};
}

static void announce(struct lease *lease, struct circuit *circuit)
{
    if (circuit->breaker.state == circuit->announced)
        return;
    if (is_host(lease, circuit))
        circuit_announce(circuit, lease->partition, lease->partition->scope);
    else
        endpoint_announce(lease->endpoint, lease);
}

static void settle_at(struct lease *lease, struct circuit *circuit, struct evidence evidence)
{
    breaker_settle(&circuit->breaker, policy_of(lease), permit_at(lease, circuit), evidence,
                   clock_now_ms());
    announce(lease, circuit);
    queue_wake_oldest(&circuit->queue);
}

void lease_give_back(struct lease *lease, struct evidence evidence)
{
    if (evidence.health >= HEALTH_BAD)
        evidence.identity = identity_of(lease);
    if (lease->host_permit.held)
        settle_at(lease, &lease->partition->host,
                  lease->endpoint_permit.probe
                      ? endpoint_probe_on_host(evidence, &lease->host_permit)
                      : evidence);
    if (lease->endpoint && lease->endpoint_permit.held)
        settle_at(lease, &lease->endpoint->circuit, evidence);
}

static enum admission ask_at(struct lease *lease, struct circuit *circuit,
                             struct application application)
{
    struct breaker *breaker = &circuit->breaker;
    struct permit *permit = permit_at(lease, circuit);
    struct applicant applicant = applicant_at(lease, circuit);
    bool queues = application.may_queue && policy_of(lease)->when_open == WHEN_OPEN_WAIT;
    bool is_first = !queues || !queue_has_older(&circuit->queue, lease);
    if (application.is_untried && breaker->state != BREAKER_CLOSED)
        applicant.identity = identity_of(lease);
    if (is_first) {
        *permit = breaker_ask(breaker, policy_of(lease), applicant, clock_now_ms());
        announce(lease, circuit);
    }
    if (permit->held)
        return ADMITTED;
    if (!queues && (!breaker_awaits_news(breaker, policy_of(lease)) ||
                    task_due(lease->owner, application.news_until_ms)))
        return REFUSED;
    queue_join(&circuit->queue, lease);
    if (is_first)
        task_wake_at(lease->owner, breaker_next_permit_ms(breaker, policy_of(lease), applicant));
    return WAITING;
}

static bool has_breaker(const struct lease *lease)
{
    return (policy_of(lease)->enabled && !lease->heeds_only_force) ||
           lease->partition->host.breaker.mode == BREAKER_FORCED_OPEN ||
           lease->queue == &lease->partition->host.queue;
}

static bool endpoint_has_a_say(const struct lease *lease)
{
    return lease->endpoint && lease->partition->host.breaker.mode == BREAKER_AUTO;
}

static enum admission ask(struct lease *lease, struct application application)
{
    enum admission admission = ADMITTED;
    if (endpoint_has_a_say(lease))
        admission = ask_at(lease, &lease->endpoint->circuit, application);
    if (admission == ADMITTED && has_breaker(lease))
        admission = ask_at(lease, &lease->partition->host, application);
    if (admission != ADMITTED)
        lease_give_back(lease, (struct evidence){0});
    if (admission != WAITING)
        queue_leave(lease);
    lease->dialled_ms = clock_now_ms();
    return admission;
}

enum admission lease_ask(struct lease *lease, struct application application)
{
    HOLD(lock_of(lease));
    lease_give_back(lease, (struct evidence){0});
    return ask(lease, application);
}

static bool is_clear(const struct circuit *circuit)
{
    return circuit->breaker.state == BREAKER_CLOSED && circuit->queue.length == 0;
}

enum admission lease_pass_if_clear(struct lease *lease)
{
    bool may_pass = is_clear(&lease->partition->host) &&
                    (!lease->endpoint || is_clear(&lease->endpoint->circuit));
    return may_pass && ask(lease, (struct application){0}) == ADMITTED ? ADMITTED : WAITING;
}

static void take_as_connected(struct lease *lease, struct circuit *circuit)
{
    *permit_at(lease, circuit) = breaker_ask_connected(
        &circuit->breaker, policy_of(lease), applicant_at(lease, circuit), clock_now_ms());
    announce(lease, circuit);
}

void lease_take_permits_as_connected(struct lease *lease)
{
    lease_give_back(lease, (struct evidence){0});
    if (endpoint_has_a_say(lease))
        take_as_connected(lease, &lease->endpoint->circuit);
    if (has_breaker(lease))
        take_as_connected(lease, &lease->partition->host);
}

bool lease_is_probe(const struct lease *lease)
{
    return lease->host_permit.probe || lease->endpoint_permit.probe;
}

void lease_settle(struct lease *lease, struct evidence evidence)
{
    if (!lease->host_permit.held && !lease->endpoint_permit.held)
        return;
    HOLD(lock_of(lease));
    lease_give_back(lease, evidence);
}

static enum standing standing_of(const struct breaker *host)
{
    if (host->state == BREAKER_CLOSED)
        return STANDING_GOOD;
    if (host->mode == BREAKER_FORCED_OPEN)
        return STANDING_FORCED_OPEN;
    return host->streak.unconnected ? STANDING_UNREACHABLE : STANDING_FAILING;
}

enum standing upstreams_standing(struct upstreams *table, const char *name)
{
    HOLD(&table->lock);
    struct upstream *upstream = NULL;
    HASH_FIND_STR(table->by_name, name, upstream);
    if (!upstream)
        return STANDING_GOOD;
    enum standing worst =
        upstream->mode == BREAKER_FORCED_OPEN ? STANDING_FORCED_OPEN : STANDING_GOOD;
    for (const struct partition *partition = SLIST_FIRST(&upstream->partitions); partition;
         partition = SLIST_NEXT(partition, link))
        worst = MAX(worst, standing_of(&partition->host.breaker));
    return worst;
}

struct refusal lease_refusal(const struct lease *lease)
{
    HOLD(lock_of(lease));
    const struct breaker *host = &lease->partition->host.breaker;
    struct refusal refusal = {MAX(0, breaker_probe_in_ms(host, clock_now_ms())),
                              .had_no_answer =
                                  host->mode == BREAKER_AUTO && host->latest_failure.had_no_answer,
                              .is_forced = host->mode == BREAKER_FORCED_OPEN};
    if (!lease->endpoint || !lease->endpoint->scope)
        return refusal;
    refusal.open_for_ms =
        MAX(refusal.open_for_ms,
            breaker_probe_in_ms(&lease->endpoint->circuit.breaker, clock_now_ms()));
    if (host->state != BREAKER_CLOSED)
        return refusal;
    refusal.endpoint = path_template_of(lease->method, lease->path);
    refusal.had_no_answer = lease->endpoint->circuit.breaker.latest_failure.had_no_answer;
    return refusal;
}
