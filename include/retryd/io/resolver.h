/* Names to addresses, by the system's resolver or from dns.servers. Answers are cached for their
 * TTL, 30 s at most, and lookups of one name share a query. */
#pragma once

#include "retryd/config/config.h"
#include "retryd/io/loop.h"
#include "retryd/policy/failure.h"

struct resolver;
struct query;

struct lookup {
    bool done;
    enum failure failure;
    const char *why; /* with a failure */
    /* The members from here to `link` are private to the resolver. */
    int port;
    struct task *owner;
    struct query *query;
    LIST_ENTRY(lookup) link;

    struct address_list addresses; /* with the host_port's port; last, since few are ever set */
};

/* Returns NULL, with the cause in `why`, if c-ares cannot start. */
struct resolver *resolver_new(struct loop *loop, const struct dns_config *config,
                              struct buffer *why);
/* Every lookup must have ended. */
void resolver_free(struct resolver *resolver);

/* The lookup may be done on return. If not, the owner is woken when it is. */
void lookup_start(struct lookup *lookup, struct resolver *resolver,
                  const struct host_port *host_port, const struct alias_list *aliases,
                  struct task *owner);
/* Makes a lookup that is done, for an address that is known already. */
void lookup_give(struct lookup *lookup, const struct address *address);
/* Call this before the lookup's memory is freed, whether the lookup is done or not. */
void lookup_end(struct lookup *lookup);

/* Forgets a name whose addresses led nowhere, so that the next lookup asks the servers again. */
void resolver_forget(struct resolver *resolver, const struct host_port *host_port);
void resolver_forget_all(struct resolver *resolver);
