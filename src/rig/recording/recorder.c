/* Records each request and its response as the app has seen them, for rig.record. */
#include "har_entry.h"

#include "retryd/call/problem.h"
#include "retryd/classify/safe_posts.h"
#include "retryd/io/stash.h"
#include "retryd/rig/content_coding.h"

/* Bodies of up to this many bytes are redacted on the loop, unless they are compressed. */
enum { MAX_QUICK_BYTES = 8 * 1024 };

enum { SENT, RECEIVED, BODY_COUNT };

static const struct {
    size_t most_bytes;
    const char *too_large;
    void (*add)(json_t *entry, const struct secret_names *names, struct slice body);
    void (*omit)(json_t *entry, const char *why);
} kinds[BODY_COUNT] = {
    {MAX_INSPECTED_BYTES, "the body was larger than 256KiB", har_entry_add_request_body,
     har_entry_omit_request_body},
    {MAX_RECORDED_BODY_BYTES, "the body was larger than 4MiB", har_entry_add_response_body,
     har_entry_omit_response_body},
};

struct body {
    struct stash *stash; /* NULL while it is empty, and once it is left out */
    size_t size;
    const char *why_left_out;
};

struct recorder_call {
    struct call call;
    struct call *inner;
    const struct order *order;
    struct spool_store *store;
    struct har *har;
    struct har_slot *slot; /* NULL once the entry is on its way */
    struct spool_tap tap;
    struct response *response;
    int64_t head_ms;
    bool has_failed;
    bool is_left; /* it is a stream, and its app has left */
    bool is_own;  /* the response is retryd's answer to a failure */
    struct body bodies[BODY_COUNT];
};

/* ---- Finishing an entry off the loop ---- */

struct entry_job {
    struct har_job job;
    struct config *config;
    json_t *entry;
    struct stash *stashes[BODY_COUNT];
};

static json_t *make_entry(struct har_job *public, bool is_wanted)
{
    struct entry_job *job = CONTAINER_OF(public, struct entry_job, job);
    json_t *entry = is_wanted ? json_incref(job->entry) : NULL;
    for (int kind = 0; kind < BODY_COUNT; kind++) {
        struct blob *body = job->stashes[kind] ? stash_take(job->stashes[kind], is_wanted) : NULL;
        if (body)
            kinds[kind].add(job->entry, &job->config->proxy.secret_names, blob_slice(body));
        else if (job->stashes[kind])
            kinds[kind].omit(job->entry,
                             "neither limits.memory nor the spool had room for the body");
        blob_release(body);
    }
    json_decref(job->entry);
    config_release(job->config);
    free(job);
    return entry;
}

static void finish_later(struct recorder_call *call, json_t *entry)
{
    struct entry_job *job = xmalloc(sizeof *job);
    *job =
        (struct entry_job){{make_entry}, config_hold((struct config *)call->order->config), entry};
    for (int kind = 0; kind < BODY_COUNT; kind++) {
        struct body *body = &call->bodies[kind];
        if (!body->stash)
            continue;
        stash_seal(body->stash);
        job->job.body_bytes += body->size;
        job->stashes[kind] = body->stash;
        body->stash = NULL;
    }
    har_fill_later(call->slot, &job->job);
}

/* ---- Following a call ---- */

static void leave_out(struct body *body, const char *why)
{
    stash_free(body->stash);
    *body = (struct body){.why_left_out = body->why_left_out ? body->why_left_out : why};
}

static bool is_quick(const struct body *body, const struct head *head)
{
    return !body->stash || (body->size <= MAX_QUICK_BYTES && stash_peek(body->stash).ptr &&
                            !content_may_be_compressed(content_format_of(head)));
}

/* Makes the call's entry, once. `error` says why there is no whole response, or is NULL. */
static void keep(struct recorder_call *call, const char *error, struct slice trailers)
{
    const struct order *order = call->order;
    struct body *bodies = call->bodies;
    if (!call->slot)
        return;
    if (error)
        leave_out(&bodies[RECEIVED], error);
    /* What is left of a credential that was cut may no longer look like one. */
    if (order->body && !spool_is_whole(order->body))
        leave_out(&bodies[SENT], "the exchange ended before the body did");
    bool is_slow = !is_quick(&bodies[SENT], &order->request->head) ||
                   (call->response && !is_quick(&bodies[RECEIVED], &call->response->head));
    bool is_for_later = is_slow && har_takes_jobs(call->har);
    json_t *entry = har_entry_begin(order, call->response, call->head_ms);
    if (trailers.len)
        har_entry_add_trailers(entry, &order->config->proxy.secret_names, trailers);
    if (call->is_left)
        har_entry_note_leaving(entry, clock_now_ms() - call->head_ms);
    if (call->is_own)
        har_entry_note_own_answer(entry);
    if (error)
        har_entry_note_breaking(entry);
    for (int kind = 0; kind < BODY_COUNT; kind++) {
        if (bodies[kind].stash && is_slow && !is_for_later)
            leave_out(&bodies[kind], "the recorder was too far behind to keep the body");
        if (bodies[kind].why_left_out)
            kinds[kind].omit(entry, bodies[kind].why_left_out);
        else if (bodies[kind].stash && !is_slow)
            kinds[kind].add(entry, &order->config->proxy.secret_names,
                            stash_peek(bodies[kind].stash));
    }
    if (is_for_later)
        finish_later(call, entry);
    else
        har_fill(call->slot, entry);
    call->slot = NULL;
}

