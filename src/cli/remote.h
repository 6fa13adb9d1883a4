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
    int status;        /* for exit(): 0 until something has failed */
};

/* Finds the admin port, by --admin or else the configuration, and gets `path` as remote_call()
 * does. Call remote_fini() either way. */
json_t *remote_open(struct remote *remote, const struct invocation *invocation, const char *path);
void remote_fini(struct remote *remote);

/* Calls /api/v1/`path`. Takes `body`, which may be NULL. Returns NULL after a message. */
json_t *remote_call(struct remote *remote, const char *method, const char *path, json_t *body);
/* Escapes `text` for one segment of a path. The caller frees the result. */
char *remote_escape(const char *text);

/* Runs a command that is one API call, and prints the answer as JSON or with `print`. Returns the
 * exit status. */
int remote_command(const struct invocation *invocation, const char *method, const char *path,
                   json_t *body, void (*print)(const json_t *answer));
/* Like remote_command(), but adds to `body` the KEY=VALUE operands from index `first` on. */
int remote_command_with_pairs(const struct invocation *invocation, int first, const char *method,
                              const char *path, json_t *body, void (*print)(const json_t *));
