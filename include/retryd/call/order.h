/* An order is what a call is asked to do. The order and all that it points to outlive the call. */
#pragma once

#include "retryd/call/delivery.h"
#include "retryd/call/link.h"
#include "retryd/classify/fingerprint.h"
#include "retryd/classify/safe_posts.h"
#include "retryd/config/config.h"
#include "retryd/io/spool.h"
#include "retryd/observe/record.h"
#include "retryd/policy/decide.h"
#include "retryd/policy/replicas.h"

/* The client's connection, and what some services keep from one of its requests to the next. */
struct caller {
    const char *listener; /* NULL for the main port */
    struct address address;
    /* Three of the flags share a byte, since every waiting client has this. */
    bool is_captured : 1;       /* the client does not know that there is a proxy */
    bool is_anonymous : 1;      /* it has left before it was known to be our user's */
    bool skips_parent : 1;      /* without us it would have used none, and it may not use ours */
    bool was_rescued;           /* its tunnel has taken a retry to open */
    bool is_reused;             /* an earlier request has come on it */
    bool has_logged_in;         /* has used NTLM or Negotiate, which bind the connection */
    struct affinity *affinity;  /* belongs to the transport */
    struct link *link;          /* set by a filter, or NULL */
    struct claim *claim;        /* this request's slot and descriptors */
    struct claim *shared_claim; /* the claim of a multiplexed client socket, or NULL */
    char *shard;                /* in the Retryd-Shard of its CONNECT, or NULL */
    char *port_shard;           /* whose port it has come through, or NULL */
    char *user;                 /* in its latest Proxy-Authorization, or NULL */
};

void caller_fini(struct caller *caller);

/* Which kept-alive connections an attempt may use. */
enum freshness {
    CONNECTION_ANY,
    CONNECTION_YOUNG,  /* idle for under a second: the request could not be sent again */
    CONNECTION_UNUSED, /* as that, at an upstream whose kept-alive connections have lately died */
    CONNECTION_NEW,    /* to replace one that has failed */
};

/* How an attempt reaches its upstream: what the engine asks for, and what later services find. */
struct steering {
    enum freshness freshness;
    struct avoided *avoided;         /* or NULL */
    const struct address *favourite; /* to try before any other, or NULL */
    bool takes_only_favourite;

    struct delivery delivery;
    bool is_resolving;
    bool has_unsent; /* some of the request may still be queued for the socket */
    bool has_other_addresses;
    bool reused;
    struct address peer;        /* of the upstream itself, and so unset through a parent */
    struct address passed_over; /* an address that the dial tried first, in vain */
    char *injected;             /* the fault or network that has struck, or NULL */
};

/* What was learnt from the first MAX_INSPECTED_BYTES of a request's body. */
struct body_facts {
    /* The test rig sets these three before the body is looked into. */
    bool is_audited;
    bool decides_answer; /* the answer depends on the body, so the order waits for it */
    json_t *texts;       /* maps each text that a fault looks for to whether the body has it */

    struct post_facts post;
    bool were_awaited; /* the order was held until these facts were known */
    /* For the audit. */
    uint64_t hash;
    struct fingerprint fingerprint;
    bool is_fingerprinted, mentions_password;
};

/* Frees what the facts own, but not the struct itself. */
void body_facts_clear(struct body_facts *facts);

/* How far a request has come, over all its attempts. */
struct progress {
    struct delivery delivery;
    int attempts_begun, attempts_ended;
    int64_t upload_moved_ms;     /* when an attempt last took some of the body, or 0 */
    bool was_on_kept_connection; /* its latest attempt has taken a kept-alive connection */
    /* In a queue, or for the verdict on an attempt. An answer that is taken during the upload
     * clears it. */
    bool has_waited;
    bool was_answered;    /* its latest attempt has had a status, and a verdict */
    bool has_lost_answer; /* the test rig has kept an answer from arriving whole */
    bool is_going_out;    /* it is being inspected, or an attempt is dialling or uploading */
    bool needs_more_body; /* it can get no further with what has come of its body */
};

/* The filters before the engine may add to an order. Each attempt has its own copy. */
struct order {
    const struct request *request;
    struct spool *body; /* NULL if there is none. One call at a time reads it. */
    /* A copy of the body, for a replay, if it has come whole; or NULL. */
    const struct buffer *content;
    struct body_facts *facts; /* NULL unless the body is looked into */
    struct caller *caller;
    struct task *owner;    /* is woken when the call may have a new event */
    struct record *record; /* to describe what happens; nothing is decided by it */
    struct progress *progress;

    const struct config *config;
    const struct route *route; /* or NULL */
    const struct policy *policy;
    struct traits traits;
    char *shard;           /* of the test rig, or NULL */
    const char *partition; /* names a separate set of breakers and budgets, or NULL */
    int64_t started_ms;
    int64_t deadline_ms;  /* when traits.total_ms runs out */
    bool is_left_alone;   /* it gets one attempt, and a tunnel is not looked into */
    bool needs_no_server; /* a CONNECT whose requests the rig will answer */

    /* The engine sets these for each attempt. */
    bool is_fallback;
    bool is_anonymous; /* shows no client certificate */
    struct steering *steering;
};

/* Sets the route, the policy, the traits and the times from the request. */
void order_apply_config(struct order *order, const struct config *config);

/* Frees the body, the facts and the shard. Free the order's call first. */
void order_fini(struct order *order);
/* Notes that bytes of the request may be about to leave. Does nothing for a CONNECT. */
void order_note_sent(const struct order *order);
/* Whether its upstream is to be offered HTTP/2. */
bool order_prefers_http2(const struct order *order);
/* Where its connection is to end up. */
const struct host_port *order_destination(const struct order *order);
/* The parent proxy that it goes through, or NULL. */
const struct parent_url *order_parent(const struct order *order);
