#include "retryd/policy/result.h"

bool result_is_told_by_status(const struct result *result)
{
    return result->status >= 300 && result->failure != FAILURE_NOT_RESUMED;
}

bool result_is_error(const struct result *result)
{
    return result->failure || result->status >= FIRST_ERROR_STATUS || result->grpc_code;
}

bool result_is_network_failure(const struct result *result)
{
    if (result->failure == FAILURE_TLS)
        return result->rupture.kind != RUPTURE_NONE;
    return result->failure == FAILURE_MALFORMED ||
           (failure_info(result->failure)->network && result->failure != FAILURE_PARENT_FAILED);
}

int result_status(const struct result *result)
{
    return result->grpc_code == GRPC_UNAVAILABLE ? 503
           : result->is_throttled                ? 429
                                                 : result->status;
}

bool result_lost_the_answer(const struct result *result)
{
    /* A server may have acted before its 500. The other statuses say a gateway lost the answer. */
    int status = result->status;
    return result->failure != FAILURE_NONE || status == 500 || status == 502 || status == 504 ||
           status == 520 || status == 524;
}

bool result_blames_replica(const struct result *result)
{
    if (result->failure != FAILURE_NONE)
        return failure_info(result->failure)->network;
    int status = result_status(result);
    return (status >= 502 && status <= 504) || (status >= 520 && status <= 524);
}

static enum health health_of(const struct result *result, const struct breaker_policy *policy)
{
    if (result->failure == FAILURE_NONE || result_is_told_by_status(result))
        return status_set_has(&policy->statuses, result_status(result)) ? HEALTH_BAD : HEALTH_GOOD;
    if (!failure_info(result->failure)->network || result->is_collateral)
        return HEALTH_UNKNOWN;
    return result->sent ? HEALTH_BAD : HEALTH_UNREACHABLE;
}

struct evidence result_evidence(const struct result *result, const struct breaker_policy *policy)
{
    return (struct evidence){health_of(result, policy), result->duration_ms,
                             result_is_network_failure(result)};
}
