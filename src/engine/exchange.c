#include "exchange_private.h"

#include "retryd/http/traits.h"

#include <event2/util.h>

/* A version 4 UUID (RFC 9562 5.4). */
static char *new_idempotency_key(void)
{
    uint16_t parts[8];
    evutil_secure_rng_get_bytes(parts, sizeof parts);
    return xformat("%04x%04x-%04x-4%03x-%04x-%04x%04x%04x", parts[0], parts[1], parts[2],
                   parts[3] & 0xfffU, (parts[4] & 0x3fffU) | 0x8000U, parts[5], parts[6], parts[7]);
}

static bool could_be_sent_twice(const struct exchange *exchange)
{
    for (int status = FIRST_ERROR_STATUS; !exchange->traits.repeatable && status <= LAST_STATUS;
         status++)
        if (status_set_has(&exchange->policy->retry.any_method_statuses, status))
            return true;
    return exchange->traits.repeatable;
}

static void apply_route(struct exchange *exchange)
{
    const struct request *request = exchange->request;
    const struct route *route = config_route(exchange->config, &request->url.endpoint,
                                             request->is_connect ? NULL : &request->url.path);
    const struct policy *policy = route ? &route->policy : &exchange->config->policy;
    exchange->route = route;
    exchange->policy = policy;
    exchange->traits = request_traits(request, policy);
    exchange->deadline_ms = exchange->started_ms + exchange->traits.total_ms;
    if (route)
        exchange->record.route = xstrdup(route->named.name);
    if (request_needs_key(request, &policy->retry))
        exchange->added_key = new_idempotency_key();
}

struct exchange *exchange_new(struct engine *engine, struct reply *reply, struct session *session,
                              struct task *owner)
{
    const struct request *request = reply->request;
    struct exchange *exchange = xcalloc(sizeof *exchange);
    exchange->engine = engine;
    exchange->owner = owner;
    exchange->config = config_hold(engine->config);
    exchange->request = request;
    exchange->reply = reply;
    exchange->session = session;
    if (!session->pool && request_authenticates_connection(request))
        session->pool = private_pool_new();
    exchange->started_ms = clock_now_ms();
    recording_begin(engine->shared, session, request, &exchange->record);
    apply_route(exchange);
    if (framing_has_content(request->framing))
        exchange->body =
            spool_new(&engine->spools, &exchange->config->limits,
                      request->framing.kind == FRAMING_LENGTH ? request->framing.length : -1,
                      could_be_sent_twice(exchange), owner);
    exchange->step = STEP_ADMIT;
    if (engine->shared->rig)
        rigging_begin(exchange);
    else
        open_ticket(exchange);
    return exchange;
}

void exchange_free(struct exchange *exchange)
{
    if (exchange->attempt)
        attempt_free(exchange->attempt);
    ticket_close(&exchange->ticket);
    stream_free(exchange->stream, false);
    response_free(exchange->kept);
    resume_fini(&exchange->resume);
    free(exchange->tried);
    spool_free(exchange->body);
    free(exchange->added_key);
    config_release(exchange->config);
    recycle(exchange);
}

struct spool *exchange_body(struct exchange *exchange)
{
    return exchange->body;
}

void exchange_add_body(struct exchange *exchange, struct buffer *content)
{
    size_t count = tether_grant(&exchange->session->tether, UP, content->len);
    if (exchange->engine->shared->rig)
        exchange->body_hash =
            slice_hash(slice_first(buffer_slice(content), count), exchange->body_hash);
    spool_append(exchange->body, content, count);
}

const struct timeouts *exchange_timeouts(const struct exchange *exchange)
{
    return &exchange->policy->timeouts;
}

int64_t exchange_age_ms(const struct exchange *exchange)
{
    return clock_now_ms() - exchange->started_ms;
}

int64_t exchange_cutoff_ms(const struct exchange *exchange)
{
    /* Nothing but time would end a hang that the test rig has injected. */
    bool hangs = exchange->attempt && exchange->attempt->order.injection.action.kind == FAULT_HANG;
    return exchange->deadline_ms +
           (hangs ? 0 : exchange->traits.cutoff_ms - exchange->traits.total_ms);
}

uint64_t exchange_app(const struct exchange *exchange)
{
    /* A test has to give the same result each time. */
    if (exchange->policy->retry.strategy != STRATEGY_AUTO || exchange->engine->shared->rig)
        return 0;
    return app_of(exchange->request, exchange->session->listener, &exchange->session->peer);
}

