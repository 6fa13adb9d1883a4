/* Answers from rig.replay, in the transport's place. */
#include "faults/stand_in.h"

#include "retryd/base/account.h"
#include "retryd/call/canned.h"
#include "retryd/rig/recording.h"

struct replay_call {
    struct call call;
    const struct rig_filter *filter;
    const struct order *order;
    struct search *search; /* until it has ended */
    struct call *answer;
    bool is_miss, is_connected;
};

/* A search owns its data, since one with a large body runs on a thread and may outlive its call. */
struct search {
    struct job job;
    struct replay_call *call; /* NULL once that has gone */
    struct config *config;
    struct recorded_request wanted;
    struct url url;
    struct buffer texts; /* what `wanted` and `url` point into */
    struct recorded_answers answers;
};

/* Picks the index of the next answer. The last answer repeats, as an app that polls needs. */
static size_t take_turn(struct rig *rig, const char *shard, struct recorded_answers answers)
{
    char id[MAX_DIGITS + 1];
    digits_write(id, answers.id);
    HOLD(&rig->turns_lock);
    if (!json_object_get(rig->turns, shard ? shard : ""))
        json_object_set_new(rig->turns, shard ? shard : "", json_object());
    json_t *turns = json_object_get(rig->turns, shard ? shard : "");
    json_int_t turn = json_number_at(turns, id);
    json_object_set_new(turns, id, json_integer(turn + 1));
    return MIN((size_t)turn, answers.count - 1);
}

static struct call *miss(const struct recording *recording, const struct recorded_request *wanted,
                         bool is_connect)
{
    const char *nearest = is_connect ? NULL : recording_nearest(recording, wanted);
    struct buffer why = {0};
    buffer_add_text(&why, is_connect ? "rig.replay cannot answer inside a tunnel; add the host to "
                                       "tls.intercept, or use --intercept"
                          : nearest  ? "the nearest entry in rig.replay is "
                                     : "rig.replay has no entry");
    path_write_redacted(&why, slice_of(nearest ? nearest : ""));
    struct call *call = failed_call_new(
        OUTCOME_FAILED, (struct breakdown){FAILURE_NOT_RECORDED, .why = buffer_text(&why)});
    buffer_clear(&why);
    return call;
}

static struct call *answer_of(const struct replay_call *call, const struct search *search)
{
    const struct request *request = call->order->request;
    if (search->answers.count == 0)
        return miss(search->config->rig.recording, &search->wanted, request->is_connect);
    const struct recorded_answer *answer = recorded_answer_at(
        &search->answers, take_turn(call->filter->rig, call->order->shard, search->answers));
    struct fields head = {0};
    fields_add_packed(&head, blob_slice(answer->head));
    return canned_call_from_fields(request, answer->status, blob_slice(answer->phrase), &head,
                                   answer->body);
}

/* ---- The search ---- */

static void run_search(struct job *job)
{
    struct search *search = CONTAINER_OF(job, struct search, job);
    search->answers = recording_find(search->config->rig.recording, &search->wanted);
}

static void on_searched(struct job *job)
{
    struct search *search = CONTAINER_OF(job, struct search, job);
    struct replay_call *call = search->call;
    if (call) {
        call->search = NULL;
        call->answer = answer_of(call, search);
        call->is_miss = search->answers.count == 0;
        task_wake(call->order->owner);
    }
    config_release(search->config);
    buffer_clear(&search->texts);
    free(search);
}

static void copy_texts(struct search *search)
{
    struct recorded_request *wanted = &search->wanted;
    struct slice *texts[] = {&wanted->method, &wanted->content_type,  &wanted->content_encoding,
                             &wanted->body,   &search->url.authority, &search->url.path};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        buffer_add(&search->texts, *texts[i]);
    struct slice rest = buffer_slice(&search->texts);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        *texts[i] = slice_first(rest, texts[i]->len);
        rest = slice_skip(rest, texts[i]->len);
    }
}

static void start_search(struct replay_call *call)
{
    const struct order *order = call->order;
    const struct head *head = &order->request->head;
    struct search *search = call->search = xmalloc(sizeof *search);
    *search = (struct search){{run_search, on_searched},
                              call,
                              config_hold((struct config *)order->config),
                              {head->method, &search->url, head_value(head, HEADER_CONTENT_TYPE),
                               head_value(head, HEADER_CONTENT_ENCODING),
                               order->content ? buffer_slice(order->content) : SLICE(""),
                               head_value_named(head, "if-none-match").len ||
                                   head_value_named(head, "if-modified-since").len},
                              order->request->url};
    /* A compressed body may be large however small it looks. */
    if (search->wanted.body.len > SMALL_BLOCK_BYTES || search->wanted.content_encoding.len) {
        copy_texts(search);
        offload_submit(call->filter->spools->offload, &search->job);
        return;
    }
    run_search(&search->job);
    on_searched(&search->job);
}

/* ---- As a call ---- */

static struct call_event next(struct call *public, struct demand demand)
{
    struct replay_call *call = CONTAINER_OF(public, struct replay_call, call);
    const struct order *order = call->order;
    if (!call->answer || call->is_miss)
        return call->answer ? call_next(call->answer, demand) : NO_EVENT;
    if (!call->is_connected) {
        call->is_connected = true;
        if (order->body)
            spool_start_reading(order->body);
        return (struct call_event){EVENT_CONNECTED};
    }
    return demand.stops_upload || stand_in_swallow_body(order) ? call_next(call->answer, demand)
                                                               : NO_EVENT;
}

static void free_call(struct call *public, struct parting parting)
{
    struct replay_call *call = CONTAINER_OF(public, struct replay_call, call);
    if (call->search)
        call->search->call = NULL;
    if (call->is_connected && call->order->body)
        spool_stop_reading(call->order->body);
    call_end(call->answer, parting);
    free(call);
}

struct call *replay_start(struct service *service, struct order *order)
{
    const struct rig_filter *filter = CONTAINER_OF(service, struct rig_filter, service);
    if (!order->config->rig.recording)
        return call_start(filter->next, order);
    struct replay_call *call = xmalloc(sizeof *call);
    *call = (struct replay_call){{next, free_call}, filter, order};
    start_search(call);
    return &call->call;
}
