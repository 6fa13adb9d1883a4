/* Where an exchange meets the test rig. */
#include "exchange_private.h"

#include "retryd/http/traits.h"

#include <stdio.h>

/* A dial meets only these. The rest wait for the requests inside, or for the tunnel to be opaque.
 */
static const unsigned dial_kinds = KIND(FAULT_REFUSE) | KIND(FAULT_DNS);

static struct subject subject_of(const struct exchange *exchange, const struct url *url)
{
    const struct request *request = exchange->request;
    return (struct subject){&url->endpoint, request->is_connect ? NULL : &request->url.path,
                            request->head.method, exchange->session->listener};
}

static void mark(struct exchange *exchange, const char *name, const char *action)
{
    free(exchange->record.injected);
    exchange->record.injected = exchange->step < STEP_SETTLE ? xstrdup(name) : NULL;
    metrics_add(exchange->engine->shared->metrics, METRIC_INJECTED,
                (struct labels){.upstream = endpoint_format(&exchange->request->url.endpoint).text,
                                .value = action},
                1);
}

static struct injection draw(struct exchange *exchange, enum side side, const struct url *url,
                             unsigned kinds)
{
    struct subject subject = subject_of(exchange, url);
    struct injection injection =
        faults_draw(&exchange->engine->shared->rig->faults, side, &subject, kinds);
    if (injection.action.kind)
        mark(exchange, injection.name, fault_kind_name(injection.action.kind));
    return injection;
}

/* What a side's network, or else a fault, has in store for a request or attempt that starts now. */
static struct injection meet(struct exchange *exchange, enum side side, const struct url *url)
{
    struct surroundings around = tether_surroundings(&exchange->session->tether, side);
    struct address address;
    if (around.reach == REACH_OPEN)
        return draw(exchange, side, url, exchange->request->is_connect ? dial_kinds : ~0U);
    bool needs_dns = side == SIDE_UPSTREAM && around.reach == REACH_BLOCKED &&
                     !endpoint_address(&url->endpoint, &address);
    struct injection injection = {.action.kind = needs_dns ? FAULT_DNS : FAULT_REFUSE};
    snprintf(injection.name, sizeof injection.name, "%s", around.network);
    mark(exchange, injection.name, "network");
    return injection;
}

void rigging_begin(struct exchange *exchange)
{
    struct tether *tether = &exchange->session->tether;
    struct subject subject = subject_of(exchange, &exchange->request->url);
    tether_attach(tether, &exchange->engine->shared->rig->networks, &subject, exchange->owner);
    tether->torn[SIDE_CLIENT] = false;
    exchange->sabotage = meet(exchange, SIDE_CLIENT, &exchange->request->url);
    const struct fault_action *action = &exchange->sabotage.action;
    exchange->step = STEP_SABOTAGE;
    exchange->step_until_ms = exchange->started_ms + tether_latency_ms(tether, SIDE_CLIENT) +
                              (action->kind == FAULT_DELAY ? action->amount : 0);
    if (exchange->body &&
        (KIND(action->kind) & (KIND(FAULT_STATUS) | KIND(FAULT_RESET) | KIND(FAULT_HANG))))
        spool_start_reading(exchange->body);
}

void rigging_prepare_attempt(struct exchange *exchange, struct attempt_order *order)
{
    struct tether *tether = &exchange->session->tether;
    tether->torn[SIDE_UPSTREAM] = false;
    order->injection = meet(exchange, SIDE_UPSTREAM, outbound_url(&order->outbound));
    if (order->injection.action.kind == FAULT_HANG)
        order->response_timeout_ms = hang_timeout_ms(order->timeouts, exchange->traits.repeatable);
    order->offline = tether_surroundings(tether, SIDE_UPSTREAM).reach != REACH_OPEN;
    order->latency_ms = tether_latency_ms(tether, SIDE_UPSTREAM);
}

void rigging_sever(struct exchange *exchange, enum reply_end end)
{
    reply_cut(exchange->reply);
    exchange->reply->end = end == REPLY_RESET ? end : exchange->reply->end;
    exchange->record.reason = REASON_NONE;
    record_set_detail(&exchange->record, "the test rig broke the client's connection");
    end_request(exchange, OUTCOME_FAILED);
    exchange->step = STEP_OVER;
}

static void answer_in_place(struct exchange *exchange)
{
    struct response *response = injection_response(&exchange->sabotage, exchange->request);
    exchange->record.status = response->head.status;
    reply_whole(exchange->reply, &response->head, response->framing, buffer_slice(&response->body),
                SLICE(""), stamp_of(exchange));
    response_free(response);
    end_request(exchange,
                exchange->record.status < FIRST_ERROR_STATUS ? OUTCOME_OK : OUTCOME_FAILED);
}

