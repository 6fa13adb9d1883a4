/* Shared by the parts of the exchange, in the order in which a request meets them:
 *   exchange.c     its life, and the driver of the steps
 *   sending.c      the steps up to an attempt's result
 *   judging.c      the verdict on that, and the waits that may follow
 *   relaying.c     the steps that give the answer
 *   joining.c      how a later answer continues the one that the client has
 *   racing.c       copies that race an attempt which has gone silent
 *   losers.c       attempts whose answers are not taken
 *   timing.c       its clocks and deadlines
 *   steering.c     which replica and which connection an attempt is to take
 *   bookkeeping.c  attempts and endings, for the breaker, the record and the metrics */
#pragma once

#include "attempt.h"
#include "retryd/engine/engine.h"
#include "retryd/http/resume.h"

enum step {
    STEP_OPEN,      /* take a lease on the upstream */
    STEP_ADMIT,     /* ask its queue and its breakers, or wait at them */
    STEP_SEND,      /* start an attempt */
    STEP_AWAIT,     /* the attempt is under way, and has no final head yet */
    STEP_JUDGE,     /* get the verdict on `last` */
    STEP_SET_ASIDE, /* keep an error response, in case nothing better comes */
    STEP_BACKOFF,
    STEP_REDIAL, /* wait for the upstream to take connections again */
    STEP_HOLD,   /* collect a small response before committing to it */
    STEP_COMMIT, /* give the response's head to the client */
    STEP_JOIN,   /* bring a later answer up to the first byte that the client lacks */
    STEP_RELAY,
    STEP_GIVE_UP,
    STEP_REPLAY, /* give the response that was kept */
    STEP_END,    /* the client has all of the body, and is told so */
    STEP_LINGER, /* the client is served; let the upload finish */
    STEP_OVER,
};

enum { HOLD_MS = 1000 };

/* The response that the client is getting. */
struct relay {
    struct resume resume;
    struct address source; /* that has sent it */
    int64_t resumed_at;    /* resume.next when the current attempt began, or -1 */
    int64_t most_held;     /* by any attempt, when it last met trouble */
};

struct exchange {
    struct call call;
    struct engine *engine;
    const struct order *order;
    char *added_key;

    struct demand demand;
    struct call_event event; /* a step that sets this has the driver stop, and give it */
    int64_t deadline_ms;     /* when traits.total_ms runs out */
    int64_t answer_by_ms;    /* as in struct situation */
    int64_t copied_ms;       /* when a copy was last asked for */
    int64_t opened_ms;       /* when it took its lease */
    int64_t step_until_ms;
    enum step step;
    enum outcome outcome; /* valid once `is_finished` is set */

    struct lease lease;
    struct evidence evidence; /* what the breakers are told if the exchange ends now */
    struct attempt *attempt;
    struct attempt *copies[MAX_COPIES - 1]; /* that race it, oldest first; or NULL */
    bool may_race, committed, is_finished;
    bool has_length;       /* the response that the client is getting declares one */
    bool could_have_held;  /* as in struct situation */
    bool is_live;          /* that is a stream of events, or has paused like one */
    bool lacks_percentile; /* as in struct situation; it stays as it is once a copy has gone */
    bool has_given_hints;  /* an interim response other than 100 */
    bool has_failed;       /* an error answer is passed on for want of a better one */
    bool has_met_refusal;  /* as in struct call_event */

    struct retry_state retry_state;
    struct verdict verdict; /* the latest */
    struct result last;     /* of the latest attempt, or refusal by the breaker */
    struct result cause;    /* the result of the latest real attempt, which is retried */
    int64_t next_delay_ms;
    enum attempt_kind next_kind;
    enum delay_cause next_delay_cause;
    bool wants_new_connection;
    bool has_turn;         /* keeps its turn from retry.pace while it waits at a breaker */
    int64_t queued_ms;     /* time in a queue is booked up to this moment; 0 if not queued */
    struct call *kept;     /* the latest error response that was read whole, or its FAILURE */
    struct avoided *tried; /* replicas that have failed this request, or NULL */
    struct relay *relay;   /* NULL until it has committed */
};

