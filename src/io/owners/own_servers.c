#include "retryd/io/own_servers.h"

#include "retryd/base/memory.h"
#include "retryd/base/thread.h"
#include "retryd/os/peers.h"

#include <uthash.h>

enum { MAX_SERVERS = 4096 };

struct server_socket {
    struct address address;
    uint64_t inode;
    enum ownership ownership;
    UT_hash_handle hh;
};

struct own_servers {
    pthread_mutex_t lock;
    struct server_socket *by_address; /* oldest first */
};

struct search {
    struct job job;
    struct own_servers *servers;
    struct address address;
    uint64_t inode;
};

struct own_servers *own_servers_new(void)
{
    struct own_servers *servers = xcalloc(sizeof *servers);
    pthread_mutex_init(&servers->lock, NULL);
    os_adopt_orphans();
    return servers;
}

void own_servers_free(struct own_servers *servers)
{
    if (!servers)
        return;
    FOR_EACH_TAKEN (socket, servers->by_address)
        free(socket);
    free(servers);
}

static struct server_socket *find(const struct own_servers *servers, const struct address *address)
{
    struct server_socket *socket = NULL;
    HASH_FIND(hh, servers->by_address, address, address_size(address), socket);
    return socket;
}

static void run_search(struct job *job)
{
    const struct search *search = CONTAINER_OF(job, struct search, job);
    bool is_own = os_descendant_holds_socket(search->inode);
    HOLD(&search->servers->lock);
    struct server_socket *socket = find(search->servers, &search->address);
    if (socket && socket->inode == search->inode)
        socket->ownership = is_own ? SERVER_OWN : SERVER_FOREIGN;
}

static void on_searched(struct job *job)
{
    free(CONTAINER_OF(job, struct search, job));
}

static struct server_socket *add(struct own_servers *servers, const struct address *address)
{
    struct server_socket *socket = servers->by_address;
    if (socket && HASH_COUNT(servers->by_address) == MAX_SERVERS)
        HASH_DEL(servers->by_address, socket);
    else
        socket = xmalloc(sizeof *socket);
    *socket = (struct server_socket){*address};
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow HASH_DEL's new head
    HASH_ADD(hh, servers->by_address, address, address_size(address), socket);
    return socket;
}

enum ownership own_servers_ask(struct own_servers *servers, const struct address *address,
                               struct inquiry *inquiry, struct offload *offload)
{
    uint64_t inode = 0;
    if (!owners_find_listener(address, inquiry, &inode))
        return SERVER_UNKNOWN_YET;
    HOLD(&servers->lock);
    struct server_socket *socket = find(servers, address);
    if (!inode || (socket && socket->inode == inode))
        return socket ? socket->ownership : SERVER_FOREIGN;
    socket = socket ? socket : add(servers, address);
    socket->inode = inode;
    socket->ownership = SERVER_UNKNOWN_YET;
    struct search *search = xmalloc(sizeof *search);
    *search = (struct search){{run_search, on_searched}, servers, *address, inode};
    offload_submit(offload, &search->job);
    return SERVER_UNKNOWN_YET;
}
