#include "client.h"

#include <stdatomic.h>

#include <errno.h>
#include <string.h>

static void adopt_arrivals(struct worker *worker)
{
    HOLD(&worker->arrivals_lock);
    for (struct arrival arrival; worker->arrivals.len;) {
        memcpy(&arrival, worker->arrivals.memory + worker->arrivals.start, sizeof arrival);
        buffer_drop(&worker->arrivals, sizeof arrival);
        client_new(worker, &arrival, &worker->load);
        descriptors_count(-1);
    }
}

static void worker_wake(struct worker *worker)
{
    (worker->has_thread ? task_wake_from_afar : task_wake)(&worker->task);
}

static void run_worker(struct task *task)
{
    struct worker *worker = CONTAINER_OF(task, struct worker, task);
    worker->is_called = false;
    worker->roll_answered = worker->roll_called;
    adopt_arrivals(worker);
    worker_take_census(worker);
    if (atomic_exchange(&worker->has_news, false)) {
        for (struct client *client = LIST_FIRST(&worker->clients); client;
             client = LIST_NEXT(client, link))
            task_wake(&client->task);
    }
    if (worker->stopping)
        loop_stop(task->loop);
}

static void *run_loop(void *loop)
{
    loop_run(loop);
    return NULL;
}

static bool start(struct worker *worker, struct buffer *why)
{
    struct loop *loop = worker->task.loop;
    worker->authenticator = authenticator_new(loop);
    bool has_helpers = worker->authenticator && worker->spools.offload;
    worker->has_thread =
        has_helpers && worker->has_own_loop && thread_start(&worker->thread, run_loop, loop);
    return (has_helpers && worker->has_thread == worker->has_own_loop) ||
           complain(why, "cannot start a worker's thread; lower proxy.workers");
}

struct worker *worker_new(struct shared *shared, struct loop *loop,
                          const struct transport_options *options, struct buffer *why)
{
    struct loop *own_loop = loop ? NULL : loop_new();
    if (!loop && !own_loop) {
        complain(why, "cannot start a worker: %s; lower proxy.workers", strerror(errno));
        return NULL;
    }
    struct worker *worker = xcalloc(sizeof *worker);
    worker->shared = shared;
    worker->config = shared_hold_config(shared);
    worker->has_own_loop = own_loop != NULL;
    pthread_mutex_init(&worker->arrivals_lock, NULL);
    task_init(&worker->task, loop ? loop : own_loop, run_worker);
    task_init(&worker->tidying, worker->task.loop, worker_run_tidying);
    worker->spools = (struct spool_store){offload_new(worker->task.loop), &shared->spool_bytes};
    if (chain_init(&worker->chain, shared, worker->task.loop, &worker->spools, options, why) &&
        start(worker, why))
        return worker;
    worker_free(worker);
    return NULL;
}

void worker_stop(struct worker *worker)
{
    if (!worker->has_thread)
        return;
    worker->stopping = true;
    worker_wake(worker);
    pthread_join(worker->thread, NULL);
}

void worker_free(struct worker *worker)
{
    static const struct problem stopping = {503,
                                            "Proxy Shutting Down",
                                            "proxy_internal_error",
                                            "the proxy is shutting down",
                                            ADVICE_STOPPING,
                                            SECOND_MS};
    adopt_arrivals(worker);
    while (!LIST_EMPTY(&worker->clients))
        client_close(LIST_FIRST(&worker->clients), &stopping);
    authenticator_free(worker->authenticator);
    offload_free(worker->spools.offload);
    chain_fini(&worker->chain);
    config_release(worker->config);
    task_fini(&worker->tidying);
    task_fini(&worker->task);
    if (worker->has_own_loop)
        loop_free(worker->task.loop);
    free(worker);
}

void worker_announce(struct worker *worker)
{
    worker->has_news = true;
    worker_wake(worker);
}

void worker_hand_over(struct worker *worker, const struct arrival *arrival)
{
    HOLD(&worker->arrivals_lock);
    worker->load++;
    descriptors_count(+1); /* until its stream does */
    buffer_add(&worker->arrivals, (struct slice){(const char *)arrival, sizeof *arrival});
    worker_wake(worker);
}

bool worker_check_liveness(struct worker *worker)
{
    bool answered = !worker->is_called;
    worker->is_called = true;
    worker_wake(worker);
    return answered;
}

uint64_t worker_call_roll(struct worker *worker, uint64_t number)
{
    if (atomic_exchange(&worker->roll_called, number) != number)
        worker_wake(worker);
    return worker->roll_answered;
}
