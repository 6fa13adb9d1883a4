/* Shared by the parts of the exchange:
 *   exchange.c   its life, and the driver of the steps
 *   sending.c    the steps that lead to an answer worth giving
 *   relaying.c   the steps that give it
 *   steering.c   which replica and which connection an attempt is to take
 *   rigging.c    where it meets the test rig
 *   accounts.c   attempts and endings, for the breaker, the log and the metrics */
#pragma once

#include "attempt.h"
#include "recording.h"
#include "retryd/engine/exchange.h"
#include "retryd/engine/upstream.h"

enum step {
    STEP_SABOTAGE,  /* the test rig's turn on the client side */
    STEP_ADMIT,     /* ask the breaker, or wait at it */
    STEP_AWAIT,     /* an attempt, and perhaps its hedge, is under way */
    STEP_SET_ASIDE, /* keep an error response, in case nothing better comes */
    STEP_BACKOFF,
    STEP_REDIAL, /* wait for the upstream to take connections again */
    STEP_HOLD,   /* collect a small response before committing to it */
    STEP_RELAY,  /* committed */
    STEP_SETTLE, /* the client is served; let the transport finish */
    STEP_OVER,
};

enum { HOLD_MS = 1000 };

struct exchange {
    struct engine *engine;
    struct task *owner;
    struct config *config;
    const struct request *request;
    struct reply *reply;
    struct session *session;

    const struct route *route;
    const struct policy *policy;
    struct traits traits;
    char *added_key;
    struct spool *body;

    enum step step;
    int64_t started_ms;
    int64_t deadline_ms;  /* of traits.total_ms */
    int64_t answer_by_ms; /* as in the situation */
    int64_t step_since_ms;
    int64_t step_until_ms;

    struct ticket ticket;
    struct attempt *attempt;
    struct attempt *hedge;

    struct history history;
    struct verdict verdict;     /* the latest */
    struct result last;         /* of the latest attempt, or refusal by the breaker */
    struct attempt_record next; /* the kind of the next attempt, and the wait before it so far */
    struct result cause;        /* the latest attempt's, which the next one is a retry of */
    struct response *kept;      /* the latest error response that was read whole */

    struct avoided *tried; /* NULL until an address of several has failed it */
    bool wants_new_connection;

    struct resume resume;
    struct address source; /* of the response that is being relayed */
    int64_t resumed_at;    /* resume.next when the current attempt began */
    struct stream *stream;

    struct injection sabotage; /* on the client side */
    int64_t relayed_bytes;
    uint64_t body_hash;

    struct record record;
};

/* Each step returns whether it has moved on, so that the next should run at once. */
bool step_sabotage(struct exchange *exchange);
bool step_admit(struct exchange *exchange);
bool step_await(struct exchange *exchange);
bool step_set_aside(struct exchange *exchange);
bool step_backoff(struct exchange *exchange);
bool step_redial(struct exchange *exchange);
bool step_hold(struct exchange *exchange);
bool step_relay(struct exchange *exchange);
bool step_settle(struct exchange *exchange);

/* exchange.c */
int64_t exchange_age_ms(const struct exchange *exchange);
/* When an attempt that is under way is ended. */
int64_t exchange_cutoff_ms(const struct exchange *exchange);
/* 0 if its app's patience is not to be learnt or heeded. */
uint64_t exchange_app(const struct exchange *exchange);

/* steering.c */
void steer_attempt(struct exchange *exchange, struct attempt_order *order);
/* Call after each run of an attempt. */
void steering_follow(struct exchange *exchange, struct attempt *attempt);
/* Leads what comes next away from the replica that has given this attempt's result. */
void steer_away(struct exchange *exchange, struct attempt *attempt);

/* sending.c */
/* Takes a ticket for the upstream that attempts now go to, or else ends the exchange. */
bool open_ticket(struct exchange *exchange);
/* Gets the verdict on the current attempt, which has failed or has its head, and acts on it. */
void judge_attempt(struct exchange *exchange);
/* Runs the current attempt against the deadline. */
void run_attempts(struct exchange *exchange);

/* relaying.c */
void accept_answer(struct exchange *exchange);
/* Ends it, with the best that there is to give. */
void give_up(struct exchange *exchange);

/* rigging.c; only with the rig on */
void rigging_begin(struct exchange *exchange);
void rigging_prepare_attempt(struct exchange *exchange, struct attempt_order *order);
void rigging_feel_outages(struct exchange *exchange);
/* Ends it by breaking the client's connection, with a reset or else as any cut does. */
void rigging_sever(struct exchange *exchange, enum reply_end end);
struct fault_action rigging_tunnel_fault(struct exchange *exchange);
void rigging_report(struct exchange *exchange, enum outcome outcome);

/* accounts.c */
struct attempt *begin_attempt(struct exchange *exchange, enum attempt_kind kind);
/* Lists and frees it. Does nothing with NULL. */
void end_attempt(struct exchange *exchange, struct attempt **attempt);
/* Adds one to a metric of the upstream that attempts now go to. */
void count_for_upstream(struct exchange *exchange, enum metric metric, const char *value);
void end_request(struct exchange *exchange, enum outcome outcome);
struct stamp stamp_of(const struct exchange *exchange);
