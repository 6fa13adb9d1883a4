#include "retryd/policy/share.h"

#include <sys/param.h>

enum { SMALLEST_RESERVE = 16, LARGEST_RESERVE = 2048 };

enum share share_out(struct holdings holdings, int64_t wanted)
{
    int64_t reserve = MIN(MAX(holdings.total / 10, SMALLEST_RESERVE), LARGEST_RESERVE);
    int64_t left = holdings.total - holdings.used - wanted;
    if (left < 0)
        return SHARE_NONE_LEFT;
    if (left < reserve && holdings.by_upstream > left)
        return SHARE_UPSTREAM_HAS_ENOUGH;
    if (left < reserve / 8 && holdings.by_client > left)
        return SHARE_CLIENT_HAS_ENOUGH;
    return SHARE_GRANTED;
}
