#include "retryd/policy/traits.h"

bool traits_may_need_replay(const struct traits *traits, const struct retry_policy *policy)
{
    for (int status = FIRST_ERROR_STATUS; !traits->repeatable && status <= LAST_STATUS; status++)
        if (status_set_has(&policy->any_method_statuses, status))
            return true;
    return traits->repeatable || (traits->grpc && policy->grpc_codes);
}

bool traits_allow_repeat(const struct traits *traits)
{
    return traits->repeatable && !traits->conditional && !traits->single_use;
}

bool traits_are_of_download(const struct traits *traits)
{
    return traits->names_download &&
           (traits->read || traits->is_safe_post || traits->opens_for_requests);
}

bool traits_ride_outages(const struct traits *traits, const struct retry_policy *policy)
{
    return traits->is_wrapped && policy->strategy == STRATEGY_AUTO;
}

bool traits_hold_packs(const struct traits *traits, const struct retry_policy *policy)
{
    return traits->fetches_pack &&
           (policy->hold_packs == SWITCH_AUTO ? traits->is_wrapped
                                              : policy->hold_packs == SWITCH_ON) &&
           policy->resume && traits_allow_repeat(traits) && traits->max_retries;
}

bool traits_are_patient(const struct traits *traits)
{
    return traits->is_wrapped && traits_are_of_download(traits);
}
