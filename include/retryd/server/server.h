/* The proxy's listening sockets, and the workers that serve the clients who come in on them. The
 * main thread accepts, is the first worker, and is the only one to call these. */
#pragma once

#include "retryd/server/shared.h"

struct server;

/* `also_trusted` is as in struct transport_options. NULL with the cause in `why`. */
struct server *server_new(struct shared *shared, struct loop *loop,
                          const struct bundle *also_trusted, struct buffer *why);
/* Requests under way are answered with 503, or visibly cut. */
void server_free(struct server *server);

/* Takes a listening socket. `listener` is NULL for the main port, and outlives the server. If the
 * socket `lives_on` in a service manager, clients that wait on it are left for our successor. */
void server_accept_from(struct server *server, int fd, const char *listener, bool lives_on);

enum { MAX_SHARD_PORTS = 256 };

/* Takes a listening socket whose traffic is that shard's. Returns false, and leaves the socket, if
 * there are too many or descriptors are short. */
bool server_add_shard_port(struct server *server, int fd, const char *shard);
/* Returns an unset address if the shard has no port. */
struct address server_shard_port(const struct server *server, const char *shard);
/* Returns false if the shard has no port. Open connections go on. */
bool server_close_shard_port(struct server *server, const char *shard);

/* Takes a captured client's socket, and `upstream`, which is connected to `target` in its place, or
 * -1. `source` is the address that the client has bound, or unset. */
void server_take_captured(struct server *server, int fd, int upstream, const struct address *target,
                          const struct address *source);
/* From now on, only our own user and our descendants are let in. */
void server_keep_out_strangers(struct server *server);

/* Has every connection look at the configuration again. */
void server_announce(struct server *server);
/* Stops accepting. Each connection closes once it has nothing under way. */
void server_drain(struct server *server);
int64_t server_client_count(const struct server *server);

/* These say when a wrapped command runs. */
void server_note_command_start(struct server *server);
void server_note_command_end(struct server *server);

struct census {
    int64_t senders;    /* clients whose last words are still on their way */
    int64_t unfinished; /* those, and the ones with a request or a tunnel that is in use */
    int64_t moved_ms;   /* when a sender that may have left has last got further */
};

/* For use after its end. Each worker counts in the turn that server_check_liveness() gives it. */
struct census server_take_census(struct server *server);

/* Whether every worker has had a turn since the last call. */
bool server_check_liveness(struct server *server);
/* Asks each worker to answer to `number` in its next turn. Returns the highest number that all have
 * answered to. Numbers never fall. */
uint64_t server_call_roll(struct server *server, uint64_t number);
