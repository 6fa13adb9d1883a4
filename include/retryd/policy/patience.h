/* Learns how long apps wait for an answer, from the age at which they leave. An app is known by a
 * hash that covers the endpoint too. Zeroed, it knows of none. */
#pragma once

#include "retryd/base/units.h"

enum { MAX_KNOWN_APPS = 256 };

struct patience {
    struct app {
        uint64_t hash;
        int64_t left_ms;     /* when it last left, or 0 for a free place */
        int64_t age_ms;      /* of that request */
        int64_t patience_ms; /* 0 until two ages have agreed */
    } apps[MAX_KNOWN_APPS];
};

/* Notes that an app has left a request of age `age_ms` while retryd waited to retry. */
void patience_note_leaving(struct patience *patience, uint64_t app, int64_t age_ms, int64_t now_ms);

/* An app that leaves sooner than this teaches nothing: a person may have clicked on. */
enum { LEAST_PATIENCE_MS = 1000 };

/* Notes that an app has waited `age_ms` for an answer, which may disprove what was learnt. */
void patience_note_waiting(struct patience *patience, uint64_t app, int64_t age_ms, int64_t now_ms);

/* Returns the age by which the app's request needs an answer, or 0 if that is not known. */
int64_t patience_answer_by_ms(struct patience *patience, uint64_t app, int64_t now_ms);
