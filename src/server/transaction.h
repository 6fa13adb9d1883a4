/* One request of a client, whichever protocol it speaks. A protocol's server makes it, feeds it the
 * request's body, and writes its events to the client. The transaction lets the request in, sends
 * it into the chain, and finishes its record. A refusal and an abort come as events too. */
#pragma once

#include "worker.h"

struct transaction {
    struct worker *worker;
    const struct config *config;
    struct order order;
    struct progress progress;
    struct record record;
    struct login login;
    struct breakdown *unanswered; /* a FAILURE of the call, without its problem; or NULL */
    const struct problem *answer; /* that a FAILURE has given the client; it belongs to the call */
    struct call *call;            /* NULL until it has started, and once the call has been ended */
    int64_t idle_ms;              /* how long either body may be silent */
    int64_t body_wanted_ms; /* since when the client has been free to send more, or FOREVER_MS */
    int64_t owed_until_ms;  /* how long a write goes on although its client has left */
    bool awaits_continue;   /* the client owes no body until it hears from the upstream */
    bool has_started, is_aborted;
    bool has_begun; /* the client has been given a final head */
    bool has_failed, is_on_record;
    bool is_rescued; /* as its record has said */
    bool is_quiet;   /* its record is not worth telling anyone */
};

/* The request need not have been understood. All that is given must outlive the transaction. */
struct transaction *transaction_new(struct worker *worker, const struct config *config,
                                    const struct request *request, struct caller *caller,
                                    struct task *owner);
/* It must be on record. Does nothing with NULL. */
void transaction_free(struct transaction *transaction, enum disposal disposal);

/* Checks the client and asks for its login. It refuses a request whose parser has found a flaw. */
void transaction_let_in(struct transaction *transaction, struct flaw flaw);
/* Call it on each wake. It is false while the login is pending. From then on there are events, and
 * the order has a body unless the request has none or was refused. */
bool transaction_start(struct transaction *transaction);

/* Whether the order has a body that is not whole yet. */
bool transaction_awaits_body(const struct transaction *transaction);
/* Moves as much of `content` into that body as may pass now. `trailers` is NULL until the client
 * has sent all. It aborts the request if the client is silent for too long, counted from
 * `answered_ms` at the earliest. Returns whether there is room for more. */
bool transaction_upload(struct transaction *transaction, struct buffer *content,
                        const struct fields *trailers, int64_t answered_ms);

/* Call it on each wake once the client has left. It returns whether the request goes on for now. A
 * write does during its first dial and upload, since directly it would have arrived. */
bool transaction_outlives_client(struct transaction *transaction);

/* Whether some of an unfinished body has yet to go out. Directly, the server would get that much,
 * though the client has left. */
bool transaction_has_more_to_send(const struct transaction *transaction);

/* Whether the request is going out, or has left so lately that it may be unread. */
bool transaction_is_being_delivered(const struct transaction *transaction);

/* As call_next(). The record then has what the client is to be told. */
struct call_event transaction_next(struct transaction *transaction, struct demand demand);
/* Ends the call. The next event is a FAILURE with the problem, or CLOSED if the client has its
 * answer. */
void transaction_abort(struct transaction *transaction, struct problem problem);

/* Puts it on record, once only. Call it when END, TUNNEL or FAILURE has been written. */
void transaction_record(struct transaction *transaction);
/* Ends the call and puts it on record, for a server that will take no more events. */
void transaction_stop(struct transaction *transaction, enum outcome outcome, const char *why);
