/* Whole exchanges in virtual time: the real engine, between a scripted upstream and a client that
 * takes what it is given. */
#pragma once

#include "unit.h"

#include "retryd/engine/engine.h"
#include "retryd/http1/request.h"
#include "retryd/http1/tidy.h"

#include <inttypes.h>

/* What the upstream does with one attempt. */
struct plan {
    enum failure failure;        /* in place of a head */
    bool unsent, dead_keepalive; /* with that */
    int status;
    bool has_interim;
    int64_t head_ms, rest_ms; /* waits before the head, and before the second half of the body */
    int64_t cut_after;        /* bytes of the body; 0: it is whole */
    int version;              /* of the body; 0 has no ETag */
    bool hides_version;       /* no version has an ETag */
    bool is_chunked, ignores_range;
};

#define REFUSES ((struct plan){FAILURE_REFUSED, .unsent = true})
#define ANSWERS(...) ((struct plan){.status = __VA_ARGS__})

struct world {
    struct service upstream;
    struct engine engine;
    struct apps apps;
    struct loop *loop;
    struct task task;
    struct config *config;
    int64_t size;   /* of every body */
    int64_t shared; /* how many bytes all versions have in common at the start */
    bool is_wrapped;

    const struct plan *plans; /* the last one repeats */
    size_t plan_count;
    int attempts, arrivals, open_calls, most_open_calls;
    int64_t leave_ms;      /* the age at which the client leaves, or 0 */
    struct random *stalls; /* if set, the client is often not ready */

    /* Of the latest request. */
    struct record record;
    enum outcome outcome;
    struct buffer body;
    int status, interims;
    int version; /* that the head has named, or -1 */
    bool is_whole;
    int64_t took_ms;
};

static inline char content_at(const struct world *world, int version, int64_t offset)
{
    return (char)(offset % 251 + (offset < world->shared ? 0 : version));
}

static const struct fields no_trailers;

struct scripted_call {
    struct call call;
    struct world *world;
    const struct order *order;
    struct plan plan;
    enum event_kind last;
    int64_t due_ms, first, next;
    struct response *response;
    struct buffer data;
    struct breakdown breakdown;
};

static inline struct response *scripted_head(struct scripted_call *call, int status)
{
    struct slice range = head_value(&call->order->request->head, HEADER_RANGE);
    struct slice first = SLICE("");
    struct buffer text = {0};
    int64_t size = call->world->size;
    bool is_partial = status == 200 && !call->plan.ignores_range &&
                      slice_consume(&range, "bytes=") && slice_cut(&range, '-', &first) &&
                      slice_to_number(first, &call->first);
    call->next = call->first;
    buffer_printf(&text, "HTTP/1.1 %d Scripted\r\n", is_partial ? 206 : status);
    if (is_partial)
        buffer_printf(&text, "Content-Range: bytes %" PRId64 "-%" PRId64 "/%" PRId64 "\r\n",
                      call->first, size - 1, size);
    if (call->plan.version && !call->plan.hides_version)
        buffer_printf(&text, "ETag: \"%d\"\r\n", call->plan.version);
    if (call->plan.is_chunked)
        buffer_add_text(&text, "Transfer-Encoding: chunked\r\n\r\n");
    else
        buffer_printf(&text, "Content-Length: %" PRId64 "\r\n\r\n", size - call->first);
    response_release(call->response);
    call->response = response_new(0);
    assert_int_equal(response_head_parse(&call->response->head, &call->response->framing,
                                         buffer_slice(&text), false)
                         .status,
                     0);
    buffer_clear(&text);
    return call->response;
}

static inline struct call_event scripted_failure(struct scripted_call *call, enum failure failure)
{
    call->breakdown = (struct breakdown){failure, call->plan.dead_keepalive, .why = "scripted"};
    return (struct call_event){EVENT_FAILURE, .breakdown = &call->breakdown};
}

