#include "drain.h"

enum {
    SURVIVORS_GRACE_MS = 300, /* for the connections of a process that outlives the command */
    /* After the last sender has been seen, since one that pauses for a moment looks like none. */
    SENDERS_GRACE_MS = 500,
    CHECK_MS = 2,
};

struct drain {
    struct task task;
    struct server *server;
    struct launcher *launcher;
    struct census census;
    int64_t began_ms;
    int64_t timeout_ms; /* how long the senders may stand still */
    int64_t until_ms;   /* it moves on for as long as there are senders */
    int64_t latest_ms;  /* but not past this */
    bool has_said_why;
};

static void say_why(struct drain *drain)
{
    drain->has_said_why = true;
    fputs("retryd: still delivering what the command has sent; Ctrl-C gives up on it\n", stderr);
}

static void run_drain(struct task *task)
{
    struct drain *drain = CONTAINER_OF(task, struct drain, task);
    int64_t now_ms = clock_now_ms();
    bool is_counted = server_check_liveness(drain->server);
    drain->census = server_take_census(drain->server);
    if (launcher_is_to_stop(drain->launcher))
        drain->latest_ms = MIN(drain->latest_ms, now_ms + SURVIVORS_GRACE_MS);
    if (drain->census.senders)
        drain->until_ms = MAX(drain->until_ms, now_ms + SENDERS_GRACE_MS);
    bool is_done = !drain->census.senders && (server_client_count(drain->server) == 0 ||
                                              (is_counted && now_ms >= drain->until_ms));
    int64_t stalled_ms = MAX(drain->began_ms, drain->census.moved_ms) + drain->timeout_ms;
    if (is_done || now_ms >= MIN(stalled_ms, drain->latest_ms))
        loop_stop(task->loop);
    else if (!drain->has_said_why && drain->census.moved_ms >= drain->began_ms + drain->timeout_ms)
        say_why(drain);
    task_wake_at(task, now_ms + CHECK_MS);
}

int64_t drain_clients(struct daemon *daemon, const struct child *child, bool awaits_all)
{
    /* One that has taken a signal and ended well may have sent its last words on purpose. */
    bool was_stopped = child->was_told_to_stop && child->status != 0;
    int64_t timeout_ms = was_stopped ? 0 : daemon->shared.config->proxy.drain_timeout_ms;
    int64_t now_ms = clock_now_ms();
    struct drain drain = {
        .server = daemon->server,
        .launcher = child->launcher,
        .began_ms = now_ms,
        .timeout_ms = MAX(timeout_ms, SURVIVORS_GRACE_MS),
        .until_ms = now_ms + (awaits_all ? timeout_ms : SURVIVORS_GRACE_MS),
        .latest_ms = now_ms + (timeout_ms ? MAX(timeout_ms, HOUR_MS) : SURVIVORS_GRACE_MS),
    };
    server_note_command_end(daemon->server);
    task_init(&drain.task, daemon->loop, run_drain);
    task_wake(&drain.task);
    loop_run(daemon->loop);
    task_fini(&drain.task);
    return server_client_count(daemon->server) || drain.census.senders ? drain.census.unfinished
                                                                       : 0;
}
