/* What to change after a request has not ended well. Records, `explain`, `status`, `run` and the
 * dashboard all speak from this table. */
#pragma once

#include <stdbool.h>

enum advice {
    ADVICE_NONE,
    ADVICE_KEY,
    ADVICE_GRPC_CODES,
    ADVICE_CONDITIONAL,
    ADVICE_SINGLE_USE,
    ADVICE_SDK,
    ADVICE_PACE,
    ADVICE_RETRIES,
    ADVICE_REACH,
    ADVICE_TIME,
    ADVICE_BUDGET,
    ADVICE_BREAKER,
    ADVICE_BODY,
    ADVICE_RETRY_AFTER,
    ADVICE_STATUS,
    ADVICE_FORBIDDEN,
    ADVICE_CUT,
    ADVICE_TRUST,
    ADVICE_DENIED,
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
    ADVICE_COUNT,
};

struct advice_info {
    const char *sentence;
    /* SECTION.KEY = VALUE, in which $METHOD and $STATUS are the request's; NULL if none would help.
     */
    const char *setting;
    bool may_repeat_write;
};

const struct advice_info *advice_info(enum advice advice);
