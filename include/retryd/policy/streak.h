/* A run of failed requests, and whether it is an outage: the rule of failure_threshold = auto.
 * Zeroed, nothing has happened. */
#pragma once

#include "retryd/policy/track_record.h"

#include <stddef.h>

enum { MAX_SUSPECTS = 3, MAX_FAILED_IDENTITIES = 32 };

struct streak {
    struct track_record before; /* what preceded the run */
    bool has_succeeded;
    int64_t success_ms;
    int64_t failures;
    int64_t unconnected;             /* failures that got no connection */
    uint32_t suspects[MAX_SUSPECTS]; /* the distinct subjects of the other failures */
    size_t suspect_count;
    uint32_t identities[MAX_FAILED_IDENTITIES]; /* of the latest requests that failed; a ring */
    size_t identity_count;
};

void streak_add_success(struct streak *streak, int64_t now_ms);
/* Adds a failure. Its `subject` is a hash that tells apart the requests that share a breaker. */
void streak_add_failure(struct streak *streak, uint32_t subject, bool connected);
/* An outage says nothing about how often chance strikes, so the whole run counts as one failure. */
void streak_end_outage(struct streak *streak, int64_t now_ms);

/* An outage needs failures of `subjects` different subjects, or three without a connection. */
bool streak_is_outage(const struct streak *streak, size_t subjects, int64_t now_ms);
/* An identity is a hash of a request's method, URL and body. */
void streak_add_identity(struct streak *streak, uint32_t identity);
bool streak_has_identity(const struct streak *streak, uint32_t identity);
