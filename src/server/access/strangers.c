#include "strangers.h"

#include "retryd/io/idle.h"
#include "retryd/io/offload.h"
#include "retryd/io/owners.h"
#include "retryd/os/peers.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

struct check {
    struct job search;
    struct strangers *strangers;
    struct arrival arrival;
    struct inquiry inquiry;
    struct peer peer;
    bool was_searched, is_descendant;
    TAILQ_ENTRY(check) link;
};

struct strangers {
    struct task task;
    void (*on_known)(void *context, const struct arrival *arrival, struct problem refusal);
    void *context;
    TAILQ_HEAD(, check) inquiring; /* those whose user is unknown yet */
    int64_t unknown_count;
    struct offload *searcher; /* NULL until another user connects */
    _Atomic bool is_closing;
};

static struct problem refusal_for(const struct check *check, struct short_text *words)
{
    if (check->peer.kind == PEER_OTHER_USER && !check->is_descendant)
        return (struct problem){403, "Client Not Allowed", "http_request_denied",
                                "this port serves another user's command", ADVICE_STRANGER};
    if (check->peer.kind != PEER_UNTOLD)
        return (struct problem){0};
    snprintf(words->text, sizeof words->text, "cannot tell which user connects: %s",
             strerror(check->peer.error));
    return (struct problem){503, "Client Not Known", "proxy_internal_error", words->text,
                            ADVICE_UNTOLD_USER};
}

static void conclude(struct check *check)
{
    struct strangers *strangers = check->strangers;
    struct short_text words;
    descriptors_count(-1);
    strangers->unknown_count -= !check->arrival.is_late;
    check->arrival.is_anonymous = check->peer.kind == PEER_GONE;
    strangers->on_known(strangers->context, &check->arrival, refusal_for(check, &words));
    free(check);
}

static void run_search(struct job *job)
{
    struct check *check = CONTAINER_OF(job, struct check, search);
    check->is_descendant =
        !check->strangers->is_closing && os_descendant_holds_socket(check->peer.inode);
}

/* A descendant that has closed its socket meanwhile is not found, so the kernel is asked again. */
static void on_searched(struct job *job)
{
    struct check *check = CONTAINER_OF(job, struct check, search);
    struct strangers *strangers = check->strangers;
    if (check->is_descendant || strangers->is_closing) {
        conclude(check);
        return;
    }
    check->was_searched = true;
    check->inquiry = (struct inquiry){0};
    TAILQ_INSERT_TAIL(&strangers->inquiring, check, link);
    task_wake(&strangers->task);
}

static void inquire(struct check *check)
{
    struct strangers *strangers = check->strangers;
    check->peer = owners_identify_peer(check->arrival.fd, &check->inquiry);
    if (check->peer.kind == PEER_UNKNOWN_YET) {
        task_wake_at(&strangers->task, clock_now_ms() + INQUIRY_CHECK_MS);
        return;
    }
    TAILQ_REMOVE(&strangers->inquiring, check, link);
    bool needs_search = check->peer.kind == PEER_OTHER_USER && !check->was_searched;
    if (needs_search && !strangers->searcher)
        strangers->searcher = offload_new(strangers->task.loop);
    if (needs_search && strangers->searcher)
        offload_submit(strangers->searcher, &check->search);
    else
        conclude(check);
}

static void run_inquiries(struct task *task)
{
    struct strangers *strangers = CONTAINER_OF(task, struct strangers, task);
    for (struct check *check = TAILQ_FIRST(&strangers->inquiring), *next = NULL; check;
         check = next) {
        next = TAILQ_NEXT(check, link);
        inquire(check);
    }
}

struct strangers *strangers_new(struct loop *loop,
                                void (*on_known)(void *context, const struct arrival *arrival,
                                                 struct problem refusal),
                                void *context)
{
    struct strangers *strangers =
        xmemdup(&(struct strangers){.on_known = on_known, context}, sizeof *strangers);
    TAILQ_INIT(&strangers->inquiring);
    task_init(&strangers->task, loop, run_inquiries);
    return strangers;
}

void strangers_free(struct strangers *strangers)
{
    if (!strangers)
        return;
    strangers->is_closing = true;
    for (struct check *check = TAILQ_FIRST(&strangers->inquiring), *next = NULL; check;
         check = next) {
        next = TAILQ_NEXT(check, link);
        check->peer = (struct peer){PEER_UNTOLD, .error = ECANCELED};
        conclude(check);
    }
    offload_free(strangers->searcher);
    task_fini(&strangers->task);
    free(strangers);
}

void strangers_check(struct strangers *strangers, const struct arrival *arrival)
{
    struct check *check = xmalloc(sizeof *check);
    *check = (struct check){{run_search, on_searched}, strangers, *arrival};
    descriptors_count(+1);
    strangers->unknown_count += !arrival->is_late;
    TAILQ_INSERT_TAIL(&strangers->inquiring, check, link);
    inquire(check);
}

int64_t strangers_unknown_count(const struct strangers *strangers)
{
    return strangers->unknown_count;
}
