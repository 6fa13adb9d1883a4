/* A c-ares channel on the loop, which follows changes to resolv.conf. */
#pragma once

#include "retryd/base/address.h"
#include "retryd/io/watch.h"

#include <ares.h>
#include <sys/stat.h>

struct dns_channel {
    ares_channel ares;
    struct watch_set sockets;
    struct task task;
    struct address_list servers; /* empty: those in the file */
    const char *resolv_conf;
    struct stat seen;
    int64_t next_look_ms;
};

/* Returns c-ares' status. Call dns_channel_fini() whatever it is. */
int dns_channel_init(struct dns_channel *channel, struct loop *loop,
                     const struct address_list *servers, const char *resolv_conf);
void dns_channel_fini(struct dns_channel *channel);

/* If the file has changed, starts over with it, failing the queries under way, and returns true.
 * Looks once a second at most. */
bool dns_channel_refresh(struct dns_channel *channel);

/* `on_answer` may be called before this returns. */
void dns_channel_ask(struct dns_channel *channel, const char *name,
                     ares_addrinfo_callback on_answer, void *context);
