/* What we know about the connections in libcurl's pool, which it does not tell: which socket a
 * request is about to use, how long that has been idle, and whether it can be trusted. */
#pragma once

#include "retryd/base/address.h"

#include <uthash.h>

/* What libcurl does tell about a connection. */
struct link_key {
    int local_port;
    int remote_port;
    char remote_ip[48];
};

struct link {
    int fd;
    const void *opener; /* the transfer that opened it, until it is named */
    struct link_key key;
    bool named;
    struct address peer;
    int64_t users;      /* transfers */
    int64_t retired_ms; /* when it was to be replaced, or 0 */
    bool spoiled;
    bool multiplexed; /* HTTP/2 frames its messages itself, so nothing on it is stray */
    int64_t idle_since_ms;
    UT_hash_handle by_fd, by_key;
};

struct links {
    _Atomic int64_t *count;
    struct link *by_fd, *by_key;
};

void links_add(struct links *links, int fd, const void *opener);
void links_remove(struct links *links, int fd);
/* libcurl 7.88 closes a socket that never connected without telling us. This forgets `fd` if it is
 * still one of `opener` that was never named. */
void links_remove_unnamed(struct links *links, int fd, const void *opener);

/* If `fd` is still a socket of `opener`, and is the one with that key, files it under the key. */
struct link *links_name(struct links *links, int fd, const void *opener,
                        const struct link_key *key);
struct link *links_find(struct links *links, const struct link_key *key);

/* Whether the upstream has sent something, or closed, since the last response. */
bool link_has_stray_input(const struct link *link);

/* A transfer is done with it. A retired one is shut down with its last, and libcurl finds it dead.
 */
void link_leave(struct link *link, bool retires);
/* A retired one takes no more transfers. But libcurl offers no other while it lives, and each
 * refusal costs a handshake, so one that a long stream keeps open is put up with after a second. */
bool link_is_draining(const struct link *link);
