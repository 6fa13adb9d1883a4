/* One client connection: its requests one after another, HTTP/2, or a tunnel. It frees itself. */
#pragma once

#include "http1/reply.h"
#include "retryd/http1/request.h"
#include "retryd/http1/sniff.h"
#include "retryd/io/idle.h"
#include "transaction.h"
#include "tunnel/relay.h"

/* While the daemon drains, a connection with nothing under way is given this long to be used or
 * closed by its client. */
enum { DRAIN_IDLE_MS = 500 };
/* How much of an HTTP/1 client's input is read before it is needed. */
enum { READ_AHEAD_BYTES = 64 * 1024 };

enum client_state {
    CLIENT_READING_HEAD,
    CLIENT_BEING_SERVED,
    CLIENT_SPEAKING_HTTP2,
    CLIENT_DRAINING,  /* the response is complete; some is queued, or the request is unread */
    CLIENT_LINGERING, /* we have closed our side, and discard what still comes */
    CLIENT_SNIFFING,  /* a CONNECT has succeeded: what will the client speak? */
    CLIENT_GREETING,  /* it speaks TLS: what does its server say to the same hello? */
    CLIENT_DIALLING,  /* its tunnel is to be relayed, and may have no upstream yet */
    CLIENT_RELAYING,
    CLIENT_GONE,
};

struct client {
    struct task task;
    struct worker *worker;
    struct config *config; /* that of its latest request; `scope` points into it */
    struct stream stream;
    struct scope *scope; /* NULL on a plain proxy connection, where every byte counts */
    struct caller caller;
    struct affinity affinity;
    struct claim claim; /* of its request or tunnel */
    struct idler idler; /* while it has no claim, it may be closed to make room */
    int64_t since_ms;   /* when it entered its state */
    int64_t idle_ms;    /* how long this request's bodies, or the tunnel, may be silent */
    enum client_state state;
    bool reset;   /* the connection is to end with a reset */
    bool is_late; /* as in struct arrival */

    bool head_has_begun;
    bool owes_first_request; /* it has been shown our certificate, and has sent nothing since */
    size_t scanned;
    struct request request;
    struct body_decoder decoder;
    struct buffer content; /* decoded, and not yet in the spool */
    struct reply reply;
    struct transaction *transaction;

    struct tunnel tunnel;
    struct http2_connection *http2;
    _Atomic int64_t *counted_in;
    LIST_ENTRY(client) link;
};

/* Takes the descriptor. The caller has added one to `count` and to the room's clients, which its
 * end takes off again. */
struct client *client_new(struct worker *worker, const struct arrival *arrival,
                          _Atomic int64_t *count);
/* Ends and frees it now. A request under way gets `problem`. */
void client_close(struct client *client, const struct problem *problem);

/* client_state.c: what all states use. */

void client_enter(struct client *client, enum client_state state);
/* Takes up its worker's configuration, before a request. */
void client_follow_config(struct client *client);
/* Makes a transaction of `request`, however little of that there is, and has it served. */
struct transaction *client_begin_transaction(struct client *client);
void client_end_transaction(struct client *client, enum disposal disposal);
/* Answers with the problem where there is no request, or only a part of its head. */
void client_refuse(struct client *client, const struct problem *problem);
/* Goes on as if the client had sent a CONNECT, to which it wants no answer. */
enum implied_connect {
    IMPLIED_PLAIN,
    IMPLIED_GREETING,  /* as filters/tunnel.h says */
    IMPLIED_DECRYPTED, /* the client's TLS has been taken off, and the tunnel is to have ours */
};
void client_imply_connect(struct client *client, const char *target, enum implied_connect kind);
/* Has what is inside an intercepted client's TLS treated as a tunnel, since it may not be HTTP. */
void client_sniff_decrypted(struct client *client);
/* Makes the CONNECT's target the scope of the requests that follow, and ends the CONNECT. */
void client_look_inside(struct client *client, const struct host_port *name, bool tls);
/* Ends a CONNECT that has done its work, whatever has become of a dial. */
void client_drop_connect(struct client *client, enum disposal disposal);
/* As that, for one whose tunnel is looked into. Its requests count in its place. */
void client_absorb_connect(struct client *client);
/* Call it between requests. Says how the client's own server has ended their connection, if it has.
 */
struct rupture client_server_ending(struct client *client);
/* Whether a client that has ended its sending side no longer wants an answer. */
bool client_means_to_leave(const struct client *client);

/* The states, in the folders of their protocols. Each returns whether the client has moved on, so
 * that the next should run at once. */

bool client_read_head(struct client *client);
bool client_serve(struct client *client);
bool client_speak_http2(struct client *client);
bool client_sniff(struct client *client);
bool client_greet(struct client *client);
bool client_await_dial(struct client *client);
bool client_relay(struct client *client);

/* http1/pipeline.c */

/* Whether what follows in its input is another request. */
bool client_may_pipeline(const struct client *client);
/* Reads what follows a request that is being served. */
void client_read_ahead(struct client *client);
/* Parses the head that is next in the input, and returns its length. That is 0 if it is not whole
 * or not sound. Call request_fini() either way. */
size_t client_peek_request(struct client *client, struct request *request);
/* Whether the client has left, and may have requests behind its current one. Directly, the writes
 * among those would have arrived, so they are still served in turn. */
bool client_has_left_a_pipeline(const struct client *client);
/* The same, once the reads that are next have been dropped. Call it only for a client that wants no
 * more answers. */
bool client_skip_to_next_write(struct client *client);
/* Puts on record the first write that is lost as the current request ends the connection. */
void client_report_dropped_pipeline(struct client *client);

/* http1/early_answer.c */

/* Lets the rest of an upload that has had its answer into the spool, if a request to another server
 * may be behind it. */
void client_clear_way_for_next_request(struct client *client);
/* Whether a request has come that directly would have had a connection of its own. */
bool client_has_turned_elsewhere(struct client *client);

/* tunnel/interception.c */

/* Decides what becomes of a tunnel whose ClientHello has come. */
void client_take_hello(struct client *client, const struct hello *hello);
/* Notes why an intercepted client may have left before its first request. */
void client_explain_leaving(struct client *client);

/* These end each request under way with the problem, or if its response has begun, with a cut. */
void client_abort_http1(struct client *client, const struct problem *problem);
void client_abort_http2(struct client *client, const struct problem *problem);
/* Whether an HTTP/2 client has a request under way. */
bool client_has_streams(const struct client *client);
/* Whether an HTTP/2 client is done with a stream whose request is still going out. */
bool client_has_left_a_stream(const struct client *client);
/* When an upload of an HTTP/2 client has last moved, or 0. */
int64_t client_streams_moved_ms(const struct client *client);
