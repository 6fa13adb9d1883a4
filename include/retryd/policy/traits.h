/* What a request is, and what follows from that for retrying it. */
#pragma once

#include "retryd/policy/policy.h"

/* What its protocol says of a POST. */
enum protocol_post {
    POST_UNKNOWN,
    POST_REPEATABLE, /* a second copy does no harm */
    POST_READ,
    POST_READ_IF_DOWNLOAD, /* repeatable, and its body says whether it only reads */
};

/* What a request is. Only a nonce in its body can change this once an attempt has begun. */
struct traits {
    bool read;        /* its method is safe (RFC 9110 9.2.1) */
    bool keyed;       /* it carries an idempotency key that the policy honours */
    bool needs_key;   /* retryd is to add such a key */
    bool appends;     /* a PUT that is a write like a POST */
    bool repeatable;  /* keyed, or by retry.methods, grpc_codes or safe_posts */
    bool conditional; /* a write with a precondition */
    bool single_use;  /* signed with a nonce, so that a second copy would be refused */
    bool hedgeable;
    bool names_download, fetches_pack; /* as in classify/downloads.h */
    bool is_wrapped;                   /* it is part of a job under `retryd run` */
    bool has_open_count; /* nobody has limited its retries, so a long window may hold more */
    bool is_retry_by_sdk;
    bool may_be_looping;     /* it gets one attempt, and no copy */
    bool is_safe_post;       /* it only reads, by its protocol or its body */
    bool grpc;               /* a call, whose deadline is declared and never moves */
    bool opens_for_requests; /* a CONNECT whose requests will each meet the breaker themselves */
    bool is_for_local_port;  /* where a refusal is the answer, unless the port has been up */
    enum protocol_post post;
    /* The policy's max_retries, or less if the client has asked for less. */
    int64_t max_retries;
    int64_t total_ms;   /* no wait or attempt begins after this long */
    int64_t cutoff_ms;  /* an attempt under way is ended after this long */
    int64_t connect_ms; /* for the DNS, TCP and TLS of one attempt */
};

/* Whether any result could lead to a second copy of the request, so its body is worth keeping. */
bool traits_may_need_replay(const struct traits *traits, const struct retry_policy *policy);
/* Whether a request may go out again whatever becomes of a copy that has been sent. */
bool traits_allow_repeat(const struct traits *traits);

bool traits_are_of_download(const struct traits *traits);
/* Whether the request waits out an outage behind a few probes, with no breaker and no budget. */
bool traits_ride_outages(const struct traits *traits, const struct retry_policy *policy);

/* Whether it gets the long window of policy/backoff.h. */
bool traits_are_patient(const struct traits *traits);
bool traits_hold_packs(const struct traits *traits, const struct retry_policy *policy);
