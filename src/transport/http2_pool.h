/* HTTP/2 connections to upstreams, which requests share. */
#pragma once

#include "transfer.h"

struct http2_pool *http2_pool_new(struct loop *loop, const struct transport_options *options);
/* No call or claim may be left. */
void http2_pool_free(struct http2_pool *pool);
void http2_pool_retire_all(struct http2_pool *pool);

/* Whether its upstream has shown within the last minute that it wants HTTP/1.1. */
bool http2_pool_was_refused(const struct http2_pool *pool, const struct transfer_order *order);

/* A call on a connection that has room and will do, or NULL. */
struct call *http2_pool_share(struct http2_pool *pool, const struct transfer_order *order);

/* A request's wish for a connection that does not exist yet. Zeroed, there is none. */
struct http2_claim {
    struct http2_origin *origin;
    struct task *owner;
    LIST_ENTRY(http2_claim) link;
};

/* Whether it is to dial. If not, another does, and the owner is woken when that has come to
 * something. */
bool http2_claim_dial(struct http2_claim *claim, struct http2_pool *pool,
                      const struct transfer_order *order);
void http2_claim_end(struct http2_claim *claim);

/* Takes a stream on which HTTP/2 is to be spoken, and gives the order's call on it. */
struct call *http2_pool_adopt(struct http2_pool *pool, const struct transfer_order *order,
                              const struct address *peer, struct stream *stream,
                              struct http2_claim *claim);
