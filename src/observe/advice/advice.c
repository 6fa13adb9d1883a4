#include "retryd/observe/advice.h"

static const struct advice_info table[ADVICE_COUNT] = {
    [ADVICE_KEY] = {"Have the app send an Idempotency-Key header, or if a repeat does no harm, add "
                    "the method to retry.methods in a route."},
    [ADVICE_APPEND] = {"This PUT appends, and so counts as a POST. If a second copy does no harm, "
                       "add POST to retry.methods in a route."},
    [ADVICE_GRPC_CODES] = {"If the call may run twice, list its status in retry.grpc_codes in a "
                           "route, or send an idempotency-key."},
    [ADVICE_CONDITIONAL] = {"Have the app read the resource again before it retries, since a "
                            "repeat under a precondition could get a false 412."},
    [ADVICE_SINGLE_USE] = {"Have the app sign the request afresh for a retry, since the nonce that "
                           "it sent is spent."},
    [ADVICE_SDK] = {"Raise the SDK's own number of retries, since retry.max_retries applies only "
                    "to its first try."},
    [ADVICE_LOOP] = {"Look for a loop among the services that use this proxy, and in parent.url."},
    [ADVICE_PACE] = {"Set retry.pace = on in a route, so that requests keep to the rate limit.",
                     "retry", "pace", CHANGE_SET, "on"},
    [ADVICE_RETRIES] =
        {"If the upstream is only slow to recover and the app can wait, raise retry.max_retries.",
         "retry", "max_retries", CHANGE_RAISE, "8"},
    [ADVICE_REACH] = {"Check that the upstream is up and its name is right."},
    [ADVICE_OUTAGE] = {"Check that the upstream is up and its name is right, or raise retry.window "
                       "to ride out longer outages.",
                       "retry", "window", CHANGE_RAISE, "2m"},
    [ADVICE_WINDOW] =
        {"If the upstream is only slow to recover and the app can wait, raise retry.window.",
         "retry", "window", CHANGE_RAISE, "2m"},
    [ADVICE_TIME] = {"If the app can wait longer, raise timeouts.total.", "timeouts", "total",
                     CHANGE_RAISE, "15m"},
    [ADVICE_OWN_LIMIT] = {"The app has set this limit itself: raise its timeout, Retryd-Timeout or "
                          "Retryd-Max-Retries."},
    [ADVICE_LATER] = {"The upstream asks for a longer wait than one request may take, so have the "
                      "app come back later."},
    [ADVICE_SLOW] = {"Give the app a longer timeout, or find out why the upstream is slow."},
    [ADVICE_BUDGET] = {"If the upstream can bear more retries, raise retry.budget.", "retry",
                       "budget", CHANGE_RAISE, "50%"},
    [ADVICE_BREAKER] =
        {"To queue requests until the upstream is back, set breaker.when_open = wait.", "breaker",
         "when_open", CHANGE_SET, "wait"},
    [ADVICE_FORCED] = {"This breaker has been forced open; `retryd breaker HOST:PORT auto` or Auto "
                       "on the dashboard undoes that."},
    [ADVICE_BODY] =
        {"Raise limits.replay_body or limits.spool_total, and make room in limits.spool_dir."},
    [ADVICE_RETRY_AFTER] =
        {"If the app can wait as long as the upstream asks, raise retry.max_retry_after.", "retry",
         "max_retry_after", CHANGE_RAISE, "2m"},
    [ADVICE_STATUS] = {"If this status passes by itself, add it to retry.statuses.", "retry",
                       "statuses", CHANGE_ADD_STATUS},
    [ADVICE_STATUS_AND_KEY] =
        {"If this status passes by itself, add it to retry.statuses, and have the app send an "
         "Idempotency-Key header or add the method to retry.methods in a route."},
    [ADVICE_FORBIDDEN] = {"Mend the request or the server, whose should-retry or pushback header "
                          "says that a retry would not help."},
    [ADVICE_CUT] = {"Have the app ask again, or have the server send the same bytes each time, "
                    "with a strong ETag."},
    [ADVICE_HOLD] =
        {"No later answer could continue this body, so raise retry.hold_response above its size to "
         "have it retried unseen.",
         "retry", "hold_response", CHANGE_RAISE, "4MiB"},
    [ADVICE_PACKS] = {"A git pack differs each time, so set retry.hold_packs = on to have it asked "
                      "for again unseen.",
                      "retry", "hold_packs", CHANGE_SET, "on"},
    [ADVICE_LIVE] = {"A live stream cannot be continued, so have the app open it again."},
    [ADVICE_RESUME] = {"To have a cut response continued, set retry.resume = on.", "retry",
                       "resume", CHANGE_SET, "on"},
    [ADVICE_TRUST] = {"Name the upstream's CA in tls.trust, renew its certificate, or give a route "
                      "the client_cert that it wants."},
    [ADVICE_DENIED] = {"If this is meant to pass, change proxy.deny_targets, "
                       "proxy.remote_loopback, proxy.allow_clients or a listener's names."},
    [ADVICE_STRANGER] =
        {"Have the wrapped command start that program, or give it a daemon of its own."},
    [ADVICE_ANONYMOUS] = {"Have the app wait for the answer before it closes the connection."},
    [ADVICE_UNTOLD_USER] = {"Mount /proc, or load the kernel's tcp_diag module."},
    [ADVICE_LOGIN] = {"Send Proxy-Authorization for a user in proxy.auth_file."},
    [ADVICE_HEAD_SIZE] = {"Send fewer headers, or raise limits.max_header_size.", "limits",
                          "max_header_size", CHANGE_RAISE, "256KiB"},
    [ADVICE_PARENT] =
        {"Check the address and the credentials in parent.url, or add the host to parent.bypass."},
    [ADVICE_MALFORMED] =
        {"Mend the server, whose answer cannot be passed on safely, or add the host to no_proxy."},
    [ADVICE_ROOM] = {"Raise the bound that `retryd status` shows as full: limits.memory, "
                     "max_connections, max_upstreams or the descriptors."},
    [ADVICE_REQUEST] = {"Mend the request as the detail says, or add the host to no_proxy."},
    [ADVICE_APP_LEFT] = {"Give the app a longer timeout, or set timeouts.total below it so that "
                         "the app sees the upstream's answer."},
    [ADVICE_INJECTED] = {"The test rig caused this: see `retryd fault list` and `retryd network`, "
                         "or set rig.enabled = off."},
    [ADVICE_RECORDING] =
        {"Record it again, or list the parameters that differ in rig.replay_ignore."},
    [ADVICE_STOPPING] =
        {"Raise proxy.drain_timeout, so that requests can finish before retryd stops.", "proxy",
         "drain_timeout", CHANGE_RAISE, "1m"},
    [ADVICE_DEAD_PORT] = {"Check the port, and that its server is started before it is asked."},
    [ADVICE_OWN_SERVER] = {"The command itself started this server, so it was left alone; give "
                           "--own-servers to have it retried."},
    [ADVICE_EXCEPTED] = {"This host was left alone; take it out of --except to have it retried."},
};

