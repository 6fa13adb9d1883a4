/* A loop and its clients. A client stays with one worker for its life, so nothing about a
 * connection needs a lock. The functions here are for the main thread. */
#pragma once

#include "access/auth.h"
#include "chain.h"

/* A connection that has just been accepted. */
struct arrival {
    int fd;
    struct address peer;
    const char *listener;  /* NULL for the main port */
    struct address target; /* where a captured connection was going, or unset */
    int upstream;          /* a socket that is connected to that target, or -1 in a replay */
    struct address source; /* that the captured socket was bound to, or unset */
    char *shard;           /* whose port it has come through, or NULL; the client takes it */
    bool is_anonymous;     /* as in struct caller */
    bool is_late;          /* it has come after the end of a wrapped command */
};

struct worker {
    struct shared *shared;
    struct config *config;
    struct chain chain;
    struct spool_store spools;
    struct authenticator *authenticator;
    LIST_HEAD(, client) clients;
    _Atomic int64_t load;        /* clients, and arrivals that are about to be */
    _Atomic int64_t turned_away; /* clients that only wait to read their refusal */
    _Atomic int64_t senders, unfinished, moved_ms; /* as in struct census, as of its latest turn */

    /* Only worker.c and upkeep.c use the rest. */
    struct task task, tidying;
    int64_t active_ms, moves;
    bool has_own_loop, has_thread;
    pthread_t thread;
    _Atomic bool stopping, is_called, has_news;
    _Atomic uint64_t roll_called, roll_answered;
    pthread_mutex_t arrivals_lock;
    struct buffer arrivals;
};

/* Without a `loop`, it gets one of its own and a thread. It fails with NULL and `why`. */
struct worker *worker_new(struct shared *shared, struct loop *loop,
                          const struct transport_options *options, struct buffer *why);
/* Returns once its thread, if it has one, has ended. */
void worker_stop(struct worker *worker);
/* It must be stopped. Requests under way are answered with 503, or visibly cut. */
void worker_free(struct worker *worker);

/* Takes the descriptor. */
void worker_hand_over(struct worker *worker, const struct arrival *arrival);
/* Has its clients look at what has changed in the daemon. */
void worker_announce(struct worker *worker);
/* Whether it has had a turn since the last call. */
bool worker_check_liveness(struct worker *worker);
/* As server_call_roll(). */
uint64_t worker_call_roll(struct worker *worker, uint64_t number);

/* census.c: sets `senders`, `unfinished` and `moved_ms`, on the worker's own thread. */
void worker_take_census(struct worker *worker);

/* upkeep.c: these are for the worker's own thread. */

/* Takes up the daemon's configuration, if that has been reloaded. */
void worker_follow_config(struct worker *worker);
/* Before each request. After sleep or a change of network, it forgets connections and names. */
void worker_follow_machine(struct worker *worker);
/* Has free memory go back to the system now and then, and once more when it has become quiet. */
void worker_note_activity(struct worker *worker);
/* The run function of `tidying`. */
void worker_run_tidying(struct task *task);
