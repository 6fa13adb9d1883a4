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
    uint64_t list;         /* the id of the answers of which it has taken one */
    int64_t open_until_ms; /* a stream that its app has left is cut then; or 0 */
};

/* A search owns its data, since one with a large body runs on a thread and may outlive its call. */
struct search {
    struct job job;
    struct replay_call *call; /* NULL once that has gone */
    struct config *config;
    struct recorded_request wanted;
    struct url url;
    struct buffer texts; /* what `wanted` and `url` point into */
    struct fields fields;
    struct recorded_answers answers;
};

/* Moves a shard's place in a list of answers, and returns where it was. */
static size_t move_turn(const struct replay_call *call, int steps)
{
    struct rig *rig = call->filter->rig;
    const char *shard = call->order->shard ? call->order->shard : "";
    char id[MAX_DIGITS + 1];
    digits_write(id, call->list);
    HOLD(&rig->turns_lock);
    if (!json_object_get(rig->turns, shard))
        json_object_set_new(rig->turns, shard, json_object());
    json_t *turns = json_object_get(rig->turns, shard);
    json_int_t turn = json_number_at(turns, id);
    json_object_set_new(turns, id, json_integer(MAX(0, turn + steps)));
    return (size_t)turn;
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

static struct call *answer_with_trailers(const struct recorded_answer *answer, struct fields *head)
{
    struct response *response =
        response_from_fields(answer->status, blob_slice(answer->phrase), head);
    struct buffer body = {0};
    struct fields trailers = {0};
    response->framing.kind = FRAMING_CHUNKED;
    buffer_add(&body, blob_slice(answer->body));
    fields_add_packed(&trailers, blob_slice(answer->trailers));
    return canned_call_new(response, &body, &trailers, false);
}

/* The last answer repeats, as an app that polls needs. */
static struct call *answer_of(struct replay_call *call, const struct search *search)
{
    const struct request *request = call->order->request;
    const struct recorded_answers *answers = &search->answers;
    if (answers->count == 0)
        return miss(search->config->rig.recording, &search->wanted, request->is_connect);
    call->list = answers->id;
    size_t turn = move_turn(call, +1);
    const struct recorded_answer *answer = answers->items[MIN(turn, answers->count - 1)];
    struct fields head = {0};
    fields_add_packed(&head, blob_slice(answer->head));
    if (blob_slice(answer->trailers).len)
        return answer_with_trailers(answer, &head);
    if (!answer->open_ms)
        return canned_call_from_fields(request, answer->status, blob_slice(answer->phrase), &head,
                                       answer->body);
    call->open_until_ms = clock_now_ms() + answer->open_ms + SECOND_MS;
    return canned_call_for_cut_stream(
        response_from_fields(answer->status, blob_slice(answer->phrase), &head), answer->body);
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
    fields_clear(&search->fields);
    free(search->answers.items);
    free(search);
}

static void copy_texts(struct search *search)
{
    struct recorded_request *wanted = &search->wanted;
    struct slice *texts[] = {&wanted->method,
                             &wanted->format.type,
                             &wanted->format.codings,
                             &wanted->format.grpc_coding,
                             &wanted->format.connect_coding,
                             &wanted->body,
                             &search->url.authority,
                             &search->url.path};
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
                              {head->method, &search->url, content_format_of(head),
                               order->content ? buffer_slice(order->content) : SLICE(""),
                               head_value_named(head, "if-none-match").len ||
                                   head_value_named(head, "if-modified-since").len},
                              order->request->url};
    FOR_EACH_FIELD (field, head)
        fields_add(&search->fields, field->name, field->value);
    search->wanted.fields = fields_packed(&search->fields);
    if (search->wanted.body.len > SMALL_BLOCK_BYTES ||
        content_may_be_compressed(search->wanted.format)) {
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
    if (!demand.stops_upload && !stand_in_swallow_body(order))
        return NO_EVENT;
    struct call_event event = call_next(call->answer, demand);
    return event.kind == EVENT_FAILURE && !task_due(order->owner, call->open_until_ms) ? NO_EVENT
                                                                                       : event;
}

static void free_call(struct call *public, struct parting parting)
{
    struct replay_call *call = CONTAINER_OF(public, struct replay_call, call);
    if (call->search)
        call->search->call = NULL;
    if (call->is_connected && call->order->body)
        spool_stop_reading(call->order->body);
    if (call->answer && !call->is_miss && call->order->progress->has_lost_answer)
        move_turn(call, -1);
    call_end(call->answer, parting);
    free(call);
}

struct call *replay_start(struct service *service, struct order *order)
{
    const struct rig_filter *filter = CONTAINER_OF(service, struct rig_filter, service);
    if (!order->config->rig.recording || order->is_left_alone)
        return call_start(filter->next, order);
    struct replay_call *call = xmalloc(sizeof *call);
    *call = (struct replay_call){{next, free_call}, filter, order};
    order->progress->has_lost_answer = false;
    start_search(call);
    return &call->call;
}
