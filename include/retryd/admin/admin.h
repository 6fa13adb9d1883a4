/* The admin port: the dashboard, the JSON API, /metrics and /healthz. It runs on the main thread.
 */
#pragma once

#include "retryd/server/server.h"

struct admin;

/* What the admin port needs the daemon to do for it. */
struct admin_hooks {
    void *context;
    /* Adds `proxy`, `listeners` and `ca_dir` to the status. */
    void (*describe)(void *context, json_t *status);
    /* Returns the number of the reload that will read the files as they are now. May be NULL. */
    uint64_t (*reload)(void *context);
    /* Returns the address of the shard's port, which it opens if need be; or an unset one. */
    struct address (*open_shard_port)(void *context, const char *shard, struct buffer *why);
};

struct admin *admin_new(struct shared *shared, struct server *server, struct loop *loop,
                        const struct admin_hooks *hooks);
void admin_free(struct admin *admin);

/* Takes a listening socket. */
void admin_accept_from(struct admin *admin, int fd);
/* Answers the calls that wait for reload `number`. Takes `answer`, which has `error` if refused. */
void admin_answer_reload(struct admin *admin, uint64_t number, json_t *answer);
