/* The proxy's listening sockets, and the clients that come in on them. */
#pragma once

#include "retryd/engine/engine.h"

struct server;

struct server *server_new(struct engine *engine);
/* Requests under way are answered with 503, or visibly cut. */
void server_free(struct server *server);

/* Takes a socket from listen_on(). */
void server_accept_from(struct server *server, int fd);

/* A listening socket, with `address` changed to the one that it got. -1 with the cause in `why`,
 * which names `key` as the setting to change. */
int listen_on(struct address *address, const char *key, struct buffer *why);
