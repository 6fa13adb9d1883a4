/* Injects faults and simulated networks into calls, on either side of the engine. */
#include "draw.h"

#include "link.h"
#include "stand_in.h"

#include "retryd/call/canned.h"

static const char injected[] = "injected by the test rig";

/* How long the part of an upload before its cut is given to leave our buffers. */
enum { CUT_UPLOAD_MS = 50 };

struct fault_call {
    struct call call;
    const struct rig_filter *filter;
    struct order *order;
    struct shaper *shaper;
    struct injection injection;
    struct breakdown refusal; /* set if the call is to get no connection */
    int64_t started_ms, due_ms;
    int64_t marked_ms; /* when the answer came, or the upload reached its cut; 0 before */
    bool pretends, has_given_connected, has_connected, has_ended;

    struct call *inner;
    struct buffer held, released; /* response bytes that wait, and those being given */
    int64_t passed;
    int64_t length;              /* that the given head declares, or INT64_MAX */
    struct call_event postponed; /* what follows `held` */
    struct breakdown breakdown;
    struct problem problem;
};

static bool is_kind(const struct fault_call *call, unsigned kinds)
{
    return KIND(call->injection.action.kind) & kinds;
}

static void mark(const struct order *order, const char *name)
{
    free(order->record->injected);
    order->record->injected = xstrdup(name);
    if (!order->steering)
        return;
    free(order->steering->injected);
    order->steering->injected = xstrdup(name);
}

/* Before the engine, what a fault does is the request's outcome. */
static enum outcome blame(const struct fault_call *call, enum outcome outcome)
{
    if (call->filter->side == SIDE_CLIENT)
        call->order->record->advice = ADVICE_INJECTED;
    return outcome;
}

static struct call_event fail(struct fault_call *call, enum failure failure, const char *why)
{
    static const struct problem no_dns = {502, "DNS Lookup Failed", "dns_error", injected,
                                          .allows_origin = true};
    call->order->progress->has_lost_answer |= call->inner != NULL;
    /* The engine must judge this like a real failure here, when the request may have left. */
    if (call->has_given_connected && call->filter->side == SIDE_UPSTREAM)
        order_note_sent(call->order);
    if (why == injected && failure != FAILURE_DNS && call->filter->side == SIDE_CLIENT)
        why = "the test rig broke the client's connection";
    call->breakdown =
        (struct breakdown){failure, .why = why, .problem = failure == FAILURE_DNS ? &no_dns : NULL};
    return (struct call_event){
        EVENT_FAILURE, blame(call, failure == FAILURE_DNS ? OUTCOME_REJECTED : OUTCOME_FAILED),
        .breakdown = &call->breakdown};
}

/* ---- Before the next service, or in its place ---- */

/* Ends a hang by timeouts of its own, since those that are off by default would never end it. */
static struct call_event hang(struct fault_call *call)
{
    const struct order *order = call->order;
    if (task_due(order->owner, order->deadline_ms))
        return fail(call, FAILURE_RESPONSE_TIMEOUT, "no response within timeouts.total");
    int64_t limit_ms = hang_timeout_ms(&order->policy->timeouts, order->traits.repeatable);
    if (call->filter->side == SIDE_UPSTREAM && task_due(order->owner, call->started_ms + limit_ms))
        return fail(call, FAILURE_RESPONSE_TIMEOUT, "no response within timeouts.response");
    return NO_EVENT;
}

/* Runs until `inner` exists: gives an injected event, or starts `inner` when that is due. */
static struct call_event hold(struct fault_call *call)
{
    struct order *order = call->order;
    if (call->pretends && !call->has_given_connected) {
        call->has_given_connected = true;
        return (struct call_event){EVENT_CONNECTED};
    }
    if (!task_due(order->owner, call->due_ms) ||
        (is_kind(call, STAND_IN_KINDS) && !stand_in_swallow_body(order)))
        return NO_EVENT;
    if (call->refusal.failure)
        return fail(call, call->refusal.failure, call->refusal.why);
    if (is_kind(call, KIND(FAULT_HANG)))
        return hang(call);
    if (is_kind(call, KIND(FAULT_RESET)))
        return fail(call, FAILURE_RESET, injected);
    call->inner = is_kind(call, ANSWER_KINDS) ? stand_in_answer(&call->injection, order->request)
                                              : call_start(call->filter->next, order);
    return NO_EVENT;
}

/* ---- Tampering with the inner call's events ---- */

static void hold_data(struct fault_call *call, struct buffer *data)
{
    int64_t room =
        is_kind(call, KIND(FAULT_CUT)) ? call->injection.action.amount - call->passed : INT64_MAX;
    size_t count = (size_t)MIN((int64_t)data->len, room);
    if (count < data->len)
        call->postponed = fail(call, FAILURE_CUT, injected);
    buffer_move(&call->held, data, count);
    buffer_clear(data);
    call->passed += (int64_t)count;
}