/* Each step returns the next. A step that returns itself has set `event` or asked to be woken. */
enum step step_open(struct exchange *exchange);
enum step step_admit(struct exchange *exchange);
enum step step_send(struct exchange *exchange);
enum step step_await(struct exchange *exchange);
enum step step_judge(struct exchange *exchange);
enum step step_set_aside(struct exchange *exchange);
enum step step_backoff(struct exchange *exchange);
enum step step_redial(struct exchange *exchange);
enum step step_hold(struct exchange *exchange);
enum step step_commit(struct exchange *exchange);
enum step step_join(struct exchange *exchange);
enum step step_relay(struct exchange *exchange);
enum step step_give_up(struct exchange *exchange);
enum step step_replay(struct exchange *exchange);
enum step step_end(struct exchange *exchange);
enum step step_linger(struct exchange *exchange);

/* exchange.c */
/* For each step, a bit mask of the steps that may follow it. */
extern const unsigned step_successors[STEP_OVER];

/* timing.c */
bool exchange_is_due(struct exchange *exchange, int64_t when_ms);
int64_t exchange_age_ms(const struct exchange *exchange);
/* The time at which an attempt that is still under way is ended. */
int64_t exchange_cutoff_ms(const struct exchange *exchange);
bool client_set_the_deadline(const struct exchange *exchange);
/* Whether to give the kept response now. Only an attempt that is safe to repeat is abandoned. */
bool app_is_about_to_leave(struct exchange *exchange);
/* Identifies the client's app. Returns 0 if its patience is not to be learnt or heeded. */
uint64_t exchange_app(const struct exchange *exchange);

/* judging.c */
struct situation situation_of(const struct exchange *exchange, const struct result *result);
/* `result` is NULL to ask for a copy. */
struct verdict get_verdict(struct exchange *exchange, const struct result *result);

/* losers.c */

/* Reads on in a response that may be kept. Returns whether more is to come that would still fit. */
bool read_aside(struct attempt *attempt);
/* Keeps the attempt's response if it is whole and small, in case nothing better comes. */
void keep_response(struct exchange *exchange, struct attempt *attempt);
/* Whether a copy is a hedge by the user's own hedge_after, and so an equal of the first. */
bool is_hedging(const struct exchange *exchange);
void drop_loser(struct exchange *exchange, struct attempt **loser);
void end_race(struct exchange *exchange);

/* joining.c */

/* Notes what the client is about to get, so that a later answer can continue it. */
void prepare_to_resume(struct exchange *exchange);
/* Reads on in a later answer. Returns whether that has reached the first byte that the client
 * lacks. It fails the attempt if the answer does not fit. */
bool catch_up(struct exchange *exchange, struct attempt *attempt);

/* racing.c */

/* Runs an attempt until it has a final head, has an interim response to give, or must wait. */
void await_head(struct exchange *exchange, struct attempt *attempt);
/* Runs the copies, and starts one that is due. Returns whether one has replaced the attempt. */
bool race(struct exchange *exchange);

/* steering.c */
void steer(struct exchange *exchange, struct steering *steering);
void steering_note_connected(struct exchange *exchange, const struct attempt *attempt);
/* Has later attempts prefer other addresses than this one's. */
void steering_note_tried(struct exchange *exchange, const struct attempt *attempt);
/* As that, for an attempt whose result may also count against its connection. */
void steer_away(struct exchange *exchange, struct attempt *attempt);

/* bookkeeping.c */
struct attempt *begin_attempt(struct exchange *exchange, enum attempt_kind kind);
/* Sends the request. Sending it again this way does not count as a new attempt. */
void send_attempt(struct exchange *exchange, struct attempt *attempt);
/* Adds the attempt to the record, and frees it. Does nothing if `*attempt` is NULL. */
void end_attempt(struct exchange *exchange, struct attempt **attempt);
/* Adds one to a metric of the upstream that attempts now go to. */
void count_for_upstream(struct exchange *exchange, enum metric metric, const char *value);
/* Gives `evidence` to the breakers. Does nothing if the exchange holds no permit. */
void settle_permit(struct exchange *exchange);
/* Sets the outcome, and ends the attempts and the lease. An opened tunnel keeps its lease. */
void finish(struct exchange *exchange, enum outcome outcome);
/* Finishes the exchange, and gives FAILURE. Copies `problem`, which may be NULL. */
enum step exchange_fail(struct exchange *exchange, enum outcome outcome,
                        const struct problem *problem);
