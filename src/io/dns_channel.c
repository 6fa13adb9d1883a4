#include "dns_channel.h"

#include "retryd/base/buffer.h"
#include "retryd/os/process.h"

/* A silent server is given up after 1 s + 2 s, within the default timeouts.connect. */
enum { FIRST_TIMEOUT_MS = 1000, TRIES = 2 };

static void watch_timeouts(struct dns_channel *channel)
{
    struct timeval wait;
    if (ares_timeout(channel->ares, NULL, &wait))
        task_wake_at(&channel->task, clock_now_ms() + wait.tv_sec * 1000 + wait.tv_usec / 1000 + 1);
}

static void run_timeouts(struct task *task)
{
    struct dns_channel *channel = CONTAINER_OF(task, struct dns_channel, task);
    ares_process_fd(channel->ares, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
    watch_timeouts(channel);
}

static void on_socket_ready(evutil_socket_t fd, short what, void *context)
{
    struct dns_channel *channel = context;
    ares_process_fd(channel->ares, what & EV_READ ? fd : ARES_SOCKET_BAD,
                    what & EV_WRITE ? fd : ARES_SOCKET_BAD);
    watch_timeouts(channel);
}

static void on_socket_state(void *context, ares_socket_t fd, int readable, int writable)
{
    watch_set_update(&((struct dns_channel *)context)->sockets, fd, readable, writable);
}

static int use_servers(ares_channel ares, const struct address_list *servers)
{
    struct buffer list = {0};
    for (size_t i = 0; i < servers->count; i++)
        buffer_printf(&list, "%s%s", i ? "," : "", address_format(&servers->items[i]).text);
    int status = list.len ? ares_set_servers_ports_csv(ares, buffer_text(&list)) : ARES_SUCCESS;
    buffer_clear(&list);
    return status;
}

/* Whether the file differs from when it was last looked at. */
static bool look_at_file(struct dns_channel *channel)
{
    struct stat before = channel->seen;
    struct stat *now = &channel->seen;
    if (stat(channel->resolv_conf, now) != 0)
        *now = (struct stat){0};
    return now->st_ino != before.st_ino || now->st_size != before.st_size ||
           os_modified_ns(now) != os_modified_ns(&before);
}

static int start(struct dns_channel *channel)
{
    struct ares_options options = {
        .timeout = FIRST_TIMEOUT_MS,
        .tries = TRIES,
        .sock_state_cb = on_socket_state,
        .sock_state_cb_data = channel,
        .resolvconf_path = (char *)channel->resolv_conf,
    };
    ares_channel fresh = NULL;
    int given = ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB | ARES_OPT_RESOLVCONF;
#ifdef ARES_OPT_QUERY_CACHE
    /* With a TTL of 0 it is off. It would keep an answer that the resolver has found stale. */
    given |= ARES_OPT_QUERY_CACHE;
#endif
    int status = ares_init_options(&fresh, &options, given);
    if (status != ARES_SUCCESS)
        return status;
    if (channel->ares)
        ares_destroy(channel->ares);
    channel->ares = fresh;
    return use_servers(fresh, &channel->servers);
}

int dns_channel_init(struct dns_channel *channel, struct loop *loop,
                     const struct address_list *servers, const char *resolv_conf)
{
    *channel = (struct dns_channel){
        .sockets = {loop, on_socket_ready, channel, NULL},
        .servers = *servers,
        .resolv_conf = resolv_conf,
    };
    task_init(&channel->task, loop, run_timeouts);
    look_at_file(channel);
    return start(channel);
}

void dns_channel_fini(struct dns_channel *channel)
{
    if (channel->ares)
        ares_destroy(channel->ares);
    watch_set_clear(&channel->sockets);
    task_fini(&channel->task);
}

bool dns_channel_refresh(struct dns_channel *channel)
{
    if (clock_now_ms() < channel->next_look_ms)
        return false;
    channel->next_look_ms = clock_now_ms() + SECOND_MS;
    return look_at_file(channel) && start(channel) == ARES_SUCCESS;
}

void dns_channel_ask(struct dns_channel *channel, const char *name,
                     ares_addrinfo_callback on_answer, void *context)
{
    /* Sorting would connect a UDP socket to each address. Both families are raced anyway. */
    struct ares_addrinfo_hints hints = {.ai_family = AF_UNSPEC, .ai_flags = ARES_AI_NOSORT};
    ares_getaddrinfo(channel->ares, name, NULL, &hints, on_answer, context);
    watch_timeouts(channel);
}
