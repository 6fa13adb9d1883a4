/* An app has its answer a moment before its request is on record, and the two may be the work of
 * different threads. So a question about traffic waits until each worker has had a turn. */
#include "api_call.h"

/* A worker that is stuck must not make the admin port mute. */
enum { LONGEST_WAIT_MS = 1000 };

struct query {
    struct evhttp_request *request; /* evhttp keeps it for us even if its client leaves */
    uint64_t number;
    int64_t until_ms;
    STAILQ_ENTRY(query) link;
};

struct queries {
    struct task task;
    struct admin *admin;
    void (*serve)(struct evhttp_request *request, struct admin *admin);
    STAILQ_HEAD(, query) waiting;
    uint64_t last_number;
};

static struct evhttp_request *take_first(struct queries *queries)
{
    struct query *query = STAILQ_FIRST(&queries->waiting);
    struct evhttp_request *request = query->request;
    STAILQ_REMOVE_HEAD(&queries->waiting, link);
    free(query);
    return request;
}

static void run_queries(struct task *task)
{
    struct queries *queries = CONTAINER_OF(task, struct queries, task);
    if (STAILQ_EMPTY(&queries->waiting))
        return;
    uint64_t heard = server_call_roll(queries->admin->server, queries->last_number);
    for (const struct query *query; (query = STAILQ_FIRST(&queries->waiting)) &&
                                    (query->number <= heard || clock_now_ms() >= query->until_ms);)
        queries->serve(take_first(queries), queries->admin);
    task_wake_at(task, clock_now_ms() + 1);
}

struct queries *queries_new(struct admin *admin,
                            void (*serve)(struct evhttp_request *, struct admin *))
{
    struct queries *queries = xmemdup(&(struct queries){.admin = admin, serve}, sizeof *queries);
    STAILQ_INIT(&queries->waiting);
    task_init(&queries->task, admin->loop, run_queries);
    return queries;
}

void queries_free(struct queries *queries)
{
    while (!STAILQ_EMPTY(&queries->waiting))
        api_fail(&(struct api_call){.request = take_first(queries)}, 503, "retryd is stopping");
    task_fini(&queries->task);
    free(queries);
}

void queries_add(struct queries *queries, struct evhttp_request *request)
{
    struct query *query = xmalloc(sizeof *query);
    *query = (struct query){request, ++queries->last_number, clock_now_ms() + LONGEST_WAIT_MS};
    STAILQ_INSERT_TAIL(&queries->waiting, query, link);
    task_wake(&queries->task);
}
