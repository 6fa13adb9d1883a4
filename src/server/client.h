/* One client connection: its requests one after another, or a tunnel. It frees itself. */
#pragma once

#include "retryd/engine/exchange.h"

enum client_state {
    CLIENT_READING_HEAD,
    CLIENT_BEING_SERVED,
    CLIENT_DRAINING,  /* the response is complete, and some of it is still queued */
    CLIENT_LINGERING, /* we have closed our side, and discard what still comes */
    CLIENT_TUNNELLING,
    CLIENT_GONE,
};

struct client_list {
    LIST_HEAD(, client) members;
    int64_t count;
};

struct client {
    struct task task;
    struct engine *engine;
    struct stream stream;
    enum client_state state;
    int64_t since_ms; /* in this state */
    int64_t idle_ms;  /* how long this request's bodies, or the tunnel, may be silent */
    bool reset;       /* on closing */

    size_t scanned;
    bool head_has_begun;
    struct request request;
    struct body_decoder decoder;
    int64_t body_wanted_ms; /* since when the client has had room to send */
    bool awaits_continue;   /* it owes no body until it hears from the upstream */
    struct reply reply;
    struct exchange *exchange;

    struct private_pool *pool;
    struct stream *upstream; /* of a tunnel */
    struct client_list *list;
    LIST_ENTRY(client) link;
};

/* Takes the descriptor. */
struct client *client_new(struct engine *engine, struct client_list *list, int fd);
/* Answers without reading a request, and closes. */
void client_turn_away(struct client *client, const struct problem *problem);
/* Ends and frees it now. A request under way gets `problem`. */
void client_close(struct client *client, const struct problem *problem);
