/* The hosts that tls.intercept covers, but whose tunnels are relayed untouched, and why. Any thread
 * may use the table. */
#pragma once

#include "retryd/http/target.h"
#include "retryd/observe/log.h"

struct relayed_hosts;

struct relayed_hosts *relayed_hosts_new(struct log *log);
void relayed_hosts_free(struct relayed_hosts *hosts);
void relayed_hosts_clear(struct relayed_hosts *hosts);

/* Which later connections to the host are relayed with no new try. */
struct relay_rule {
    enum { RELAY_NONE, RELAY_ALL, RELAY_SAME_SHAPE } kind;
    uint64_t shape; /* as in struct tls_offer */
};

/* Logs the host, unless it is listed already. `why` completes "it is relayed because". */
void relayed_hosts_add(struct relayed_hosts *hosts, const struct host_port *host_port,
                       const char *why, struct relay_rule rule);
/* Whether a rule covers this connection. If so, adds the reason to `why`. */
bool relayed_hosts_cover(struct relayed_hosts *hosts, const struct host_port *host_port,
                         uint64_t shape, struct buffer *why);
/* Writes a line for each host, with a line break before it. */
void relayed_hosts_write(struct relayed_hosts *hosts, struct buffer *out);