struct stream *exchange_take_stream(struct exchange *exchange)
{
    struct stream *stream = exchange->stream;
    exchange->stream = NULL;
    return stream;
}

struct fault_action exchange_tunnel_is_opaque(struct exchange *exchange)
{
    ticket_settle(&exchange->ticket, (struct evidence){HEALTH_GOOD});
    if (exchange->engine->shared->rig && exchange->request->is_connect)
        return rigging_tunnel_fault(exchange);
    /* What a fault does to an upgraded request's body, it does to the stream. */
    return exchange->sabotage.action.kind == FAULT_DELAY ? (struct fault_action){FAULT_NONE}
                                                         : exchange->sabotage.action;
}

bool exchange_run(struct exchange *exchange)
{
    static bool (*const steps[STEP_OVER])(struct exchange *) = {
        [STEP_SABOTAGE] = step_sabotage, [STEP_ADMIT] = step_admit,
        [STEP_AWAIT] = step_await,       [STEP_SET_ASIDE] = step_set_aside,
        [STEP_BACKOFF] = step_backoff,   [STEP_REDIAL] = step_redial,
        [STEP_HOLD] = step_hold,         [STEP_RELAY] = step_relay,
        [STEP_SETTLE] = step_settle,
    };
    if (exchange->engine->shared->rig)
        rigging_feel_outages(exchange);
    while (exchange->step != STEP_OVER && steps[exchange->step](exchange))
        continue;
    return exchange->step == STEP_OVER;
}

bool exchange_is_finishing_upload(const struct exchange *exchange)
{
    return exchange->step == STEP_SETTLE && exchange->body &&
           exchange->attempt->result.status < 300 &&
           (spool_reading(exchange->body) != SPOOL_ALL_READ ||
            exchange->attempt->result.status == 101);
}

/* A 503 with Retry-After invites a repeat, which a request that has been sent may not bear. */
static void send_problem(struct exchange *exchange, struct problem problem)
{
    bool sent = exchange->history.sent || (exchange->attempt && exchange->attempt->transfer &&
                                           exchange->attempt->transfer->sent);
    struct stamp stamp = {exchange->record.attempt_count, REASON_NONE};
    if (problem.status == 503 && sent && !exchange->traits.repeatable &&
        !exchange->request->is_connect) {
        problem.status = 502;
        problem.retry_after_ms = 0;
        stamp.reason = REASON_UNSAFE_METHOD;
    }
    exchange->record.status = problem.status;
    reply_problem(exchange->reply, &problem, stamp);
}

static void stop(struct exchange *exchange, enum outcome outcome, const char *why)
{
    record_set_detail(&exchange->record, why);
    exchange->record.reason = REASON_NONE;
    end_request(exchange, outcome);
}

/* Directly, the app would have seen the failure that retryd was about to retry. */
static void note_leaving(struct exchange *exchange)
{
    bool has_failed = exchange->history.retry_by_ms && exchange->record.attempt_count;
    if (!has_failed || exchange->step >= STEP_HOLD)
        return;
    if (!exchange->reply->committed && exchange_app(exchange))
        apps_note_leaving(&exchange->engine->shared->apps, exchange_app(exchange),
                          exchange_age_ms(exchange));
    if (exchange->step == STEP_AWAIT)
        return;
    exchange->record.gave_up_waiting = true;
    ticket_settle(&exchange->ticket, result_evidence(&exchange->cause, &exchange->policy->breaker));
}

void exchange_cancel(struct exchange *exchange, const char *why)
{
    if (exchange->step < STEP_SETTLE) {
        note_leaving(exchange);
        reply_cut(exchange->reply);
        stop(exchange, OUTCOME_CANCELLED, why);
    }
    exchange->step = STEP_OVER;
}

void exchange_abort(struct exchange *exchange, const struct problem *problem)
{
    struct reply *reply = exchange->reply;
    if (exchange->step < STEP_SETTLE) {
        if (reply->committed)
            reply_cut(reply);
        else
            send_problem(exchange, *problem);
        stop(exchange, OUTCOME_REJECTED, problem->explanation);
    }
    exchange->step = STEP_OVER;
}

void exchange_refuse(struct engine *engine, struct reply *reply, const struct session *session,
                     const struct problem *problem)
{
    struct record record;
    recording_begin(engine->shared, session, reply->request, &record);
    record.status = problem->status;
    record.outcome = problem->status < 400 ? OUTCOME_OK : OUTCOME_REJECTED;
    record_set_detail(&record, problem->explanation);
    reply_problem(reply, problem, (struct stamp){0, REASON_NONE});
    recording_end(engine->shared, &record);
}