static void collect(struct recorder_call *call, int kind, struct framing framing,
                    struct slice bytes)
{
    struct body *body = &call->bodies[kind];
    if (!call->slot || body->why_left_out)
        return;
    body->size += bytes.len;
    if (MAX((int64_t)body->size, framing.length) > (int64_t)kinds[kind].most_bytes) {
        leave_out(body, kinds[kind].too_large);
        return;
    }
    if (!body->stash)
        body->stash = stash_new(call->store, &call->order->config->limits, call->order->owner);
    stash_add(body->stash, bytes, kind == RECEIVED);
}

/* An app that has the last byte may ask for the recording, or hang up, before the call ends. */
static bool has_seen_enough(const struct recorder_call *call)
{
    const struct body *received = &call->bodies[RECEIVED];
    struct framing framing = call->response->framing;
    return received->why_left_out || !framing_has_content(framing) ||
           (framing.kind == FRAMING_LENGTH && (int64_t)received->size == framing.length);
}

static struct call_event next(struct call *public, struct demand demand)
{
    struct recorder_call *call = CONTAINER_OF(public, struct recorder_call, call);
    const struct body *received = &call->bodies[RECEIVED];
    bool is_full = received->stash && stash_is_full(received->stash);
    struct call_event event =
        call_next(call->inner, (struct demand){demand.paused || is_full, demand.stops_upload});
    if (event.kind == EVENT_HEAD) {
        call->response = response_hold(event.response);
        call->head_ms = clock_now_ms();
    } else if (event.kind == EVENT_DATA) {
        collect(call, RECEIVED, call->response->framing, buffer_slice(event.data));
    }
    call->has_failed = event.kind == EVENT_FAILURE;
    if (!call->has_failed && (event.kind >= EVENT_END || (call->response && has_seen_enough(call))))
        keep(call, NULL, event.kind == EVENT_END ? fields_packed(event.trailers) : SLICE(""));
    return event;
}

static void on_sent(struct spool_tap *tap, struct slice bytes)
{
    struct recorder_call *call = CONTAINER_OF(tap, struct recorder_call, tap);
    collect(call, SENT, call->order->request->framing, bytes);
}

/* A body with a length or an ETag is one document, of which a part is worth nothing. */
static bool is_stream(const struct response *response)
{
    return response->framing.kind > FRAMING_LENGTH && !head_find(&response->head, HEADER_ETAG);
}

static void take_own_answer(struct recorder_call *call, const struct problem *problem)
{
    struct buffer body = {0};
    call->response = problem_to_response(problem, call->order->request, &body);
    call->head_ms = clock_now_ms();
    call->is_own = true;
    if (body.len)
        collect(call, RECEIVED, call->response->framing, buffer_slice(&body));
    buffer_clear(&body);
}

static void free_call(struct call *public, struct parting parting)
{
    struct recorder_call *call = CONTAINER_OF(public, struct recorder_call, call);
    const char *error =
        call->has_failed ? "there was no whole answer" : "the request was cancelled";
    call->is_left = call->response && is_stream(call->response) && !call->has_failed &&
                    parting.outcome == OUTCOME_CANCELLED;
    if (parting.answer && !call->response)
        take_own_answer(call, parting.answer);
    keep(call, call->is_left || call->is_own ? NULL : error, SLICE(""));
    call_end(call->inner, parting);
    response_release(call->response);
    for (int kind = 0; kind < BODY_COUNT; kind++)
        stash_free(call->bodies[kind].stash);
    free(call);
}

struct call *recorder_start(struct service *service, struct order *order)
{
    const struct rig_filter *filter = CONTAINER_OF(service, struct rig_filter, service);
    struct har *har = filter->rig->har;
    if (!order->config->rig.record || order->request->is_connect)
        return call_start(filter->next, order);
    struct recorder_call *call = xmalloc(sizeof *call);
    *call = (struct recorder_call){{next, free_call},
                                   call_start(filter->next, order),
                                   order,
                                   filter->spools,
                                   har,
                                   har_open_slot(har, order->record->id, order->shard),
                                   {on_sent}};
    if (order->body)
        spool_add_tap(order->body, &call->tap);
    return &call->call;
}