const struct advice_info *advice_info(enum advice advice)
{
    return &table[advice];
}

static enum advice for_unsafe(const struct situation *s)
{
    if (s->traits.single_use)
        return ADVICE_SINGLE_USE;
    if (s->traits.grpc)
        return ADVICE_GRPC_CODES;
    if (s->traits.repeatable)
        return ADVICE_CONDITIONAL;
    return s->traits.appends ? ADVICE_APPEND : ADVICE_KEY;
}

static enum advice for_cut(const struct situation *s)
{
    const struct retry_policy *retry = &s->policy->retry;
    if (s->is_live)
        return ADVICE_LIVE;
    if (!retry->resume)
        return ADVICE_RESUME;
    if (!s->traits.max_retries)
        return max_retries(retry) ? ADVICE_OWN_LIMIT : ADVICE_RETRIES;
    if (s->traits.fetches_pack)
        return traits_hold_packs(&s->traits, retry) ? ADVICE_CUT : ADVICE_PACKS;
    return s->could_have_held ? ADVICE_HOLD : ADVICE_CUT;
}

static enum advice for_lack_of_time(const struct verdict *verdict, const struct situation *s)
{
    if (verdict->limit == LIMIT_WINDOW)
        return ADVICE_WINDOW;
    bool is_ours = verdict->limit == LIMIT_TOTAL &&
                   s->traits.total_ms == total_timeout_ms(&s->policy->timeouts);
    return is_ours ? ADVICE_TIME : ADVICE_OWN_LIMIT;
}

