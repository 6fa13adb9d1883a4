/* Talking to a running daemon. */
#pragma once

#include "cli.h"

#define WITH_REMOTE (WITH_CONFIG | WITH(FLAG_ADMIN) | WITH(FLAG_JSON))

struct remote {
    char *address;
    char *token; /* or NULL */
    struct buffer why_no_token;
    const char *shard; /* that each call is narrowed to, or NULL */
    struct loop *loop; /* if the daemon is in this process: it runs while a call waits */
    bool quiet;        /* print no message when a call fails */
    int status;        /* for exit(), after a call has failed */
};

/* Finds the admin port: --admin, or else the configuration's. False after a message. Call
 * remote_fini() either way. */
bool remote_init(struct remote *remote, const struct invocation *invocation);
void remote_fini(struct remote *remote);

/* `path` follows /api/v1/. Takes `body`, which may be NULL. NULL after a message. */
json_t *remote_call(struct remote *remote, const char *method, const char *path, json_t *body);
/* Text made fit for one segment of a path. The caller frees it. */
char *remote_escape(const char *text);

/* A whole command of one call: prints the answer as JSON, or with `print`. Returns the exit status.
 */
int remote_command(const struct invocation *invocation, const char *method, const char *path,
                   json_t *body, void (*print)(const json_t *answer));
/* Sends `body` with the operands from `first` on, which are KEY=VALUE, as further members. */
int remote_command_with_pairs(const struct invocation *invocation, int first, const char *method,
                              const char *path, json_t *body, void (*print)(const json_t *));
