#include "retryd/io/relayed.h"

#include "retryd/base/thread.h"

#include <uthash.h>

enum { MAX_HOSTS = 1024, MAX_SHAPES = 8, MAX_WRITTEN_HOSTS = 20 };

#define SENTENCE "%s is relayed untouched, with no retries inside, because %s"

struct relayed_host {
    struct host_port_text name;
    char *why;
    bool relays_all;
    uint64_t shapes[MAX_SHAPES]; /* a ring */
    size_t shape_count;
    UT_hash_handle hh;
};

struct relayed_hosts {
    pthread_mutex_t lock;
    struct log *log;
    struct relayed_host *by_name; /* oldest first */
};

struct relayed_hosts *relayed_hosts_new(struct log *log)
{
    struct relayed_hosts *hosts = xcalloc(sizeof *hosts);
    pthread_mutex_init(&hosts->lock, NULL);
    hosts->log = log;
    return hosts;
}

static void free_host(struct relayed_host *host)
{
    free(host->why);
    free(host);
}

static void forget_oldest(struct relayed_hosts *hosts)
{
    struct relayed_host *oldest = hosts->by_name;
    HASH_DEL(hosts->by_name, oldest);
    free_host(oldest);
}

void relayed_hosts_clear(struct relayed_hosts *hosts)
{
    HOLD(&hosts->lock);
    FOR_EACH_TAKEN (host, hosts->by_name)
        free_host(host);
}

void relayed_hosts_free(struct relayed_hosts *hosts)
{
    relayed_hosts_clear(hosts);
    free(hosts);
}

static struct relayed_host *find(const struct relayed_hosts *hosts,
                                 const struct host_port *host_port)
{
    struct host_port_text name = host_port_format(host_port);
    struct relayed_host *host = NULL;
    HASH_FIND_STR(hosts->by_name, name.text, host);
    return host;
}

static bool covers(const struct relayed_host *host, uint64_t shape)
{
    for (size_t i = 0; i < MIN(host->shape_count, MAX_SHAPES); i++)
        if (host->shapes[i] == shape)
            return true;
    return host->relays_all;
}

void relayed_hosts_add(struct relayed_hosts *hosts, const struct host_port *host_port,
                       const char *why, struct relay_rule rule)
{
    HOLD(&hosts->lock);
    struct relayed_host *host = find(hosts, host_port);
    if (!host) {
        if (HASH_COUNT(hosts->by_name) == MAX_HOSTS)
            forget_oldest(hosts);
        host = xmemdup(&(struct relayed_host){host_port_format(host_port)}, sizeof *host);
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow HASH_DEL's new head
        HASH_ADD_STR(hosts->by_name, name.text, host);
        log_message(hosts->log, LOG_LEVEL_WARNING, SENTENCE, host->name.text, why);
    }
    free(host->why);
    host->why = xstrdup(why);
    host->relays_all |= rule.kind == RELAY_ALL;
    if (rule.kind == RELAY_SAME_SHAPE && !covers(host, rule.shape))
        host->shapes[host->shape_count++ % MAX_SHAPES] = rule.shape;
}

bool relayed_hosts_cover(struct relayed_hosts *hosts, const struct host_port *host_port,
                         uint64_t shape, struct buffer *why)
{
    HOLD(&hosts->lock);
    const struct relayed_host *host = find(hosts, host_port);
    if (!host || !covers(host, shape))
        return false;
    buffer_add_text(why, host->why);
    return true;
}

void relayed_hosts_write(struct relayed_hosts *hosts, struct buffer *out)
{
    HOLD(&hosts->lock);
    unsigned count = 0;
    for (const struct relayed_host *host = hosts->by_name; host && count < MAX_WRITTEN_HOSTS;
         host = host->hh.next, count++)
        buffer_printf(out, "\n" SENTENCE ".", host->name.text, host->why);
    if (count < HASH_COUNT(hosts->by_name))
        buffer_printf(out, "\nSo are %u more; --set log.level=warning names them all.",
                      HASH_COUNT(hosts->by_name) - count);
}
