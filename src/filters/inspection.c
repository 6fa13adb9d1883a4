#include "retryd/filters/inspection.h"

#include "retryd/base/account.h"
#include "retryd/call/canned.h"
#include "retryd/classify/effects.h"

enum { PAUSE_MS = 1000, ROOM_PATIENCE_MS = 10000, ROOM_CHECK_MS = 10 };

struct inspection {
    struct call call;
    struct spool_tap tap;
    const struct inspection_filter *filter;
    struct order *order;
    bool may_hold_nonce; /* which is seen as the body passes */
    bool may_be_safe;    /* so the order waits for the body, if there is room for a copy */
    enum {
        COPYING,  /* the body is copied as it passes */
        NO_ROOM,  /* there was no room for that copy */
        FETCHING, /* a new copy is read from the spool, now that there is room for all of it */
        READING,
        READ,
    } state;
    struct buffer copy;
    size_t room; /* that the copy has been given */
    size_t seen;
    int64_t grown_ms;
    struct form_scan form;
    struct reading *reading;
    struct response *invitation; /* to a client that expects a 100 */
    struct call *inner;
};

/* A reading owns its data, since a large body is read on a thread and may outlive its request. */
struct reading {
    struct job job;
    struct inspection *inspection; /* NULL once that has gone */
    struct buffer body;
    size_t room;
    bool is_whole;
    enum post_syntax syntax;
    struct safe_posts rules;
    char *content_type; /* NULL unless it is audited */
    struct body_facts facts;
};

static bool make_room(struct inspection *inspection, size_t bytes)
{
    bool has_room = memory_resize_copy(inspection->room, bytes);
    inspection->room = has_room ? bytes : inspection->room;
    return has_room;
}

static void drop_copy(struct inspection *inspection)
{
    make_room(inspection, 0);
    buffer_clear(&inspection->copy);
}

static void on_bytes(struct spool_tap *tap, struct slice bytes)
{
    struct inspection *inspection = CONTAINER_OF(tap, struct inspection, tap);
    struct order *order = inspection->order;
    struct buffer *copy = &inspection->copy;
    struct slice start =
        slice_first(bytes, MAX_INSPECTED_BYTES - MIN(inspection->seen, MAX_INSPECTED_BYTES));
    inspection->seen += bytes.len;
    inspection->grown_ms = clock_now_ms();
    if (inspection->may_hold_nonce)
        form_scan_add(&inspection->form, start);
    order->traits.single_use |= inspection->form.has_nonce;
    if (order->facts->is_audited)
        order->facts->hash = slice_hash(start, order->facts->hash);
    if (inspection->state != COPYING)
        return;
    if (make_room(inspection, copy->len + start.len)) {
        buffer_add(copy, start);
    } else {
        drop_copy(inspection);
        inspection->state = NO_ROOM;
    }
}

/* ---- Reading the copy ---- */

static void read_body(struct job *job)
{
    struct reading *reading = CONTAINER_OF(job, struct reading, job);
    struct body_facts *facts = &reading->facts;
    struct slice body = buffer_slice(&reading->body);
    if (reading->is_whole)
        facts->post = post_read(reading->syntax, &reading->rules, body);
    for (void *at = json_object_iter(facts->texts); at;
         at = json_object_iter_next(facts->texts, at))
        json_object_iter_set_new(
            facts->texts, at,
            json_boolean(slice_search(body, slice_of(json_object_iter_key(at))) < body.len));
    if (!reading->content_type)
        return;
    fingerprint_add(&facts->fingerprint, slice_of(reading->content_type), body);
    facts->is_fingerprinted = true;
    facts->mentions_password = slice_search(body, SLICE("assword")) < body.len;
}

static void take_facts(struct inspection *inspection, struct reading *reading)
{
    struct order *order = inspection->order;
    reading->facts.hash = order->facts->hash;
    *order->facts = reading->facts;
    inspection->reading = NULL;
    inspection->state = READ;
    /* Once it has gone on as a write, it stays one. */
    if (inspection->inner || !reading->is_whole)
        return;
    order->traits.is_safe_post |= order->facts->post.is_safe;
    order->traits.repeatable |= order->facts->post.is_safe;
    order->facts->were_awaited = true;
    if (order->config->rig.recording) {
        inspection->room = reading->room;
        reading->room = 0;
        buffer_move(&inspection->copy, &reading->body, reading->body.len);
        order->content = &inspection->copy;
    }
}

static void on_read(struct job *job)
{
    struct reading *reading = CONTAINER_OF(job, struct reading, job);
    if (reading->inspection) {
        task_wake(reading->inspection->order->owner);
        take_facts(reading->inspection, reading);
    } else {
        body_facts_clear(&reading->facts);
    }
    memory_resize_copy(reading->room, 0);
    buffer_clear(&reading->body);
    free(reading->content_type);
    free(reading);
}

static void start_reading(struct inspection *inspection)
{
    const struct order *order = inspection->order;
    struct reading *reading = inspection->reading = xmalloc(sizeof *reading);
    *reading = (struct reading){{read_body, on_read},
                                inspection,
                                .room = inspection->room,
                                .is_whole = inspection->seen <= MAX_INSPECTED_BYTES,
                                .syntax = post_syntax_of(order->request, &order->traits),
                                .rules = order->policy->retry.safe_posts,
                                .facts = *order->facts};
    if (order->facts->is_audited)
        reading->content_type = slice_dup(head_value(&order->request->head, HEADER_CONTENT_TYPE));
    order->facts->texts = NULL;
    buffer_move(&reading->body, &inspection->copy, inspection->copy.len);
    inspection->room = 0;
    inspection->state = READING;
    if (reading->body.len > SMALL_BLOCK_BYTES) {
        offload_submit(inspection->filter->offload, &reading->job);
        return;
    }
    read_body(&reading->job);
    on_read(&reading->job);
}

