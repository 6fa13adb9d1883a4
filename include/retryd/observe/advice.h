/* What to change after a request has not ended well. Records, `explain`, `status`, `run` and the
 * dashboard all speak from this table. */
#pragma once

#include "retryd/policy/decide.h"

enum advice {
    ADVICE_NONE,
    ADVICE_KEY,
    ADVICE_APPEND,
    ADVICE_GRPC_CODES,
    ADVICE_CONDITIONAL,
    ADVICE_SINGLE_USE,
    ADVICE_SDK,
    ADVICE_LOOP,
    ADVICE_PACE,
    ADVICE_RETRIES,
    ADVICE_REACH,
    ADVICE_OUTAGE,
    ADVICE_WINDOW,
    ADVICE_TIME,
    ADVICE_OWN_LIMIT,
    ADVICE_LATER,
    ADVICE_SLOW,
    ADVICE_BUDGET,
    ADVICE_BREAKER,
    ADVICE_FORCED,
    ADVICE_BODY,
    ADVICE_RETRY_AFTER,
    ADVICE_STATUS,
    ADVICE_STATUS_AND_KEY,
    ADVICE_FORBIDDEN,
    ADVICE_CUT,
    ADVICE_HOLD,
    ADVICE_PACKS,
    ADVICE_LIVE,
    ADVICE_RESUME,
    ADVICE_TRUST,
    ADVICE_DENIED,
    ADVICE_STRANGER,
    ADVICE_ANONYMOUS,
    ADVICE_UNTOLD_USER,
    ADVICE_LOGIN,
    ADVICE_HEAD_SIZE,
    ADVICE_PARENT,
    ADVICE_MALFORMED,
    ADVICE_ROOM,
    ADVICE_REQUEST,
    ADVICE_APP_LEFT,
    ADVICE_INJECTED,
    ADVICE_RECORDING,
    ADVICE_STOPPING,
    ADVICE_DEAD_PORT,
    ADVICE_OWN_SERVER,
    ADVICE_EXCEPTED,
    ADVICE_COUNT,
};

enum change { CHANGE_SET, CHANGE_RAISE, CHANGE_ADD_STATUS };

struct advice_info {
    const char *sentence;
    /* The setting to change. It is NULL if no one setting would help, or if the change would make a
     * write repeatable: only the write's owner can know that this is safe. */
    const char *section, *key;
    enum change change;
    const char *value; /* the value to suggest; a user's own number is doubled instead */
};

const struct advice_info *advice_info(enum advice advice);
/* Returns advice on what to change, for a verdict that gives up. */
enum advice verdict_advice(const struct verdict *verdict, const struct situation *situation);
