/* HTTP/1 connections that are kept for another request. Each is filed by its address and by
 * the name that it was opened for, and the one used last is offered first. */
#pragma once

#include "pool_key.h"

struct pool *pool_new(struct loop *loop, const struct transport_options *options);
/* These close the connections, none of which may be in use. */
void pool_free(struct pool *pool);
void pool_retire_all(struct pool *pool);

/* Returns a connection to that address, which now wakes the order's owner, or NULL. One that is too
 * old is closed, since its server may take only one at a time. */
struct connection *pool_take(struct pool *pool, const struct itinerary *itinerary,
                             const struct address *address);
/* Takes a new stream in, as a connection that is in use. */
struct connection *pool_adopt(struct pool *pool, const struct itinerary *itinerary,
                              const struct address *address, struct stream *stream);

struct stream *connection_stream(const struct connection *connection);
/* Takes a connection that is in use out of the pool, and returns its stream. */
struct stream *connection_detach(struct connection *connection);
/* Says which client alone may take a connection that is in use next. NULL stands for any. */
void connection_reserve(struct connection *connection, const struct affinity *client);
/* A connection that shows a sign of trouble is closed, whatever `disposal` says. */
void connection_release(struct connection *connection, enum disposal disposal);