/* All that is in memory is taken in one go, so the spool drops none of it meanwhile. */
static void fetch_copy(struct inspection *inspection)
{
    struct spool *body = inspection->order->body;
    for (struct slice bytes; (bytes = spool_peek(body)).len; spool_advance(body, bytes.len))
        buffer_add(&inspection->copy, bytes);
    if (spool_reading(body) < SPOOL_ALL_READ)
        return;
    spool_stop_reading(body);
    start_reading(inspection);
}

static bool needs_room(const struct inspection *inspection)
{
    return inspection->state == NO_ROOM && inspection->order->facts->decides_answer &&
           !inspection->inner && inspection->seen <= MAX_INSPECTED_BYTES;
}

static void read_when_due(struct inspection *inspection)
{
    struct spool *body = inspection->order->body;
    if (needs_room(inspection) && spool_is_whole(body) && make_room(inspection, inspection->seen)) {
        inspection->state = FETCHING;
        spool_start_reading(body);
    }
    if (inspection->state == FETCHING)
        fetch_copy(inspection);
    else if (inspection->state == COPYING &&
             (spool_is_whole(body) || inspection->seen > MAX_INSPECTED_BYTES))
        start_reading(inspection);
}

/* ---- As a call ---- */

static bool awaits_body(struct inspection *inspection)
{
    bool is_wanted = inspection->may_be_safe || inspection->order->facts->decides_answer;
    return ((inspection->state == COPYING && is_wanted) || needs_room(inspection)) &&
           !task_timed_out(inspection->order->owner, inspection->grown_ms, PAUSE_MS);
}

static struct call_event invite_body(struct inspection *inspection)
{
    if (!inspection->order->request->expects_continue || inspection->invitation)
        return NO_EVENT;
    inspection->invitation = response_new(100);
    return (struct call_event){EVENT_INTERIM, .response = inspection->invitation};
}

static struct call_event await_room(struct inspection *inspection)
{
    struct task *owner = inspection->order->owner;
    task_wake_at(owner, clock_now_ms() + ROOM_CHECK_MS);
    if (!task_timed_out(owner, inspection->grown_ms, ROOM_PATIENCE_MS))
        return NO_EVENT;
    metrics_add(inspection->filter->metrics, METRIC_REFUSALS, (struct labels){.value = "memory"},
                1);
    inspection->inner = refused_call_new(problem_of_no_room(
        "bodies that the test rig looks into fill their share of limits.memory"));
    return NO_EVENT;
}

static struct call_event next(struct call *call, struct demand demand)
{
    struct inspection *inspection = CONTAINER_OF(call, struct inspection, call);
    inspection->order->progress->is_going_out |= !inspection->inner;
    read_when_due(inspection);
    /* The request must not end before its facts are there. */
    if (inspection->state == FETCHING || inspection->state == READING)
        return NO_EVENT;
    if (inspection->inner)
        return call_next(inspection->inner, demand);
    if (needs_room(inspection) && spool_is_whole(inspection->order->body))
        return await_room(inspection);
    inspection->order->progress->needs_more_body = awaits_body(inspection);
    if (inspection->order->progress->needs_more_body)
        return invite_body(inspection);
    if (inspection->state == COPYING && !inspection->order->facts->is_audited) {
        drop_copy(inspection);
        inspection->state = READ;
    }
    inspection->order->progress->is_going_out = false;
    inspection->inner = call_start(inspection->filter->next, inspection->order);
    return call_next(inspection->inner, demand);
}

static void free_inspection(struct call *call, struct parting parting)
{
    struct inspection *inspection = CONTAINER_OF(call, struct inspection, call);
    call_end(inspection->inner, parting);
    if (inspection->reading)
        inspection->reading->inspection = NULL;
    drop_copy(inspection);
    response_release(inspection->invitation);
    free(inspection);
}

struct call *inspection_start(struct service *service, struct order *order)
{
    const struct inspection_filter *filter =
        CONTAINER_OF(service, struct inspection_filter, service);
    const struct retry_policy *retry = &order->policy->retry;
    if (!order->body)
        return call_start(filter->next, order);
    bool may_hold_nonce =
        body_may_hold_nonce(order->request) && traits_may_need_replay(&order->traits, retry);
    bool may_be_safe =
        post_may_be_safe(post_syntax_of(order->request, &order->traits), &retry->safe_posts);
    bool needs_copy = may_be_safe || order->facts;
    if (!may_hold_nonce && !needs_copy)
        return call_start(filter->next, order);
    struct inspection *inspection = xmalloc(sizeof *inspection);
    *inspection = (struct inspection){{next, free_inspection},
                                      {on_bytes},
                                      filter,
                                      order,
                                      may_hold_nonce,
                                      may_be_safe,
                                      needs_copy ? COPYING : READ,
                                      .grown_ms = clock_now_ms()};
    order->facts = order->facts ? order->facts : xcalloc(sizeof *order->facts);
    if (may_be_safe || order->facts->decides_answer)
        spool_allow_replays(order->body);
    spool_add_tap(order->body, &inspection->tap);
    return &inspection->call;
}
