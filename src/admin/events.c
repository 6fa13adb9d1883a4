/* Access records as server-sent events. Proxied traffic only wakes a task here. That task sends a
 * bounded batch a few times a second, and a viewer that cannot keep up misses records. */
#include "api_call.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <inttypes.h>

enum {
    MAX_VIEWERS = 32,
    BATCH_INTERVAL_MS = 50,
    MAX_BATCH = 250,
    MAX_UNSENT_BYTES = 512 * 1024,
    HEARTBEAT_MS = 15000,
    STUCK_SECONDS = 30,
};

struct viewer {
    struct viewers *all;
    struct evhttp_request *request;
    struct filter filter;
    uint64_t first;  /* records before this one ended before it came */
    uint64_t missed; /* records that it has missed and not yet been told of */
    LIST_ENTRY(viewer) link;
};

struct viewers {
    struct task task;
    struct recent *recent;
    LIST_HEAD(, viewer) list;
    int count;
    uint64_t next; /* the first record not yet sent */
    int64_t sent_ms;
};

static struct bufferevent *socket_of(const struct viewer *viewer)
{
    return evhttp_connection_get_bufferevent(evhttp_request_get_connection(viewer->request));
}

static void send_text(struct viewer *viewer, struct buffer *text)
{
    struct evbuffer *chunk = must(evbuffer_new());
    evbuffer_add(chunk, buffer_slice(text).ptr, text->len);
    evhttp_send_reply_chunk(viewer->request, chunk);
    evbuffer_free(chunk);
    buffer_clear(text);
}

static void send_batch(struct viewer *viewer, struct buffer *events, uint64_t first, uint64_t end)
{
    const struct recent *recent = viewer->all->recent;
    struct buffer text = {0};
    uint64_t unseen = MAX(viewer->all->next, viewer->first);
    bool is_behind =
        evbuffer_get_length(bufferevent_get_output(socket_of(viewer))) > MAX_UNSENT_BYTES;
    viewer->missed += MAX(is_behind ? end : first, unseen) - unseen;
    if (is_behind)
        return;
    if (viewer->missed)
        buffer_printf(&text, "event: missed\ndata: %" PRIu64 "\n\n", viewer->missed);
    viewer->missed = 0;
    for (uint64_t number = MAX(first, unseen); number < end; number++) {
        struct buffer *event = &events[number - first];
        if (!filter_passes(&viewer->filter, recent_at(recent, number)))
            continue;
        if (event->len == 0)
            json_write_line(record_to_json(recent_at(recent, number)), event);
        buffer_printf(&text, "data: %s\n", buffer_text(event));
    }
    buffer_add_text(&text, text.len ? "" : ":\n\n");
    send_text(viewer, &text);
}

static void on_record_added(void *context)
{
    task_wake_from_afar(&((struct viewers *)context)->task);
}

static void run_batch(struct task *task)
{
    struct viewers *viewers = CONTAINER_OF(task, struct viewers, task);
    struct recent *recent = viewers->recent;
    HOLD(&recent->lock);
    uint64_t end = recent->end;
    recent->on_next = viewers->count ? on_record_added : NULL;
    bool has_news = viewers->next < end;
    if (viewers->count == 0 ||
        !task_due(task, viewers->sent_ms + (has_news ? BATCH_INTERVAL_MS : HEARTBEAT_MS))) {
        recent->on_next = has_news ? NULL : recent->on_next;
        return;
    }
    uint64_t first = MAX(MAX(viewers->next, recent->first), end - MIN(end, MAX_BATCH));
    struct buffer events[MAX_BATCH] = {0};
    for (struct viewer *viewer = LIST_FIRST(&viewers->list); viewer;
         viewer = LIST_NEXT(viewer, link))
        send_batch(viewer, events, first, end);
    for (size_t i = 0; i < MAX_BATCH; i++)
        buffer_clear(&events[i]);
    viewers->next = end;
    viewers->sent_ms = clock_now_ms();
    task_wake_at(task, viewers->sent_ms + HEARTBEAT_MS);
}

static void remove_viewer(struct viewer *viewer)
{
    LIST_REMOVE(viewer, link);
    viewer->all->count--;
    free(viewer);
}

static void on_viewer_gone(struct evhttp_connection *connection, void *context)
{
    (void)connection;
    struct viewer *viewer = context;
    /* A failed connection lets go of its request, which is then ours to end. */
    if (!evhttp_request_get_connection(viewer->request))
        evhttp_send_reply_end(viewer->request);
    remove_viewer(viewer);
}

static uint64_t end_of_history(struct recent *recent)
{
    HOLD(&recent->lock);
    return recent->end;
}

void serve_events(struct api_call *call)
{
    struct viewers *viewers = call->admin->viewers;
    struct filter filter;
    if (!api_allows_parameters(call, "upstream outcome failed shard q") ||
        !api_filter(call, &filter))
        return;
    if (viewers->count == MAX_VIEWERS) {
        api_fail(call, 429, "%d viewers are watching already", MAX_VIEWERS);
        return;
    }
    if (evhttp_request_get_command(call->request) == EVHTTP_REQ_HEAD) {
        api_respond(call, 200, "text/event-stream", SLICE(""));
        return;
    }
    struct viewer *viewer = xcalloc(sizeof *viewer);
    *viewer = (struct viewer){viewers, call->request, filter, end_of_history(viewers->recent)};
    LIST_INSERT_HEAD(&viewers->list, viewer, link);
    viewers->count++;
    evhttp_connection_set_closecb(evhttp_request_get_connection(call->request), on_viewer_gone,
                                  viewer);
    /* A viewer has nothing more to say, so its silence is fine and its talk is not stored. */
    bufferevent_set_timeouts(socket_of(viewer), NULL, &(struct timeval){.tv_sec = STUCK_SECONDS});
    bufferevent_setwatermark(socket_of(viewer), EV_READ, 0, 4096);
    api_add_header(call, "Content-Type", "text/event-stream");
    evhttp_send_reply_start(call->request, 200, NULL);
    task_wake(&viewers->task);
}

struct viewers *viewers_new(struct recent *recent, struct loop *loop)
{
    struct viewers *viewers = xcalloc(sizeof *viewers);
    task_init(&viewers->task, loop, run_batch);
    viewers->recent = recent;
    HOLD(&recent->lock);
    recent->context = viewers;
    return viewers;
}

static void let_go(struct viewer *viewer)
{
    evhttp_connection_set_closecb(evhttp_request_get_connection(viewer->request), NULL, NULL);
    remove_viewer(viewer);
}

void viewers_check_tokens(struct viewers *viewers, struct config *config)
{
    for (struct viewer *viewer = LIST_FIRST(&viewers->list), *next = NULL; viewer; viewer = next) {
        struct api_call call = {.config = config, .request = viewer->request};
        next = LIST_NEXT(viewer, link);
        if (api_needs_no_other_token(&call))
            continue;
        let_go(viewer);
        evhttp_connection_free(evhttp_request_get_connection(call.request));
    }
}

void viewers_free(struct viewers *viewers)
{
    HOLD(&viewers->recent->lock);
    viewers->recent->on_next = NULL;
    for (struct viewer *viewer = LIST_FIRST(&viewers->list), *next = NULL; viewer; viewer = next) {
        next = LIST_NEXT(viewer, link);
        let_go(viewer);
    }
    task_fini(&viewers->task);
    free(viewers);
}
