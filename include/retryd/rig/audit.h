/* Watches how an app repeats requests after a failure, and names the classic mistakes. It keeps
 * hashes, never bodies or credentials, and is handed the time. Any thread may call it. */
#pragma once

#include "retryd/classify/fingerprint.h"
#include "retryd/config/rig.h"
#include "retryd/observe/json.h"

enum { MAX_WATCHED_REQUESTS = 4096, MAX_FINDINGS = 500, MAX_LISTED_ENDPOINTS = 2000 };

/* One request, as the app experienced it. */
struct observation {
    /* Covers the listener, method, URL, range and body. Its key may also come from a header. */
    struct fingerprint fingerprint;
    uint64_t exact;         /* a hash of the same parts, with nothing left out */
    uint64_t content;       /* a hash of the body alone, as the fingerprint has it */
    uint64_t credentials;   /* a hash of the secret headers */
    uint64_t user;          /* a hash of the Bearer or Basic credentials alone */
    bool has_true_key;      /* has an idempotency key, and not just a request id */
    bool is_read, is_write; /* a PUT, a DELETE and a login are neither */
    bool has_arrived;       /* the server has had the whole request */
    bool client_resends;
    unsigned ignored_rules; /* a bit for each rule that is not to judge it */
    const char *method, *url, *listener, *shard;
    const char *call; /* as call_kind_of() gives it; NULL if it is not to be listed */
    const char *upstream, *endpoint, *operation;
    int64_t unix_ms, start_ms, end_ms;
    int status;             /* 0: no whole response */
    int64_t retry_after_ms; /* negative: none */
};

struct audit;

struct audit *audit_new(void);
void audit_free(struct audit *audit);
/* Here and below, a shard of NULL means all. */
void audit_clear(struct audit *audit, const char *shard);

/* Call this for requests in the order in which they end. */
void audit_observe(struct audit *audit, const struct observation *observation);
json_t *audit_to_json(struct audit *audit, const char *shard);
