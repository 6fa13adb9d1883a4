/* Carries one request to an upstream, exactly once, and brings back the raw bytes of the answer.
 * A transport never retries, never resolves a name and keeps no timeout: those are the engine's,
 * and so is judging whether the answer is well-formed and whole. */
#pragma once

#include "retryd/http/body.h"
#include "retryd/io/spool.h"
#include "retryd/policy/failure.h"

/* Which kept-alive connection will do. */
enum freshness {
    CONNECTION_ANY,
    CONNECTION_YOUNG, /* idle for under a second: the request could not be sent again */
    CONNECTION_NEW,
};

/* Connections that serve one client and no other. It must outlive the transfers that use it. */
struct private_pool;

/* Only `body` and `pool` need to outlive transfer_start(). */
struct transfer_order {
    bool tls;
    const struct endpoint *endpoint;
    const struct address_list *addresses;
    struct slice method; /* empty: only connect, for transfer_take_socket() */
    struct slice target;
    struct slice fields; /* "Name: value" lines with CRLF; Host and the framing are among them */
    struct framing framing;
    struct spool *body; /* NULL unless the framing has content */
    enum freshness freshness;
    struct private_pool *pool; /* NULL: the shared one */
    int64_t connect_ms;        /* to share out among the addresses */
};

/* The owner reads these and takes from `inbox`. It is woken when any changes. */
struct transfer {
    struct buffer inbox;
    bool sent;   /* it has a connection, and from then on bytes may have left */
    bool reused; /* that connection had served before */
    bool ended;
    enum failure failure; /* why it ended, if that was not the end of the answer or a clean close */
    const char *why;
};

struct transport;

/* Up to `max_idle` connections are kept for reuse. */
struct transport *transport_new(struct loop *loop, int64_t max_idle);
/* Every transfer and private pool must be gone. */
void transport_free(struct transport *transport);

struct private_pool *private_pool_new(void);
void private_pool_free(struct private_pool *pool);

struct transfer *transfer_start(struct transport *transport, const struct transfer_order *order,
                                struct task *owner);
/* Call on each wake, after taking from the inbox. */
void transfer_run(struct transfer *transfer);
/* Sends no more of the body, and lets go of the spool. */
void transfer_stop_upload(struct transfer *transfer);
/* After a connect-only transfer has ended well. -1 if there is no descriptor to spare. */
int transfer_take_socket(struct transfer *transfer);
/* The connection is used again only if the transfer has ended and the owner found it `in_step`. */
void transfer_free(struct transfer *transfer, bool in_step);
