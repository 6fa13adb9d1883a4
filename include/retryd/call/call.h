/* The one interface between the parts that a request passes through:
 *
 *     a protocol's server -> transaction -> filters -> engine -> filters -> transport
 *
 * A service starts a call for an order. Whoever has started the call takes events from it, pauses
 * it by saying so, and cancels it by freeing it. No call knows its neighbour's protocol. The events
 * are
 *
 *     CONNECTED? INTERIM* HEAD (DATA | FILLER)* END (CLOSED | TUNNEL)
 *
 * and FAILURE may come in place of any. After CLOSED, TUNNEL or FAILURE a call can only be freed.
 */
#pragma once

#include "retryd/call/order.h"
#include "retryd/http/response.h"

struct stream;

enum event_kind {
    EVENT_NONE,      /* nothing yet: the order's owner is woken when there may be more */
    EVENT_CONNECTED, /* the wait for an answer begins; delivery.h says what has been sent */
    EVENT_INTERIM,
    EVENT_HEAD,
    EVENT_DATA,
    EVENT_FILLER, /* DATA that another copy of the body need not have; only for the engine */
    EVENT_END,    /* the response is whole; the upload may still go on */
    EVENT_CLOSED, /* the upload is over as well */
    EVENT_TUNNEL, /* after a CONNECT or a 101 */
    EVENT_FAILURE,
};

/* A response that retryd makes itself. */
struct problem {
    int status;
    const char *phrase;
    const char *proxy_error;
    const char *explanation;
    enum advice advice;      /* if set, replaces the advice on record */
    int64_t retry_after_ms;  /* 0: no Retry-After */
    enum reason reason;      /* for Retryd-Reason; used only if the breakdown has `why` */
    bool allows_origin;      /* the response gets CORS headers */
    bool is_past_deadline;   /* the deadline that the client has declared has passed */
    bool closes;             /* an HTTP/1 connection takes no further request */
    bool is_network_failure; /* directly, the client would have had an error and no response */
};

struct breakdown {
    enum failure failure;
    bool dead_keepalive, is_collateral; /* as in struct result */
    const char *why; /* NULL from the engine, which has put its own words on record */
    const struct problem
        *problem; /* what the client is to get; without one, its connection breaks */
    struct rupture rupture;
};

/* What an event points to is valid until the next call_next(). */
struct call_event {
    enum event_kind kind;
    /* `outcome` and `has_met_refusal` are set only between the engine and the transaction. The
     * outcome comes with END and FAILURE, and with the HEAD of an answer already known to fail. */
    enum outcome outcome : 8;
    bool has_met_refusal; /* an attempt has had 401, 403, 404 or 410 */
    union {
        struct response *response; /* INTERIM, HEAD */
        struct {
            struct buffer *data; /* DATA: the taker must empty it */
            int64_t spliced;     /* bytes before `data` that went straight to the sink */
            int64_t held;        /* FILLER: how many more bytes of the body wait behind it */
        };
        struct {
            const struct fields *trailers; /* END */
            bool is_abrupt; /* the body has ended with its connection, without a close_notify */
        };
        struct stream *stream;             /* TUNNEL: now the taker's */
        const struct breakdown *breakdown; /* FAILURE */
    };
};

#define NO_EVENT ((struct call_event){EVENT_NONE})

/* What the taker wants of a call now. */
struct demand {
    bool paused;       /* no INTERIM or DATA now; the upload goes on */
    bool stops_upload; /* permanent: the call lets go of the request body */
    /* A body of declared length may be written straight to this stream. A filter that needs to see
     * the bytes does not pass the offer on. */
    struct stream *sink;
};

/* What is to become of a call's connection. A connection that is out of step is never kept. */
enum disposal {
    DISPOSAL_KEEP,      /* the connection has served well */
    DISPOSAL_KEEP_LAST, /* keep it, but offer other connections first */
    DISPOSAL_SHUN,      /* no other client is to meet it */
    DISPOSAL_CLOSE,     /* unless it is HTTP/2, which cannot get out of step */
    DISPOSAL_REPLACE,   /* HTTP/2 is closed too, once its other streams are over */
};

/* What the taker says as it frees a call. A filter passes it on. */
struct parting {
    enum disposal disposal;
    enum outcome outcome;         /* of a request whose call has given none yet */
    const struct problem *answer; /* what the client gets in place of a response, or NULL */
};

struct call {
    struct call_event (*next)(struct call *call, struct demand demand);
    void (*free)(struct call *call, struct parting parting);
};

struct service {
    struct call *(*start)(struct service *service, struct order *order);
};

static inline struct call *call_start(struct service *service, struct order *order)
{
    return service->start(service, order);
}

/* Call this on each wake, until it gives EVENT_NONE. A taker that stops sooner must wake itself. */
static inline struct call_event call_next(struct call *call, struct demand demand)
{
    return call->next(call, demand);
}

/* Does nothing with NULL. */
static inline void call_end(struct call *call, struct parting parting)
{
    if (call)
        call->free(call, parting);
}

/* As call_end(), for a call whose outcome is known or does not matter. */
static inline void call_free(struct call *call, enum disposal disposal)
{
    call_end(call, (struct parting){disposal, OUTCOME_CANCELLED});
}
