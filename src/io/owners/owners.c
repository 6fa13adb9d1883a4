#include "retryd/io/owners.h"

#include "retryd/base/thread.h"

#include "socket_list.h"

#include <errno.h>
#include <unistd.h>

/* One reading of the list may skip a socket, or fail for want of a descriptor. */
enum { MOST_READINGS = 3 };

static struct {
    enum socket_source source;
    pthread_mutex_t lock; /* for asking on `kernel` */
    int kernel;
    struct socket_list *list; /* with SOCKETS_LISTED */
} owners = {SOCKETS_UNTOLD, PTHREAD_MUTEX_INITIALIZER};

bool owners_start(struct buffer *why)
{
    owners.source = os_open_socket_source(&owners.kernel);
    if (owners.source != SOCKETS_LISTED)
        return true;
    owners.list = socket_list_new();
    return owners.list || complain(why, "cannot start a thread");
}

void owners_stop(void)
{
    if (owners.source == SOCKETS_DESCRIBED)
        close(owners.kernel);
    socket_list_free(owners.list);
    owners.list = NULL;
    owners.source = SOCKETS_UNTOLD;
}

/* An unset `remote` stands for a listener. */
static struct socket_ends ends_of(const struct address *local, const struct address *remote)
{
    struct sockaddr_in6 near = address_in_family(local, AF_INET6).v6;
    struct sockaddr_in6 far =
        address_is_set(remote) ? address_in_family(remote, AF_INET6).v6 : (struct sockaddr_in6){0};
    return (struct socket_ends){near.sin6_addr, far.sin6_addr, near.sin6_port, far.sin6_port};
}

static bool can_answer(struct inquiry *inquiry)
{
    if (!owners.list)
        return true;
    if (!inquiry->list)
        inquiry->list = socket_list_renew(owners.list);
    return socket_list_has_read(owners.list, inquiry->list);
}

/* Returns 0 or an errno value, as os_describe_socket() does. */
static int find(const struct address *local, const struct address *remote,
                struct socket_owner *owner)
{
    struct socket_ends ends = ends_of(local, remote);
    if (owners.list)
        return socket_list_find(owners.list, &ends, owner);
    HOLD(&owners.lock);
    return os_describe_socket(owners.kernel, &ends, owner);
}

/* The same for the socket at the other end of `fd`, with ENOTCONN if the peer has reset it. */
static int find_peer(int fd, struct socket_owner *owner)
{
    struct address ours = address_of_socket(fd);
    struct address theirs = address_of_peer(fd);
    int error = address_is_set(&theirs) ? find(&theirs, &ours, owner) : ENOTCONN;
    /* The reset may have come just now. */
    return error == ENOENT && !address_is_set((struct address[]){address_of_peer(fd)}) ? ENOTCONN
                                                                                       : error;
}

/* A closed socket may read as root's, whoever had it. */
static struct peer peer_of(const struct socket_owner *owner)
{
    if (owner->user ? owner->user == geteuid() : owner->inode != 0)
        return (struct peer){PEER_OUR_USER};
    return (struct peer){owner->inode ? PEER_OTHER_USER : PEER_GONE, owner->inode};
}

struct peer owners_identify_peer(int fd, struct inquiry *inquiry)
{
    struct socket_owner owner = {0};
    if (owners.source == SOCKETS_UNTOLD)
        return (struct peer){PEER_OUR_USER};
    if (!can_answer(inquiry))
        return (struct peer){PEER_UNKNOWN_YET};
    int error = find_peer(fd, &owner);
    if (!error)
        return peer_of(&owner);
    if (error == ENOTCONN)
        return (struct peer){PEER_GONE};
    if (owners.list && ++inquiry->misses < MOST_READINGS) {
        inquiry->list = socket_list_renew(owners.list);
        return (struct peer){PEER_UNKNOWN_YET};
    }
    if (error != ENOENT)
        return (struct peer){PEER_UNTOLD, .error = error};
    /* gVisor lists no socket that has been closed. */
    bool is_gone = owners.list && address_is_loopback((struct address[]){address_of_peer(fd)});
    return (struct peer){is_gone ? PEER_GONE : PEER_OUR_USER};
}

bool owners_peer_has_closed(int fd)
{
    struct socket_owner owner = {0};
    if (owners.source != SOCKETS_DESCRIBED)
        return !address_is_set((struct address[]){address_of_peer(fd)});
    int error = find_peer(fd, &owner);
    return error ? error == ENOTCONN || error == ENOENT : owner.inode == 0;
}

bool owners_peer_is_open(int fd)
{
    return owners.source == SOCKETS_DESCRIBED && !owners_peer_has_closed(fd);
}

bool owners_find_listener(const struct address *address, struct inquiry *inquiry, uint64_t *inode)
{
    struct socket_owner owner = {0};
    *inode = 0;
    /* Another machine's address is not worth a wait for the list. */
    if (owners.source == SOCKETS_UNTOLD ||
        (owners.list && !inquiry->list && !address_is_local(address)))
        return true;
    if (!can_answer(inquiry))
        return false;
    /* A listener on every address matches another machine's too. */
    if (find(address, &(struct address){0}, &owner) == 0 && address_is_local(address))
        *inode = owner.inode;
    return true;
}
