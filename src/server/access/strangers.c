#include "strangers.h"

#include "retryd/io/idle.h"
#include "retryd/io/offload.h"
#include "retryd/os/peers.h"

struct strangers {
    struct loop *loop;
    void (*on_known)(void *context, const struct arrival *arrival, bool is_stranger);
    void *context;
    struct offload *searcher; /* NULL until another user connects */
    _Atomic bool is_closing;
};

struct search {
    struct job job;
    struct strangers *strangers;
    struct arrival arrival;
    uint64_t inode;
    bool is_descendant;
};

struct strangers *strangers_new(struct loop *loop,
                                void (*on_known)(void *context, const struct arrival *arrival,
                                                 bool is_stranger),
                                void *context)
{
    return xmemdup(&(struct strangers){loop, on_known, context}, sizeof(struct strangers));
}

void strangers_free(struct strangers *strangers)
{
    if (!strangers)
        return;
    strangers->is_closing = true;
    offload_free(strangers->searcher);
    free(strangers);
}

static void run_search(struct job *job)
{
    struct search *search = CONTAINER_OF(job, struct search, job);
    search->is_descendant =
        !search->strangers->is_closing && os_descendant_holds_socket(search->inode);
}

static void on_searched(struct job *job)
{
    struct search *search = CONTAINER_OF(job, struct search, job);
    descriptors_count(-1);
    search->strangers->on_known(search->strangers->context, &search->arrival,
                                !search->is_descendant);
    free(search);
}

void strangers_check(struct strangers *strangers, const struct arrival *arrival)
{
    uint64_t inode = 0;
    bool is_other_user = os_peer_is_other_user(arrival->fd, &inode);
    bool needs_search = is_other_user && inode;
    if (needs_search && !strangers->searcher)
        strangers->searcher = offload_new(strangers->loop);
    if (!needs_search || !strangers->searcher) {
        strangers->on_known(strangers->context, arrival, is_other_user);
        return;
    }
    struct search *search = xmalloc(sizeof *search);
    *search = (struct search){{run_search, on_searched}, strangers, *arrival, inode};
    descriptors_count(+1);
    offload_submit(strangers->searcher, &search->job);
}