bool step_sabotage(struct exchange *exchange)
{
    static const struct problem no_dns = {502, "DNS Lookup Failed", "dns_error",
                                          "injected by the test rig", 0};
    enum fault_kind kind = exchange->sabotage.action.kind;
    if (!task_due(exchange->owner, exchange->step_until_ms))
        return false;
    if ((kind == FAULT_STATUS || kind == FAULT_RESET || kind == FAULT_HANG) &&
        !injection_swallow_body(exchange->request, exchange->body))
        return false;
    if (kind == FAULT_HANG && !task_due(exchange->owner, exchange->deadline_ms))
        return false;
    if (kind == FAULT_STATUS) {
        answer_in_place(exchange);
    } else if (kind == FAULT_DNS) {
        exchange_abort(exchange, &no_dns);
    } else if (kind == FAULT_REFUSE || kind == FAULT_RESET || kind == FAULT_HANG) {
        rigging_sever(exchange, REPLY_RESET);
    } else {
        /* The request has only now arrived, as far as the engine knows. */
        exchange->deadline_ms += clock_now_ms() - exchange->started_ms;
        exchange->step = STEP_ADMIT;
        open_ticket(exchange);
    }
    return true;
}

static void tear(struct exchange *exchange, struct attempt *attempt, const char *network)
{
    if (!attempt || attempt->state == ATTEMPT_FAILED)
        return;
    if (attempt->response)
        buffer_clear(&attempt->response->body);
    attempt->heard = true; /* so that it does not pass for a stale connection */
    snprintf(attempt->record.injected, sizeof attempt->record.injected, "%s", network);
    attempt_fail(attempt, attempt->response ? FAILURE_CUT : FAILURE_RESET,
                 "the test rig's network went offline");
    mark(exchange, network, "network");
}

void rigging_feel_outages(struct exchange *exchange)
{
    struct tether *tether = &exchange->session->tether;
    for (int side = 0; side < SIDE_COUNT && exchange->step < STEP_SETTLE; side++) {
        if (!tether->torn[side])
            continue;
        struct surroundings around = tether_surroundings(tether, side);
        const char *network = around.network[0] ? around.network : "offline";
        tether->torn[side] = false;
        if (side == SIDE_CLIENT) {
            mark(exchange, network, "network");
            rigging_sever(exchange, REPLY_RESET);
        } else {
            tear(exchange, exchange->attempt, network);
            tear(exchange, exchange->hedge, network);
        }
    }
}

struct fault_action rigging_tunnel_fault(struct exchange *exchange)
{
    unsigned kinds = ~(dial_kinds | KIND(FAULT_STATUS));
    struct injection injection = draw(exchange, SIDE_CLIENT, &exchange->request->url, kinds);
    if (!injection.action.kind)
        injection = draw(exchange, SIDE_UPSTREAM, &exchange->request->url, kinds);
    if (injection.action.kind)
        log_message(exchange->engine->shared->log, LOG_LEVEL_INFO,
                    "the fault %s is injected into a tunnel to %s", injection.name,
                    endpoint_format(&exchange->request->url.endpoint).text);
    return injection.action;
}

void rigging_report(struct exchange *exchange, enum outcome outcome)
{
    const struct request *request = exchange->request;
    const struct record *record = &exchange->record;
    const struct reply *reply = exchange->reply;
    const char *listener = exchange->session->listener;
    if (request->is_connect)
        return;
    /* A body that was not read to its end is known only by its length. */
    uint64_t identity =
        reply->request_is_read ? exchange->body_hash : (uint64_t)request->framing.length;
    const struct slice parts[] = {slice_of(listener ? listener : ""), request->head.method,
                                  slice_of(record->upstream), request->url.path,
                                  head_value(&request->head, HEADER_RANGE)};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        identity = slice_hash(SLICE("\n"), slice_hash(parts[i], identity));
    struct sighting sighting = {
        .identity = identity,
        .method = record->method,
        .url = record->url,
        .listener = listener,
        .unix_ms = record->unix_ms,
        .start_ms = exchange->started_ms,
        .end_ms = clock_now_ms(),
        /* An app that drops a response which it no longer wants has met no failure. */
        .status = reply->is_cut && outcome != OUTCOME_CANCELLED ? 0 : record->status,
        .retry_after_ms = reply->retry_after_ms,
    };
    FOR_EACH_FIELD (field, &request->head)
        if (is_credential(field->name))
            sighting.credentials = slice_hash(field->value, sighting.credentials);
    if (request_has_key(request))
        sighting.key =
            slice_hash(head_value(&request->head, HEADER_IDEMPOTENCY_KEY),
                       slice_hash(head_value(&request->head, HEADER_X_IDEMPOTENCY_KEY), 1)) |
            1;
    audit_observe(exchange->engine->shared->rig->audit, &sighting);
}