static inline struct call_event scripted_body(struct scripted_call *call, struct demand demand)
{
    const struct plan *plan = &call->plan;
    int64_t size = call->world->size;
    int64_t end = plan->cut_after ? MIN(call->first + plan->cut_after, size) : size;
    if (call->next == size)
        return (struct call_event){EVENT_END, .trailers = &no_trailers};
    if (demand.paused || !task_due(call->order->owner, call->due_ms))
        return NO_EVENT;
    if (call->next >= end)
        return scripted_failure(call, FAILURE_RESET);
    for (end = call->next < size / 2 ? MIN(end, size / 2) : end; call->next < end; call->next++)
        buffer_add(&call->data,
                   (struct slice){&(char){content_at(call->world, plan->version, call->next)}, 1});
    call->due_ms = clock_now_ms() + plan->rest_ms;
    return (struct call_event){EVENT_DATA, .data = &call->data};
}

static inline struct call_event scripted_event(struct scripted_call *call, struct demand demand)
{
    const struct plan *plan = &call->plan;
    if (call->last == EVENT_NONE && !plan->unsent) {
        order_note_sent(call->order);
        call->world->arrivals++;
        return (struct call_event){EVENT_CONNECTED};
    }
    if (call->last == EVENT_END)
        return (struct call_event){EVENT_CLOSED};
    if (call->last >= EVENT_HEAD)
        return scripted_body(call, demand);
    if (call->last == EVENT_CONNECTED && plan->has_interim)
        return demand.paused
                   ? NO_EVENT
                   : (struct call_event){EVENT_INTERIM, .response = scripted_head(call, 103)};
    if (!task_due(call->order->owner, call->due_ms))
        return NO_EVENT;
    return plan->failure
               ? scripted_failure(call, plan->failure)
               : (struct call_event){EVENT_HEAD, .response = scripted_head(call, plan->status)};
}

static inline struct call_event scripted_next(struct call *public, struct demand demand)
{
    struct scripted_call *call = CONTAINER_OF(public, struct scripted_call, call);
    assert_true(call->last < EVENT_CLOSED && call->data.len == 0);
    struct call_event event = scripted_event(call, demand);
    call->last = event.kind ? event.kind : call->last;
    return event;
}

static inline void scripted_free(struct call *public, struct parting parting)
{
    (void)parting;
    struct scripted_call *call = CONTAINER_OF(public, struct scripted_call, call);
    call->world->open_calls--;
    response_release(call->response);
    free(call);
}

static inline struct call *scripted_start(struct service *service, struct order *order)
{
    struct world *world = CONTAINER_OF(service, struct world, upstream);
    struct scripted_call *call = xmalloc(sizeof *call);
    struct plan plan = world->plans[MIN((size_t)world->attempts, world->plan_count - 1)];
    *call = (struct scripted_call){{scripted_next, scripted_free},
                                   world,
                                   order,
                                   plan,
                                   .due_ms = clock_now_ms() + plan.head_ms};
    world->attempts++;
    world->open_calls++;
    world->most_open_calls = MAX(world->most_open_calls, world->open_calls);
    return &call->call;
}

/* `settings` are "section.key=value", and end with NULL. */
static inline void world_init(struct world *world, char *const *settings)
{
    struct config_notes notes = {0};
    *world = (struct world){{scripted_start}, .loop = must(loop_new()), .size = 100};
    world->config = must(
        config_load(&(struct config_sources){.presets = (char *const[]){"retry.jitter=none",
                                                                        "log.level=error", NULL},
                                             .assignments = settings},
                    &notes));
    config_notes_clear(&notes);
    pthread_mutex_init(&world->apps.lock, NULL);
    world->engine =
        (struct engine){{exchange_start}, &world->upstream,         .apps = &world->apps,
                        .log = log_new(), .metrics = metrics_new(), .recent = recent_new()};
    assert_true(log_configure(world->engine.log, &world->config->log, &(struct buffer){0}));
    world->engine.upstreams = upstreams_new(world->engine.log, world->engine.metrics);
    clock_hold_at(HOUR_MS);
}

