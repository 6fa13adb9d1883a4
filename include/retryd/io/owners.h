/* Tells who owns the sockets that retryd meets on this machine. Any thread may ask, and no call
 * blocks. Where the kernel can only list all sockets, an answer takes some milliseconds. */
#pragma once

#include "retryd/base/address.h"
#include "retryd/base/buffer.h"

/* The other functions work between these two. Starting fails with false and `why`. */
bool owners_start(struct buffer *why);
void owners_stop(void);

/* A question that is under way. Zero it, and pass it again after INQUIRY_CHECK_MS until there is an
 * answer. That answer is no older than the first asking. It needs no freeing. */
struct inquiry {
    uint64_t list; /* the number of the list of sockets that it waits for */
    int misses;
};

enum { INQUIRY_CHECK_MS = 1 };

struct peer {
    enum {
        PEER_UNKNOWN_YET,
        PEER_OUR_USER, /* or root, or on another machine, or on a system that never tells */
        PEER_OTHER_USER,
        PEER_GONE,   /* it has closed its socket, which is not known to have been our user's */
        PEER_UNTOLD, /* the kernel could not be asked */
    } kind;
    uint64_t inode; /* of another user's socket */
    int error;      /* why it is untold */
};

/* Says who is at the other end of a connection. */
struct peer owners_identify_peer(int fd, struct inquiry *inquiry);
/* Whether the peer has closed its socket, and not just its sending side. Returns false unless the
 * kernel tells that at once. */
bool owners_peer_has_closed(int fd);
/* Whether the peer still holds its socket. That too is false unless the kernel tells it at once. */
bool owners_peer_is_open(int fd);

/* Gives the inode of this machine's socket that takes connections to an address, or 0. Returns
 * false while that is unknown. One inquiry may serve for several addresses. */
bool owners_find_listener(const struct address *address, struct inquiry *inquiry, uint64_t *inode);
