/* A private proxy in this process, and the environment that leads a command to it. */
#pragma once

#include "child.h"
#include "cli.h"
#include "retryd/daemon/capture.h"

#define WITH_SESSION (WITH_CONFIG | WITH(FLAG_INTERCEPT) | WITH(FLAG_CAPTURE) | WITH(FLAG_EXCEPT))

struct session {
    char *folder; /* which goes when it ends */
    struct launcher launcher;
    struct daemon daemon;
    struct wrapping wrapping; /* its `own_servers` may be set before the command starts */
    bool has_daemon, captures;
    int64_t cut; /* connections that outlasted the drain: captured ones, or those in use */
    struct capture_misses misses;
};

/* The next two return 0, or an exit status after a message. Call session_fini() either way. */
int session_init(struct session *session, const struct invocation *invocation);
/* `settings` are lines of SECTION.KEY=VALUE that override all others. */
int session_start_proxy(struct session *session, const struct invocation *invocation,
                        const char *settings);
void session_fini(struct session *session);

/* Runs the child, and serves it from any proxy until it has ended and what it has sent is passed
 * on. Returns its exit status. */
int session_run(struct session *session, struct child *child);
