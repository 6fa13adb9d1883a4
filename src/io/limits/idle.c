#include "idlers.h"

#include "retryd/base/memory.h"
#include "retryd/base/thread.h"
#include "retryd/os/events.h"

#include <errno.h>
#include <unistd.h>

enum { CLIENT_GRACE_MS = 200, ASK_AGAIN_MS = 10, EVICTIONS_PER_RUN = 32 };

static _Atomic int64_t open_descriptors, clients, evictions;
static _Atomic int64_t most_descriptors = INT64_MAX, most_clients = INT64_MAX, margin;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, idlers) of_all_loops;

/* ---- The counts ---- */

void descriptors_count(int change)
{
    open_descriptors += change;
}

bool descriptors_are_gone(void)
{
    int fd = os_notifier();
    if (fd >= 0)
        close(fd);
    return fd < 0;
}

bool is_shortage(int error)
{
    return error == EMFILE || error == ENFILE;
}

void room_set(struct room room)
{
    most_descriptors = room.descriptors;
    most_clients = room.clients;
    margin = room.margin;
}

void room_count_clients(int change)
{
    clients += change;
}

int64_t room_clients(void)
{
    return clients;
}

int64_t room_evictions(void)
{
    return evictions;
}

static void make_room(void)
{
    HOLD(&lock);
    for (struct idlers *each = LIST_FIRST(&of_all_loops); each; each = LIST_NEXT(each, link))
        task_wake_from_afar(&each->task);
}

static bool ask_again(struct task *task, int64_t after_ms)
{
    task_wake_at(task, clock_now_ms() + after_ms);
    return false;
}

bool room_for_descriptor(struct task *task)
{
    if (open_descriptors >= most_descriptors - margin)
        make_room();
    return open_descriptors < most_descriptors || ask_again(task, ASK_AGAIN_MS);
}

bool room_for_client(struct task *task)
{
    if (open_descriptors < most_descriptors - margin && clients < most_clients)
        return true;
    make_room();
    /* Room comes a few clients at a time, and all that wait to be accepted wait for this one task.
     */
    return ask_again(task, 1);
}

bool room_is_ample(void)
{
    return open_descriptors < most_descriptors / 2;
}

/* ---- Closing idle connections ---- */

void idler_rest(struct idler *idler, struct loop *loop, enum idler_kind kind,
                bool (*evict)(struct idler *idler))
{
    if (idler->evict && idler->kind == kind)
        return;
    idler_rise(idler, loop);
    *idler = (struct idler){evict, clock_now_ms(), kind};
    TAILQ_INSERT_TAIL(&loop_idlers(loop)->lists[kind], idler, link);
}

void idler_rise(struct idler *idler, struct loop *loop)
{
    if (idler->evict)
        TAILQ_REMOVE(&loop_idlers(loop)->lists[idler->kind], idler, link);
    idler->evict = NULL;
}

/* Eviction goes on a little past the need, so that the next few requests find room at once. */
static struct idler *choose_victim(struct idlers *idlers)
{
    bool lacks_descriptors = open_descriptors >= most_descriptors - 2 * margin;
    struct idler *upstream = lacks_descriptors ? TAILQ_FIRST(&idlers->lists[IDLER_UPSTREAM]) : NULL;
    struct idler *client = TAILQ_FIRST(&idlers->lists[IDLER_CLIENT]);
    if (!lacks_descriptors && clients < most_clients - margin)
        return NULL;
    if (!TAILQ_EMPTY(&idlers->lists[IDLER_LEAVING]))
        return TAILQ_FIRST(&idlers->lists[IDLER_LEAVING]);
    if (!client || clock_now_ms() - client->since_ms < CLIENT_GRACE_MS)
        return upstream;
    return upstream && upstream->since_ms <= client->since_ms ? upstream : client;
}

static void run_evictions(struct task *task)
{
    struct idlers *idlers = CONTAINER_OF(task, struct idlers, task);
    for (int count = 0; count < EVICTIONS_PER_RUN; count++) {
        struct idler *victim = choose_victim(idlers);
        if (!victim)
            return;
        bool (*evict)(struct idler *) = victim->evict;
        idler_rise(victim, task->loop);
        if (evict(victim))
            evictions++;
        else
            idler_rest(victim, task->loop, IDLER_CLIENT, evict);
    }
    task_wake(task);
}

void idlers_init(struct idlers *idlers, struct loop *loop)
{
    task_init(&idlers->task, loop, run_evictions);
    for (size_t i = 0; i < IDLER_KINDS; i++)
        TAILQ_INIT(&idlers->lists[i]);
    HOLD(&lock);
    LIST_INSERT_HEAD(&of_all_loops, idlers, link);
}

void idlers_fini(struct idlers *idlers)
{
    HOLD(&lock);
    LIST_REMOVE(idlers, link);
    task_fini(&idlers->task);
}
