/* The proxy's listening sockets, and the clients that come in on them. */
#pragma once

#include "retryd/engine/engine.h"
#include "retryd/server/interceptor.h"

struct server;

struct server *server_new(struct engine *engine);
/* Requests under way are answered with 503, or visibly cut. */
void server_free(struct server *server);

/* Needed before tls.intercept lists any host. It must outlive the server. */
void server_intercept_with(struct server *server, struct interceptor *interceptor);
/* Takes a socket from listen_on(). `listener` is NULL for the main port, and outlives the server.
 */
void server_accept_from(struct server *server, int fd, const struct listener *listener);

/* A listening socket, with `address` changed to the one that it got. -1 with the cause in `why`,
 * which names `key` as the setting to change. */
int listen_on(struct address *address, const char *key, struct buffer *why);
