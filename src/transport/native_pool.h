/* Cleartext connections that are kept for another request. One is filed by both its address and
 * the name that it was opened for, and the one used last is offered first. */
#pragma once

#include "transfer.h"

/* Connections that the same requests may use. The pool has a common one. */
struct pool_group;
struct connection;

/* It keeps up to `max_idle`, and counts all its connections, in use or not, in `count`. */
struct pool *pool_new(struct loop *loop, int64_t max_idle, _Atomic int64_t *count);
/* These close the connections, none of which may be in use. */
void pool_free(struct pool *pool);

struct pool_group *pool_group_new(void);
void pool_group_free(struct pool_group *pool_group);

struct pool_place {
    struct pool_group *pool_group; /* NULL: the common one */
    struct address address;
    uint64_t name; /* a hash */
};

/* One that will do, now in use and waking `owner`, or NULL. */
struct connection *pool_take(struct pool *pool, const struct pool_place *place,
                             enum freshness freshness, struct task *owner);
/* Takes a new stream in, as a connection that is in use. */
struct connection *pool_adopt(struct pool *pool, const struct pool_place *place,
                              struct stream *stream);

struct stream *connection_stream(const struct connection *connection);
/* One that shows a sign of trouble is closed in any case. */
void connection_release(struct connection *connection, enum disposal disposal);
