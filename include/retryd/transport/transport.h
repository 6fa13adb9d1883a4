/* Carries one request to an upstream, exactly once, and brings back the raw bytes of the answer.
 * A transport never retries, never resolves a name and keeps no timeout: those are the engine's,
 * and so is judging whether the answer is well-formed and whole. */
#pragma once

#include "retryd/http/body.h"
#include "retryd/io/spool.h"
#include "retryd/io/stream.h"
#include "retryd/policy/failure.h"

enum { YOUNG_MS = 1000 };

enum transfer_purpose {
    TRANSFER_REQUEST,
    TRANSFER_UPGRADE, /* a request on a connection of its own, which a 101 turns into a stream */
    TRANSFER_TUNNEL,  /* just the connection */
};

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
    enum transfer_purpose purpose;
    bool tls, http2;
    bool only_curl;                       /* even where our own client would do */
    const struct endpoint *endpoint;      /* whose certificate is expected */
    const struct endpoint *dial;          /* `endpoint` itself, unless the client came by CONNECT */
    const struct parent_url *parent;      /* or NULL */
    const struct address_list *addresses; /* of the parent, or else of `dial` */
    size_t preferred; /* a kept-alive connection must lead to one of this many first addresses */
    int spare_socket; /* connected to `dial`, or -1. The transfer takes it. */
    const char *client_cert, *client_key; /* or NULL */
    struct slice method, authority, target;
    struct slice fields; /* "Name: value" lines with CRLF; Host and the framing are among them */
    struct framing framing;
    struct spool *body; /* NULL unless the framing has content */
    enum freshness freshness;
    struct private_pool *pool; /* NULL: the shared one */
    int64_t connect_ms;        /* to share out among the addresses */
};

/* The owner reads these and takes from `inbox`. It is woken when there may be news. */
struct transfer {
    const struct transfer_methods *methods;
    struct buffer inbox;
    bool sent;           /* it has a connection, and from then on bytes may have left */
    bool reused;         /* that connection had served before */
    struct address peer; /* where it leads */
    bool ended;
    enum failure failure; /* why it ended, if that was not the end of the answer or a clean close */
    const char *why;
    /* The owner may offer that the next `bypass_bytes` go straight to this stream, in place of the
     * empty inbox. A run that does so counts them down. */
    struct stream *bypass;
    int64_t bypass_bytes;
};

struct transport;

struct transport_options {
    int64_t max_idle;       /* connections to keep for reuse */
    const char *trust_path; /* the CAs to trust, or NULL for the system's; it must stay valid */
};

/* It counts its open connections, but for those of tunnels, in `connections`. */
struct transport *transport_new(struct loop *loop, const struct transport_options *options,
                                _Atomic int64_t *connections);
/* Every transfer and private pool must be gone. */
void transport_free(struct transport *transport);

struct private_pool *private_pool_new(void);
void private_pool_free(struct private_pool *pool);

struct transfer *transfer_start(struct transport *transport, const struct transfer_order *order,
                                struct task *owner);
/* Call on each wake, after taking from the inbox, and look at the transfer again afterwards. If it
 * has added input and that is not enough, call it again soon: no wake may come. */
void transfer_run(struct transfer *transfer, bool wants_input);
/* The owner has found the end of the answer. The transfer ends when the upload has. */
void transfer_end_answer(struct transfer *transfer);
/* Sends no more of the body, and lets go of the spool. */
void transfer_stop_upload(struct transfer *transfer);
/* After the transfer of a tunnel, or of an upgrade that got a 101, has ended well. What else was in
 * the inbox is the stream's first input. */
struct stream *transfer_take_stream(struct transfer *transfer);

/* What is to become of a transfer's connection. None is kept unless the transfer has ended. */
enum disposal {
    DISPOSAL_KEEP,      /* there was one whole answer, which did not ask for a close */
    DISPOSAL_KEEP_LAST, /* the same, but others are to be offered first */
    DISPOSAL_CLOSE,     /* unless it is HTTP/2, which cannot get out of step */
    DISPOSAL_REPLACE,   /* closed even then, once its other streams are over */
};

void transfer_free(struct transfer *transfer, enum disposal disposal);