static struct call_event tamper(struct fault_call *call, struct call_event event)
{
    bool is_answer =
        event.kind == EVENT_HEAD || (event.kind == EVENT_FAILURE && event.breakdown->problem);
    call->has_given_connected |= event.kind == EVENT_CONNECTED;
    call->has_ended |= event.kind == EVENT_END;
    if (event.kind == EVENT_HEAD && event.response->framing.kind <= FRAMING_LENGTH)
        call->length = event.response->framing.length;
    if (is_answer && is_kind(call, KIND(FAULT_LOSE_RESPONSE)))
        return fail(call, FAILURE_RESET, "the test rig lost the response");
    if (event.kind == EVENT_END && is_kind(call, ANSWER_KINDS) &&
        call->injection.action.amount >= (is_kind(call, KIND(FAULT_GRPC)) ? 1 : FIRST_ERROR_STATUS))
        event.outcome = blame(call, OUTCOME_FAILED);
    if (event.kind == EVENT_TUNNEL && is_kind(call, KIND(FAULT_CUT)))
        rig_link_of(call->order)->fault = call->injection.action;
    return event;
}

static bool has_cut_upload(struct fault_call *call)
{
    struct spool *body = call->order->body;
    if (!is_kind(call, KIND(FAULT_CUT_UPLOAD)) || !spool_is_held_back(body))
        return false;
    call->marked_ms = call->marked_ms ? call->marked_ms : clock_now_ms();
    return task_due(call->order->owner, call->marked_ms + CUT_UPLOAD_MS);
}

static bool delays_answer(struct fault_call *call)
{
    if (call->postponed.kind != EVENT_HEAD ||
        !is_kind(call, KIND(FAULT_DELAY_RESPONSE) | KIND(FAULT_DRIP)))
        return false;
    call->marked_ms = call->marked_ms ? call->marked_ms : clock_now_ms();
    return is_kind(call, KIND(FAULT_DELAY_RESPONSE)) &&
           !task_due(call->order->owner, call->marked_ms + call->injection.action.amount);
}

/* How many of the held bytes may go now. */
static size_t count_due(struct fault_call *call)
{
    enum { DROP_EVERY_MS = 20 };
    size_t count = call->held.len;
    if (is_kind(call, KIND(FAULT_DRIP))) {
        double earned = (double)(clock_now_ms() - call->marked_ms) *
                        (double)call->injection.action.amount / 8000;
        count =
            (size_t)MIN((double)count, MAX(0, earned - (double)(call->passed - (int64_t)count)));
        task_wake_at(call->order->owner, clock_now_ms() + DROP_EVERY_MS);
    }
    return shaper_grant(call->shaper, call->filter->side, DOWN, count);
}

/* Beneath the engine, a call reaches the server if it has gone on to the next service. A stub that
 * succeeds is the server. */
static void note_arrival(struct fault_call *call)
{
    const struct order *order = call->order;
    bool is_stub = is_kind(call, KIND(FAULT_STATUS)) && call->injection.action.amount < 400;
    order->record->has_arrived |=
        call->filter->side == SIDE_UPSTREAM &&
        (is_stub || (!is_kind(call, STAND_IN_KINDS) && call->has_connected &&
                     (!order->body || (spool_is_whole(order->body) &&
                                       spool_reading(order->body) == SPOOL_ALL_READ))));
}

static struct call_event pass(struct fault_call *call, struct demand demand)
{
    if (!call->postponed.kind) {
        struct call_event event = call_next(
            call->inner, (struct demand){demand.paused || call->held.len, demand.stops_upload});
        call->has_connected |= event.kind == EVENT_CONNECTED;
        note_arrival(call);
        if (event.kind == EVENT_DATA)
            hold_data(call, event.data);
        else
            call->postponed = event;
    }
    if (!call->postponed.kind && has_cut_upload(call))
        return fail(call, FAILURE_RESET, "the test rig cut the upload");
    if (delays_answer(call))
        return NO_EVENT;
    if (call->held.len == 0) {
        struct call_event event = call->postponed;
        call->postponed = NO_EVENT;
        return tamper(call, event);
    }
    size_t count = demand.paused ? 0 : count_due(call);
    buffer_move(&call->released, &call->held, count);
    return count ? (struct call_event){EVENT_DATA, .data = &call->released} : NO_EVENT;
}

/* Allows CORS on the engine's error answers, so that a page can read what a fault has caused. */
static struct call_event share_with_page(struct fault_call *call, struct call_event event)
{
    if (!event.breakdown->problem)
        return event;
    call->problem = *event.breakdown->problem;
    call->problem.allows_origin = true;
    call->breakdown = *event.breakdown;
    call->breakdown.problem = &call->problem;
    event.breakdown = &call->breakdown;
    return event;
}

static bool can_be_torn(const struct fault_call *call)
{
    return !call->has_ended && call->passed - (int64_t)call->held.len < call->length;
}