static inline void world_forget_request(struct world *world)
{
    record_fini(&world->record);
    buffer_clear(&world->body);
    world->attempts = world->arrivals = world->status = world->interims = 0;
    world->is_whole = false;
}

static inline void world_fini(struct world *world)
{
    world_forget_request(world);
    upstreams_free(world->engine.upstreams);
    recent_free(world->engine.recent);
    metrics_free(world->engine.metrics);
    log_free(world->engine.log);
    config_release(world->config);
    loop_free(world->loop);
}

/* Returns whether there may be more. */
static inline bool world_take(struct world *world, struct call_event event, bool paused)
{
    assert_false(paused && (event.kind == EVENT_DATA || event.kind == EVENT_INTERIM));
    world->interims += event.kind == EVENT_INTERIM;
    world->is_whole |= event.kind == EVENT_END;
    world->outcome = event.kind >= EVENT_END ? event.outcome : world->outcome;
    if (event.kind == EVENT_HEAD) {
        struct slice etag = head_value(&event.response->head, HEADER_ETAG);
        assert_int_equal(world->status, 0);
        world->status = event.response->head.status;
        world->version = etag.len ? etag.ptr[1] - '0' : -1;
    } else if (event.kind == EVENT_DATA) {
        buffer_move(&world->body, event.data, event.data->len);
    } else if (event.kind == EVENT_FAILURE && event.breakdown->problem) {
        assert_int_equal(world->status, 0);
        world->status = event.breakdown->problem->status;
    }
    return event.kind < EVENT_CLOSED;
}

/* Moves the clock to the task's next wake. `lateness_ms` is how late timers are. */
static inline void world_sleep(struct world *world, int64_t until_ms, int64_t lateness_ms)
{
    struct task *task = &world->task;
    if (!task->queued && !task->called) {
        until_ms = MIN(until_ms, task->timer_ms + lateness_ms);
        assert_true(until_ms < FOREVER_MS / 2); /* or else it would wait for ever */
        clock_hold_at(until_ms);
    }
    task_fini(task);
    task_init(task, world->loop, NULL);
}

/* Runs one request to its end. `head` lacks the blank line. */
static inline void world_play(struct world *world, const char *head, const struct plan *plans,
                              size_t count, int64_t lateness_ms)
{
    static uint64_t last_id;
    struct request request;
    struct caller caller = {.address = address_loopback(AF_INET)};
    struct order order = {&request, .caller = &caller, .owner = &world->task,
                          .record = &world->record,
                          .progress = &(struct progress){.attempts_begun = 0}};
    char *text = xformat("%s\r\nHost: a.test\r\n\r\n", head);
    assert_int_equal(request_parse(&request, slice_of(text), NULL).status, 0);
    world_forget_request(world);
    world->plans = plans;
    world->plan_count = count;
    world->record = (struct record){++last_id};
    world->outcome = OUTCOME_CANCELLED;
    order_apply_config(&order, world->config);
    order.traits.is_wrapped = world->is_wrapped;
    task_init(&world->task, world->loop, NULL);
    int64_t leave_ms = world->leave_ms ? order.started_ms + world->leave_ms : FOREVER_MS;
    struct call *call = call_start(&world->engine.service, &order);
    for (bool goes_on = true; goes_on && clock_now_ms() < leave_ms;) {
        bool paused = world->stalls && random_below(world->stalls, 2);
        struct call_event event = call_next(call, (struct demand){paused});
        goes_on = world_take(world, event, paused);
        if (!event.kind)
            world_sleep(world, paused ? clock_now_ms() + 10 : leave_ms, lateness_ms);
    }
    world->took_ms = clock_now_ms() - order.started_ms;
    call_free(call, DISPOSAL_KEEP);
    assert_int_equal(world->open_calls, 0);
    task_fini(&world->task);
    request_fini(&request);
    free(text);
}
