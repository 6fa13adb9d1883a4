/* The access record: one request, with all its attempts. It holds no body, credential or query
 * value, and all its text is printable ASCII. */
#pragma once

#include "retryd/base/address.h"
#include "retryd/base/buffer.h"
#include "retryd/observe/advice.h"
#include "retryd/policy/failure.h"
#include "retryd/policy/grpc_code.h"

#include "retryd/observe/json.h"

enum outcome {
    OUTCOME_OK,
    OUTCOME_RECOVERED,
    OUTCOME_FAILED,
    OUTCOME_REJECTED,
    OUTCOME_CANCELLED,
    OUTCOME_COUNT,
};

enum attempt_kind { ATTEMPT_FIRST, ATTEMPT_RETRY, ATTEMPT_HEDGE, ATTEMPT_RESUME, ATTEMPT_FALLBACK };

struct attempt_record {
    enum attempt_kind kind;
    int status;           /* 0 if no final head came */
    enum failure failure; /* with no status and no failure, the attempt was cancelled */
    enum grpc_code grpc_code;
    int64_t start_ms; /* since the request began */
    int64_t duration_ms;
    int64_t delay_ms; /* the wait before it */
    char *injected;   /* the fault or network that struck it, or NULL */
    enum delay_cause delay_cause;
};

/* A download can be resumed without end. Later attempts are counted but not listed. */
enum { MAX_LISTED_ATTEMPTS = 128 };

/* Owns its strings, any of which may be NULL. */
struct record {
    uint64_t id;
    int64_t unix_ms;
    struct address client;
    int status; /* 0 if the client got none */
    char *method, *url, *upstream, *route, *listener, *shard;
    char *request_id, *traceparent; /* as the client sent them */
    const char *version;            /* of the client's HTTP; not owned */
    enum outcome outcome;
    enum grpc_code grpc_code;
    bool has_grpc_code;
    bool is_cut;            /* the client stayed, but got no whole response */
    bool has_arrived;       /* with the rig on: the server got the whole request */
    bool gave_up_waiting;   /* the client left while retryd waited to retry */
    bool is_rescued;        /* the client got a success that it would not have had directly */
    bool is_stale;          /* the client got a stored answer, by retry.stale */
    const char *awaited;    /* if the client has left, what retryd was waiting for, as in "for an
                               answer"; not owned */
    int64_t retry_after_ms; /* the wait asked of the client; negative if none */
    enum reason reason;
    enum advice advice;
    enum delay_cause last_wait; /* set if the request ended during a wait */
    char *injected;             /* the last fault or network that struck it */
    char *detail;               /* what went wrong, in words */
    int64_t duration_ms;
    int64_t attempt_count;
    struct attempt_record *attempts;
    size_t listed;
};

const char *outcome_name(enum outcome outcome);

/* Whether the request has failed or was rejected. */
bool record_has_failed(const struct record *record);
/* Whether retryd has passed on an error that it saw no cause to retry, such as a 422. */
bool record_has_error_answer(const struct record *record);
/* Returns a deep copy. */
struct record record_copy(const struct record *record);
void record_fini(struct record *record);
/* Copies the attempt, with its text. */
void record_add_attempt(struct record *record, const struct attempt_record *attempt);
void record_set_detail(struct record *record, const char *detail);

/* Names the attempt's error. Returns NULL if the attempt got an answer and did not fail. */
const char *attempt_error_name(const struct attempt_record *attempt);

/* Writes the record as one line of text, without the time. */
void record_write_text(const struct record *record, struct buffer *out);
json_t *record_to_json(const struct record *record);
