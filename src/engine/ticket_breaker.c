/* A request at the breakers of its endpoint and its host. It needs a permit from both. */
#include "upstream_private.h"

static const struct breaker_policy *policy_of(const struct ticket *ticket)
{
    return &ticket->policy->breaker;
}

static bool is_host(const struct ticket *ticket, const struct circuit *circuit)
{
    return circuit == &ticket->gate->host;
}

static struct permit *permit_at(struct ticket *ticket, const struct circuit *circuit)
{
    return is_host(ticket, circuit) ? &ticket->host_permit : &ticket->endpoint_permit;
}

static struct applicant applicant_at(const struct ticket *ticket, const struct circuit *circuit)
{
    uint64_t subject = !is_host(ticket, circuit) ? slice_hash(ticket->path, 0)
                       : ticket->endpoint        ? ticket->endpoint->key
                                                 : ticket->seniority;
    return (struct applicant){(uint32_t)subject, ticket->queue == &circuit->queue};
}

static void announce(struct ticket *ticket, struct circuit *circuit)
{
    if (is_host(ticket, circuit))
        circuit_announce(circuit, ticket->gate, ticket->gate->scope);
    else
        endpoint_announce(ticket->endpoint, ticket);
}

static void settle_at(struct ticket *ticket, struct circuit *circuit, struct evidence evidence)
{
    breaker_settle(&circuit->breaker, policy_of(ticket), permit_at(ticket, circuit), evidence,
                   clock_now_ms());
    announce(ticket, circuit);
    queue_wake_oldest(&circuit->queue);
}

void ticket_give_back(struct ticket *ticket, struct evidence evidence)
{
    if (ticket->host_permit.held)
        settle_at(ticket, &ticket->gate->host,
                  ticket->endpoint_permit.probe
                      ? endpoint_probe_on_host(evidence, &ticket->host_permit)
                      : evidence);
    if (ticket->endpoint_permit.held)
        settle_at(ticket, &ticket->endpoint->circuit, evidence);
}

static enum admission ask_at(struct ticket *ticket, struct circuit *circuit, bool waits)
{
    struct permit *permit = permit_at(ticket, circuit);
    bool is_first = !waits || !queue_has_older(&circuit->queue, ticket);
    if (is_first) {
        *permit = breaker_ask(&circuit->breaker, policy_of(ticket), applicant_at(ticket, circuit),
                              clock_now_ms());
        announce(ticket, circuit);
    }
    if (permit->held || !waits)
        return permit->held ? ADMITTED : REFUSED;
    queue_join(&circuit->queue, ticket);
    if (is_first)
        task_wake_at(ticket->owner, breaker_next_permit_ms(&circuit->breaker, policy_of(ticket),
                                                           applicant_at(ticket, circuit)));
    return WAITING;
}

static bool has_breaker(const struct ticket *ticket)
{
    return policy_of(ticket)->enabled || ticket->upstream->mode == BREAKER_FORCED_OPEN ||
           ticket->queue == &ticket->gate->host.queue;
}

static bool endpoint_has_a_say(const struct ticket *ticket)
{
    return ticket->endpoint && ticket->upstream->mode == BREAKER_AUTO;
}

enum admission ticket_ask(struct ticket *ticket, bool may_wait)
{
    bool waits = may_wait && policy_of(ticket)->when_open == WHEN_OPEN_WAIT;
    enum admission admission = ADMITTED;
    HOLD(lock_of(ticket));
    ticket_give_back(ticket, (struct evidence){0});
    if (endpoint_has_a_say(ticket))
        admission = ask_at(ticket, &ticket->endpoint->circuit, waits);
    if (admission == ADMITTED && has_breaker(ticket))
        admission = ask_at(ticket, &ticket->gate->host, waits);
    if (admission != ADMITTED)
        ticket_give_back(ticket, (struct evidence){0});
    if (admission != WAITING)
        queue_leave(ticket);
    ticket->dialled_ms = clock_now_ms();
    return admission;
}

static void take_as_connected(struct ticket *ticket, struct circuit *circuit)
{
    *permit_at(ticket, circuit) = breaker_ask_connected(
        &circuit->breaker, policy_of(ticket), applicant_at(ticket, circuit), clock_now_ms());
    announce(ticket, circuit);
}

void ticket_take_permits_as_connected(struct ticket *ticket)
{
    ticket_give_back(ticket, (struct evidence){0});
    if (endpoint_has_a_say(ticket))
        take_as_connected(ticket, &ticket->endpoint->circuit);
    if (has_breaker(ticket))
        take_as_connected(ticket, &ticket->gate->host);
}

bool ticket_is_probe(const struct ticket *ticket)
{
    return ticket->host_permit.probe || ticket->endpoint_permit.probe;
}

void ticket_settle(struct ticket *ticket, struct evidence evidence)
{
    if (!ticket->upstream)
        return;
    HOLD(lock_of(ticket));
    ticket_give_back(ticket, evidence);
    queue_leave(ticket);
}

bool ticket_breaker_is_closed(const struct ticket *ticket)
{
    HOLD(lock_of(ticket));
    return !policy_of(ticket)->enabled || (ticket->gate->host.breaker.state == BREAKER_CLOSED &&
                                           !(ticket->endpoint && ticket->endpoint->scope));
}

struct refusal ticket_refusal(const struct ticket *ticket)
{
    HOLD(lock_of(ticket));
    const struct breaker *host = &ticket->gate->host.breaker;
    struct refusal refusal = {MAX(0, breaker_probe_in_ms(host, clock_now_ms()))};
    if (!ticket->endpoint || !ticket->endpoint->scope)
        return refusal;
    refusal.open_for_ms =
        MAX(refusal.open_for_ms,
            breaker_probe_in_ms(&ticket->endpoint->circuit.breaker, clock_now_ms()));
    if (host->state == BREAKER_CLOSED)
        refusal.endpoint = path_template_of(ticket->method, ticket->path);
    return refusal;
}
