/* A tunnel stands for one connection. An affinity is where that rule lives: it holds the upstream
 * connections that belong to one client connection, and tells the client what becomes of them.
 *
 * They serve no other client, and have no idle limit. One is replaced only for a retry, and is then
 * closed before the next is opened. They end with the client's connection. When the server ends the
 * last of them, the client's connection is to end the same way. */
#pragma once

#include "retryd/base/address.h"
#include "retryd/io/stream.h"
#include "retryd/policy/failure.h"

/* Set `owner`, and zero the rest. The client then uses the common connections. */
struct affinity {
    struct task *owner;    /* the client's task, which is woken when there is news */
    bool is_exclusive;     /* the client stands for one connection, so the rule holds */
    bool is_multiplexed;   /* it speaks HTTP/2, so the end of an HTTP/1 connection is no news */
    struct address source; /* to dial from, or unset */

    /* The rest belongs to the transport. */
    bool has_logged_in;    /* by NTLM or Negotiate, which give any client connections of its own */
    LIST_HEAD(, tie) ties; /* newest first */
    struct stream *spare;
    uint64_t spare_identity; /* of the names in the handshake of a spare with TLS */
    struct rupture ending;
    struct tie *pinged;
};

/* Closes the connections that have served requests. None may be in use. */
void affinity_let_go(struct affinity *affinity);
/* Closes the spare too. It may be called again. */
void affinity_fini(struct affinity *affinity);

/* The spare is a connection that was made before the first request, which then takes it. */
void affinity_keep_spare(struct affinity *affinity, struct stream *stream);
/* Returns the spare, which is then the caller's, or NULL. */
struct stream *affinity_give_spare(struct affinity *affinity);
/* Whether the server has sent something on the spare that is no start of HTTP/2. */
bool affinity_server_speaks_first(struct affinity *affinity);

/* Call this on each wake between requests. Says how the server has ended the connection, if it has.
 */
struct rupture affinity_ending(struct affinity *affinity);

/* A client's HTTP/2 ping asks whether the server lives. It is not to be answered while
 * affinity_awaits_pong(). */
void affinity_ping(struct affinity *affinity);
bool affinity_awaits_pong(const struct affinity *affinity);
