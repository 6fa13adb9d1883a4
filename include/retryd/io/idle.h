/* The count of open descriptors, and the idle connections that are closed when it runs short,
 * oldest first. Each loop closes its own. */
#pragma once

#include "retryd/io/loop.h"

/* Any thread may use these. Sockets of clients and upstreams count, and spool files and pipes. */
void descriptors_count(int change);
/* Whether the system would refuse one now. */
bool descriptors_are_gone(void);
/* Whether that is what an errno says. */
bool is_shortage(int error);

#define OUT_OF_DESCRIPTORS "retryd has run out of file descriptors"

struct room {
    int64_t descriptors;
    int64_t margin;  /* of those, which new clients leave to requests that have been let in */
    int64_t clients; /* connections */
};

void room_set(struct room room);
/* If these say no, idle connections are being closed, and the task is woken to ask again. */
bool room_for_descriptor(struct task *task);
bool room_for_client(struct task *task);
/* Whether one can be had for something that is only nice to have. */
bool room_is_ample(void);
void room_count_clients(int change);
int64_t room_clients(void);
/* How many idle connections have been closed to make some. */
int64_t room_evictions(void);

enum idler_kind {
    IDLER_UPSTREAM,
    IDLER_CLIENT,  /* which is spared at first, since it may be about to ask */
    IDLER_LEAVING, /* a client that has all that it will get */
    IDLER_KINDS,
};

/* Part of a connection. Zeroed, it is in use. */
struct idler {
    /* Frees the connection, or else returns false. NULL while it is in use. */
    bool (*evict)(struct idler *idler);
    int64_t since_ms;
    enum idler_kind kind;
    TAILQ_ENTRY(idler) link;
};

/* These do nothing if it is so already. */
void idler_rest(struct idler *idler, struct loop *loop, enum idler_kind kind,
                bool (*evict)(struct idler *idler));
void idler_rise(struct idler *idler, struct loop *loop);