static enum advice for_long_hint(const struct verdict *verdict, const struct situation *s)
{
    if (s->result->retry_after_ms >= s->time_left_ms)
        return for_lack_of_time(&(struct verdict){.limit = LIMIT_TOTAL}, s) == ADVICE_TIME
                   ? ADVICE_LATER
                   : ADVICE_OWN_LIMIT;
    if (verdict->limit == LIMIT_PATIENCE)
        return ADVICE_OWN_LIMIT;
    /* retry.max_retry_after lifts only a window that is `auto`. */
    return verdict->limit == LIMIT_WINDOW && s->policy->retry.window_ms != SETTING_AUTO
               ? ADVICE_WINDOW
               : ADVICE_RETRY_AFTER;
}

static enum advice for_permanent(const struct situation *s)
{
    static const enum advice by_failure[FAILURE_COUNT] = {
        [FAILURE_NO_SUCH_HOST] = ADVICE_REACH,     [FAILURE_CERTIFICATE] = ADVICE_TRUST,
        [FAILURE_MALFORMED] = ADVICE_MALFORMED,    [FAILURE_HEAD_TOO_LARGE] = ADVICE_HEAD_SIZE,
        [FAILURE_PARENT_REFUSED] = ADVICE_PARENT,  [FAILURE_DENIED] = ADVICE_DENIED,
        [FAILURE_NOT_RECORDED] = ADVICE_RECORDING, [FAILURE_REFUSED] = ADVICE_DEAD_PORT};
    const struct result *result = s->result;
    if (result->forbids_retry)
        return ADVICE_FORBIDDEN;
    if (s->committed && result->failure)
        return for_cut(s);
    if (by_failure[result->failure])
        return by_failure[result->failure];
    if (s->traits.grpc)
        return ADVICE_GRPC_CODES;
    return s->traits.repeatable ? ADVICE_STATUS : ADVICE_STATUS_AND_KEY;
}

static enum advice for_lack_of_tries(const struct verdict *verdict, const struct situation *s)
{
    const struct result *result = s->result;
    if (s->traits.may_be_looping)
        return ADVICE_LOOP;
    if (result->failure == FAILURE_LOCAL)
        return ADVICE_ROOM;
    if (result->failure == FAILURE_PARENT_FAILED)
        return ADVICE_PARENT;
    if (!result->sent && failure_info(result->failure)->network)
        return verdict->reason == REASON_DEADLINE && verdict->limit == LIMIT_WINDOW ? ADVICE_OUTAGE
                                                                                    : ADVICE_REACH;
    if (verdict->reason == REASON_EXHAUSTED &&
        s->traits.max_retries < max_retries(&s->policy->retry))
        return s->traits.is_retry_by_sdk ? ADVICE_SDK : ADVICE_OWN_LIMIT;
    if (result_status(result) == 429 && !s->policy->retry.pace)
        return ADVICE_PACE;
    if (verdict->reason == REASON_EXHAUSTED)
        return ADVICE_RETRIES;
    return verdict->reason == REASON_BUDGET ? ADVICE_BUDGET : for_lack_of_time(verdict, s);
}

enum advice verdict_advice(const struct verdict *verdict, const struct situation *situation)
{
    switch (verdict->reason) {
    case REASON_NONE:
        return ADVICE_NONE;
    case REASON_UNSAFE_METHOD:
        return for_unsafe(situation);
    case REASON_PERMANENT_ERROR:
        return for_permanent(situation);
    case REASON_BREAKER_OPEN:
        return situation->policy->breaker.when_open == WHEN_OPEN_WAIT
                   ? for_lack_of_time(verdict, situation)
                   : ADVICE_BREAKER;
    case REASON_BODY_TOO_LARGE:
        return ADVICE_BODY;
    case REASON_RETRY_AFTER_TOO_LONG:
        return for_long_hint(verdict, situation);
    default:
        return for_lack_of_tries(verdict, situation);
    }
}