static struct call_event next(struct call *public, struct demand demand)
{
    struct fault_call *call = CONTAINER_OF(public, struct fault_call, call);
    struct shaper *shaper = call->shaper;
    if (shaper->torn[call->filter->side] && can_be_torn(call)) {
        struct surroundings around = shaper_surroundings(shaper, call->filter->side);
        mark(call->order, around.network[0] ? around.network : "offline");
        count_injection(call->filter->rig, call->order, "network");
        return fail(call, FAILURE_RESET, "the test rig's network went offline");
    }
    struct call_event event = call->inner ? NO_EVENT : hold(call);
    event = call->inner ? pass(call, demand) : event;
    return event.kind == EVENT_FAILURE && call->filter->side == SIDE_CLIENT
               ? share_with_page(call, event)
               : event;
}

/* ---- Starting and freeing a call ---- */

static void free_call(struct call *public, struct parting parting)
{
    struct fault_call *call = CONTAINER_OF(public, struct fault_call, call);
    if (call->order->body && is_kind(call, STAND_IN_KINDS))
        spool_stop_reading(call->order->body);
    call->order->progress->has_lost_answer |=
        call->inner && !call->has_ended &&
        is_kind(call, KIND(FAULT_DELAY_RESPONSE) | KIND(FAULT_DRIP));
    call_end(call->inner, parting);
    if (is_kind(call, KIND(FAULT_CUT_UPLOAD)))
        spool_hold_back_from(call->order->body, INT64_MAX);
    config_release(call->injection.config);
    buffer_clear(&call->held);
    free(call);
}

/* Decides what this side's network, or else a fault, does to a call that starts now. */
static void meet(struct fault_call *call)
{
    const struct order *order = call->order;
    const struct rig_filter *filter = call->filter;
    struct surroundings around = shaper_surroundings(call->shaper, filter->side);
    if (around.reach != REACH_OPEN) {
        bool needs_dns = filter->side == SIDE_UPSTREAM && around.reach == REACH_BLOCKED &&
                         !host_port_address(&order->request->url.host_port, &(struct address){0});
        call->refusal =
            (struct breakdown){needs_dns ? FAILURE_DNS : FAILURE_UNREACHABLE, .why = injected};
        mark(order, around.network);
        count_injection(filter->rig, order, "network");
        return;
    }
    unsigned kinds = order->body ? ~0U : ~KIND(FAULT_CUT_UPLOAD);
    call->injection = draw_fault(filter->rig, filter->side, order,
                                 order->request->is_connect ? DIAL_KINDS : kinds);
    if (call->injection.action.kind)
        mark(order, call->injection.fault->named.name);
    if (is_kind(call, KIND(FAULT_CUT_UPLOAD)))
        spool_hold_back_from(order->body, call->injection.action.amount);
    if (is_kind(call, DIAL_KINDS))
        call->refusal = (struct breakdown){
            is_kind(call, KIND(FAULT_DNS)) ? FAILURE_DNS : FAILURE_REFUSED, .why = injected};
}

/* A greeting draws no fault. It does not go to a server for which the rig may stand in. */
static struct call *pass_greeting(const struct rig_filter *filter, struct order *order)
{
    struct subject subject = subject_of(order);
    if (filter->side == SIDE_UPSTREAM &&
        (shaper_surroundings(&rig_link_of(order)->shaper, filter->side).reach != REACH_OPEN ||
         faults_cover_host(&filter->rig->faults, &subject)))
        return failed_call_new(OUTCOME_FAILED,
                               (struct breakdown){FAILURE_UNREACHABLE, .why = injected});
    return call_start(filter->next, order);
}

struct call *fault_filter_start(struct service *service, struct order *order)
{
    const struct rig_filter *filter = CONTAINER_OF(service, struct rig_filter, service);
    if (order->request->is_greeting)
        return pass_greeting(filter, order);
    struct shaper *shaper = &rig_link_of(order)->shaper;
    struct fault_call *call = xmalloc(sizeof *call);
    *call =
        (struct fault_call){{next, free_call},  filter, order, shaper, .started_ms = clock_now_ms(),
                            .length = INT64_MAX};
    shaper->torn[filter->side] = false;
    meet(call);
    call->pretends = is_kind(call, STAND_IN_KINDS | KIND(FAULT_DELAY));
    int64_t wait_ms = shaper_latency_ms(shaper, filter->side) +
                      (is_kind(call, KIND(FAULT_DELAY)) ? call->injection.action.amount : 0);
    if (filter->side == SIDE_UPSTREAM && !call->pretends && wait_ms >= order->traits.connect_ms) {
        call->refusal = (struct breakdown){FAILURE_CONNECT_TIMEOUT,
                                           .why = "no connection within timeouts.connect"};
        wait_ms = order->traits.connect_ms;
    }
    call->due_ms = call->started_ms + wait_ms;
    if (order->body && is_kind(call, STAND_IN_KINDS))
        spool_start_reading(order->body);
    return &call->call;
}
