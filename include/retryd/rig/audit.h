/* Watches how an app repeats requests after a failure, and names the classic mistakes. It keeps
 * hashes, never bodies or credentials, and is handed the time. Any thread may call it. */
#pragma once

#include "retryd/observe/json.h"

enum { MAX_WATCHED_REQUESTS = 4096, MAX_FINDINGS = 500 };

/* One request, as the app experienced it. */
struct observation {
    uint64_t identity;    /* a hash of listener, method, URL, range and body */
    uint64_t credentials; /* a hash of those headers */
    uint64_t key;         /* a hash of its idempotency key, or 0 */
    const char *method, *url, *listener;
    int64_t unix_ms, start_ms, end_ms;
    int status;             /* 0: no whole response */
    int64_t retry_after_ms; /* negative: none */
};

struct audit;

struct audit *audit_new(void);
void audit_free(struct audit *audit);
void audit_clear(struct audit *audit);

/* In the order in which they end. */
void audit_observe(struct audit *audit, const struct observation *observation);
json_t *audit_to_json(struct audit *audit);
