/* Request targets and URLs. The host is brought to one spelling, so that routes and breakers cannot
 * be sidestepped by another; the path and query are never touched. */
#pragma once

#include "retryd/base/address.h"
#include "retryd/base/buffer.h"

enum { MAX_HOST_LENGTH = 253, NO_PORT = -1 };

struct host_port {
    char host[MAX_HOST_LENGTH + 1]; /* lower case, no final dot; IPv6 in brackets */
    bool rooted;                    /* had a final dot: DNS search domains do not apply */
    int port;                       /* 0 to 65535, or NO_PORT */
    struct address literal;         /* for host_port_address() */
};

struct url {
    bool tls;
    struct host_port host_port;
    struct slice authority; /* as written */
    struct slice path;      /* with the query, as written; may be empty */
};

/* Parses "host", "host:port" or "[v6]:port". The three parsers return what is wrong, or NULL. */
const char *host_port_parse(struct slice text, int default_port, struct host_port *host_port);
/* Parses an absolute http or https URL. The slices in `url` point into `text`. */
const char *url_parse(struct slice text, struct url *url);
/* As url_parse(), for a request's target: a user name and password are dropped, not refused. */
const char *url_parse_target(struct slice text, struct url *url);

/* The host that the authority names, which in a tunnel need not be the one that is dialled. It is
 * the dialled one if the authority is no valid host, as gRPC's may be. */
struct host_port url_named_host(const struct url *url);

/* Gives the host's IP address, with the port. Returns false if the host is a name. */
bool host_port_address(const struct host_port *host_port, struct address *address);

/* Lists the addresses that are known without DNS: a literal address, or loopback for the names that
 * RFC 6761 6.3 reserves. Returns false if there are none. */
bool host_port_known_addresses(const struct host_port *host_port, struct address_list *list);

/* Whether a Host header has an address or localhost: a name that no web page's DNS can point here.
 */
bool host_header_is_local(struct slice value);

struct host_port_text {
    char text[MAX_HOST_LENGTH + 16];
};

bool host_port_equal(const struct host_port *a, const struct host_port *b);
/* "host:port". */
struct host_port_text host_port_format(const struct host_port *host_port);

/* What follows the question mark; empty if there is none. */
struct slice path_query(struct slice path);
/* Undoes the %XX escapes into `room`, which has the text's length and may be the text itself. */
struct slice url_unescape(struct slice text, char *room);
/* Writes a path for a log: printable, of bounded length, and without credentials or query values.
 */
void path_write_redacted(struct buffer *out, struct slice path);
