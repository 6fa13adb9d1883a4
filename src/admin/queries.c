/* An app has its answer a moment before its request is on record, and the two may be the work of
 * different threads. So a question about traffic waits until each worker has had a turn.
 * Some answers depend on the caller's user, which may take a moment to find out too. */
#include "api_call.h"

#include <event2/bufferevent.h>

/* A worker that is stuck must not make the admin port mute. */
enum { LONGEST_WAIT_MS = 1000 };

struct query {
    struct evhttp_request *request; /* evhttp keeps it for us even if its client leaves */
    uint64_t number;
    int64_t until_ms;
    bool needs_caller;
    struct inquiry inquiry;
    struct peer caller;
    STAILQ_ENTRY(query) link;
};

struct queries {
    struct task task;
    struct admin *admin;
    void (*serve)(struct api_call *call);
    STAILQ_HEAD(, query) waiting;
    uint64_t last_number;
};

static struct api_call take_first(struct queries *queries)
{
    struct query *query = STAILQ_FIRST(&queries->waiting);
    struct shared *shared = queries->admin->shared;
    struct api_call call = {queries->admin, shared, shared->config, query->request, query->caller};
    STAILQ_REMOVE_HEAD(&queries->waiting, link);
    free(query);
    return call;
}

static bool lacks_caller(const struct query *query)
{
    return query->needs_caller && query->caller.kind == PEER_UNKNOWN_YET;
}

static struct peer identify_caller(struct query *query)
{
    struct evhttp_connection *connection = evhttp_request_get_connection(query->request);
    if (!connection)
        return (struct peer){PEER_GONE};
    return owners_identify_peer(bufferevent_getfd(evhttp_connection_get_bufferevent(connection)),
                                &query->inquiry);
}

static bool is_due(const struct query *query, uint64_t heard)
{
    return query && !lacks_caller(query) &&
           (query->number <= heard || clock_now_ms() >= query->until_ms);
}

static void run_queries(struct task *task)
{
    struct queries *queries = CONTAINER_OF(task, struct queries, task);
    if (STAILQ_EMPTY(&queries->waiting))
        return;
    uint64_t heard = server_call_roll(queries->admin->server, queries->last_number);
    for (struct query *query = STAILQ_FIRST(&queries->waiting); query;
         query = STAILQ_NEXT(query, link))
        if (lacks_caller(query))
            query->caller = identify_caller(query);
    while (is_due(STAILQ_FIRST(&queries->waiting), heard))
        queries->serve((struct api_call[]){take_first(queries)});
    task_wake_at(task, clock_now_ms() + INQUIRY_CHECK_MS);
}

struct queries *queries_new(struct admin *admin, void (*serve)(struct api_call *call))
{
    struct queries *queries = xmemdup(&(struct queries){.admin = admin, serve}, sizeof *queries);
    STAILQ_INIT(&queries->waiting);
    task_init(&queries->task, admin->loop, run_queries);
    return queries;
}

void queries_free(struct queries *queries)
{
    while (!STAILQ_EMPTY(&queries->waiting))
        api_fail((struct api_call[]){take_first(queries)}, 503, "retryd is stopping");
    task_fini(&queries->task);
    free(queries);
}

void queries_add(struct queries *queries, struct evhttp_request *request, bool needs_caller)
{
    struct query *query = xmalloc(sizeof *query);
    *query = (struct query){request, ++queries->last_number, clock_now_ms() + LONGEST_WAIT_MS,
                            needs_caller};
    STAILQ_INSERT_TAIL(&queries->waiting, query, link);
    task_wake(&queries->task);
}
