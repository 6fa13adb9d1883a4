#include "curl_links.h"

#include "retryd/base/memory.h"
#include "retryd/io/idle.h"
#include "retryd/observe/clock.h"

#include <poll.h>

static struct link *find_by_fd(struct links *links, int fd)
{
    struct link *link = NULL;
    HASH_FIND(by_fd, links->by_fd, &fd, sizeof fd, link);
    return link;
}

void links_add(struct links *links, int fd, const void *opener)
{
    links_remove(links, fd);
    struct link *link = xcalloc(sizeof *link);
    link->fd = fd;
    link->opener = opener;
    ++*links->count;
    descriptors_count(+1);
    HASH_ADD(by_fd, links->by_fd, fd, sizeof fd, link);
}

static void unname(struct links *links, struct link *link)
{
    if (link && link->named) {
        HASH_DELETE(by_key, links->by_key, link);
        link->named = false;
    }
}

void links_remove(struct links *links, int fd)
{
    struct link *link = find_by_fd(links, fd);
    if (!link)
        return;
    unname(links, link);
    HASH_DELETE(by_fd, links->by_fd, link);
    free(link);
    --*links->count;
    descriptors_count(-1);
}

void links_remove_unnamed(struct links *links, int fd, const void *opener)
{
    const struct link *link = find_by_fd(links, fd);
    if (link && link->opener == opener)
        links_remove(links, fd);
}

struct link *links_name(struct links *links, int fd, const void *opener, const struct link_key *key)
{
    struct link *link = find_by_fd(links, fd);
    if (!link || link->opener != opener)
        return NULL;
    struct address local = address_of_socket(fd);
    if (address_port(&local) != key->local_port)
        return NULL;
    /* A dead connection that is still in the pool may have had the same ports. */
    unname(links, links_find(links, key));
    link->opener = NULL;
    link->key = *key;
    link->named = true;
    link->peer = address_of_peer(fd);
    HASH_ADD(by_key, links->by_key, key, sizeof *key, link);
    return link;
}

struct link *links_find(struct links *links, const struct link_key *key)
{
    struct link *link = NULL;
    HASH_FIND(by_key, links->by_key, key, sizeof *key, link);
    return link;
}

bool link_has_stray_input(const struct link *link)
{
    struct pollfd probe = {.fd = link->fd, .events = POLLIN};
    return poll(&probe, 1, 0) != 0;
}

void link_leave(struct link *link, bool retires)
{
    if (retires && !link->retired_ms)
        link->retired_ms = clock_now_ms();
    if (--link->users == 0 && link->retired_ms)
        shutdown(link->fd, SHUT_RDWR);
}

bool link_is_draining(const struct link *link)
{
    return link->retired_ms && (link->users == 0 || clock_now_ms() - link->retired_ms < SECOND_MS);
}
