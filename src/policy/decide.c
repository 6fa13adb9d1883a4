#include "retryd/policy/decide.h"

#include "retryd/policy/backoff.h"

#include <math.h>
#include <sys/param.h>

enum { MAX_REQUEUES = 20 };

/* How far above Retry-After a delay may be drawn, as a share of it. */
static const double retry_after_spread = 0.1;

static bool may_have_arrived(const struct result *result)
{
    return result->sent && !result->unprocessed;
}

static bool has_listed_code(const struct situation *s)
{
    return grpc_code_set_has(s->policy->retry.grpc_codes, s->result->grpc_code);
}

static bool upstream_did_not_act(const struct situation *s)
{
    return !may_have_arrived(s->result) ||
           status_set_has(&s->policy->retry.any_method_statuses, s->result->status);
}

/* A 500 is as often a bug as a blip, so it is worth only the quick retries. */
static bool is_doubtful_500(const struct situation *s)
{
    const struct retry_policy *retry = &s->policy->retry;
    return s->result->status == 500 && !s->result->invites_retry && retry->statuses.is_auto &&
           !status_set_has(&retry->statuses, 500) &&
           !status_set_has(&retry->any_method_statuses, 500);
}

static bool status_is_retried(const struct situation *s, const struct retry_state *retry_state)
{
    const struct result *result = s->result;
    if (result->grpc_code)
        return result->grpc_code == GRPC_UNAVAILABLE || has_listed_code(s);
    if (is_doubtful_500(s))
        return traits_allow_repeat(&s->traits) && s->replayable &&
               backoff_next_is_early(&s->policy->retry, retry_state->step);
    /* To a repeated keyed request, 409 means that our earlier copy is still being worked on. */
    if (result->status == 409 && s->traits.keyed && retry_state->sent)
        return true;
    return result->invites_retry || status_set_has(&s->policy->retry.statuses, result->status) ||
           status_set_has(&s->policy->retry.statuses, result_status(result)) ||
           status_set_has(&s->policy->retry.any_method_statuses, result->status);
}

bool worth_another_try(const struct situation *s, const struct retry_state *retry_state)
{
    const struct result *result = s->result;
    if (result->failure == FAILURE_NO_SUCH_HOST)
        return !retry_state->name_was_missing;
    if (result->failure == FAILURE_NONE || (result_is_told_by_status(result) && !s->committed))
        return status_is_retried(s, retry_state);
    return failure_info(result->failure)->transient;
}

static struct verdict give_up_because(enum reason reason, const char *why)
{
    return (struct verdict){.action = ACTION_GIVE_UP, .reason = reason, .why = why};
}

static struct verdict give_up(enum reason reason)
{
    return give_up_because(reason, reason_in_words(reason));
}

struct verdict verdict_on_leaving_app(void)
{
    return (struct verdict){ACTION_GIVE_UP, REASON_DEADLINE,
                            "this app has shown that it does not wait longer",
                            .limit = LIMIT_PATIENCE};
}

/* Gives up on a request that is not safe to send again, whatever the counts and clocks say. This
 * check keeps retryd's first promise. */
static struct verdict check_safety(const struct situation *s)
{
    /* A status does not prove that a call did not run, and every call is a POST. */
    if (s->result->grpc_code) {
        if (!has_listed_code(s) && !s->traits.keyed)
            return give_up_because(
                REASON_UNSAFE_METHOD,
                "the call may have run, and its status is not in retry.grpc_codes");
    } else if (!upstream_did_not_act(s)) {
        if (!s->traits.repeatable)
            return give_up(REASON_UNSAFE_METHOD);
        /* If the first copy worked, the second fails its precondition: a false 412. */
        if (s->traits.conditional && result_lost_the_answer(s->result))
            return give_up(REASON_UNSAFE_METHOD);
    }
    if (may_have_arrived(s->result) && s->traits.single_use)
        return give_up_because(REASON_UNSAFE_METHOD, "its signature is good for one use");
    if (s->committed && !s->resumable)
        return give_up(REASON_PERMANENT_ERROR);
    if (s->result->sent && !s->replayable)
        return give_up(REASON_BODY_TOO_LARGE);
    return (struct verdict){ACTION_PROCEED};
}

/* For how long from now another attempt may still begin, and which limit decides that. */
struct limit {
    int64_t left_ms;
    enum time_limit kind;
    const char *why;
};

static struct limit tighten(struct limit limit, struct limit other)
{
    return other.left_ms < limit.left_ms ? other : limit;
}

static struct limit time_limit(const struct situation *s, const struct retry_state *retry_state)
{
    struct limit limit = {
        s->time_left_ms, LIMIT_TOTAL,
        s->traits.grpc ? "timeouts.total or grpc-timeout leaves no time"
                       : "timeouts.total, Retryd-Timeout or the app's own deadline leaves no time"};
    if (retry_state->is_connecting)
        limit = tighten(
            limit, (struct limit){retry_state->connect_by_ms - s->age_ms, LIMIT_WINDOW,
                                  "the upstream has taken no connection within the retry window"});
    if (s->answer_by_ms && !s->committed)
        limit = tighten(limit, (struct limit){s->answer_by_ms - s->age_ms, LIMIT_PATIENCE,
                                              verdict_on_leaving_app().why});
    return tighten(
        limit, (struct limit){retry_state->retry_by_ms - s->age_ms, LIMIT_WINDOW,
                              s->outage_ms > s->age_ms
                                  ? "the retry window since the upstream's first failure has passed"
                                  : "the retry window since its first failure has passed"});
}

static struct verdict give_up_at(struct limit limit)
{
    return (struct verdict){ACTION_GIVE_UP, REASON_DEADLINE, limit.why, .limit = limit.kind};
}

/* A long window is filled by repeating the schedule's last step. Where other keys have lifted the
 * window, they have not asked for more retries. */
static bool goes_on(const struct situation *s, const struct retry_state *retry_state)
{
    const struct retry_policy *retry = &s->policy->retry;
    return s->traits.has_open_count && backoff_goes_on(retry, traits_are_patient(&s->traits)) &&
           (retry_state->retry_by_ms < FOREVER_MS / 2 ||
            s->age_ms < plain_window_ms(retry, traits_are_patient(&s->traits)));
}

static int64_t next_step(const struct situation *s, const struct retry_state *retry_state)
{
    /* A quick retry is for a blip. It does not help an upstream that is overloaded or down. */
    bool is_no_blip = result_status(s->result) == 429 ||
                      s->result->grpc_code == GRPC_RESOURCE_EXHAUSTED ||
                      s->result->failure == FAILURE_BREAKER_OPEN || s->upstream_mostly_fails;
    int64_t step =
        backoff_next_step(&s->policy->retry, retry_state->step, !is_no_blip || is_doubtful_500(s));
    return goes_on(s, retry_state) ? MIN(step, s->traits.max_retries) : step;
}

static bool is_exhausted(const struct situation *s, const struct retry_state *retry_state,
                         int64_t step)
{
    int64_t most = s->traits.max_retries;
    return !goes_on(s, retry_state) &&
           (retry_state->retries >= most || backoff_is_past_end(&s->policy->retry, step, most));
}

static double draw_backoff_ms(const struct situation *s, const struct retry_state *retry_state,
                              int64_t step, struct limit limit)
{
    const struct retry_policy *policy = &s->policy->retry;
    struct delay_range range = backoff_range(policy, step, retry_state->previous_delay_ms);
    /* Keep the delay within the limit, so that an unlucky draw does not cost the last retry. */
    if (policy->strategy == STRATEGY_AUTO)
        range.high_ms = fmax(range.low_ms, fmin(range.high_ms, (double)limit.left_ms * 0.95));
    return delay_draw_ms(range, s->random);
}

/* gRFC A6 sets no limit to a pushback but the call's deadline. With strategy = auto, the window is
 * the limit. */
int64_t longest_asked_wait_ms(const struct retry_policy *policy, const struct traits *traits)
{
    return (traits->grpc || (policy->strategy == STRATEGY_AUTO && !policy->pace)) &&
                   policy->max_retry_after_ms == SETTING_AUTO
               ? FOREVER_MS
               : max_retry_after_ms(policy);
}

/* The pace queue does the waiting, but a request that is refused again and again also backs off. */
static struct verdict requeue(struct retry_state *retry_state, struct limit limit)
{
    int64_t delay_ms =
        retry_state->requeues < 2 ? 0 : MIN(INT64_C(25) << retry_state->requeues, 8 * SECOND_MS);
    retry_state->requeues++;
    return delay_ms >= limit.left_ms
               ? give_up_at(limit)
               : (struct verdict){ACTION_RETRY, .delay_ms = delay_ms, .delay_cause = DELAY_PACE};
}

static struct verdict schedule_retry(const struct situation *s, struct retry_state *retry_state)
{
    const struct retry_policy *policy = &s->policy->retry;
    const struct result *result = s->result;
    bool refused = result->failure == FAILURE_BREAKER_OPEN;
    struct limit limit = time_limit(s, retry_state);
    int64_t step = next_step(s, retry_state);
    bool requeues = s->is_paced && result_status(result) == 429 && s->traits.max_retries &&
                    retry_state->requeues < MAX_REQUEUES;
    if (!requeues && is_exhausted(s, retry_state, step) && s->traits.is_retry_by_sdk && !refused)
        return give_up_because(REASON_EXHAUSTED, "it is an SDK's own retry, and gets one attempt");
    if (s->traits.may_be_looping && !refused)
        return give_up_because(
            REASON_EXHAUSTED,
            "it has passed through this proxy twice before, and gets one attempt");
    if (!requeues && is_exhausted(s, retry_state, step))
        return give_up(refused ? REASON_BREAKER_OPEN : REASON_EXHAUSTED);
    if (result->retry_after_ms != NO_RETRY_AFTER &&
        (result->retry_after_ms > longest_asked_wait_ms(policy, &s->traits) ||
         result->retry_after_ms >= limit.left_ms))
        return (struct verdict){ACTION_GIVE_UP, REASON_RETRY_AFTER_TOO_LONG,
                                reason_in_words(REASON_RETRY_AFTER_TOO_LONG), .limit = limit.kind};

    if (requeues)
        return requeue(retry_state, limit);

    double backoff_ms = draw_backoff_ms(s, retry_state, step, limit);
    double spread = policy->jitter == JITTER_NONE ? 0 : retry_after_spread * s->random;
    int64_t delay_ms = llround(fmax(backoff_ms, (double)result->retry_after_ms * (1 + spread)));
    if (delay_ms >= limit.left_ms)
        return refused ? give_up(REASON_BREAKER_OPEN) : give_up_at(limit);
    if (result->sent && !s->budget_has_room &&
        (!traits_ride_outages(&s->traits, policy) || is_doubtful_500(s)))
        return give_up(REASON_BUDGET);

    retry_state->retries++;
    retry_state->step = step;
    retry_state->previous_delay_ms = backoff_ms;
    return (struct verdict){.action = ACTION_RETRY,
                            .delay_ms = delay_ms,
                            .delay_cause =
                                result->retry_after_ms > 0 &&
                                        (double)result->retry_after_ms * (1 + spread) >= backoff_ms
                                    ? DELAY_RETRY_AFTER
                                    : DELAY_BACKOFF,
                            .draws_budget = result->sent};
}

/* Whether the upstream may be restarting; a missing name or failed handshake seldom says so. */
static bool could_not_connect(const struct result *result)
{
    return !result->sent && failure_info(result->failure)->network &&
           result->failure != FAILURE_NO_SUCH_HOST && result->failure != FAILURE_TLS;
}

static struct verdict await_upstream(const struct situation *s, struct retry_state *retry_state)
{
    const struct retry_policy *retry = &s->policy->retry;
    if (s->traits.max_retries == 0 || may_fall_back(s, retry_state))
        return give_up(REASON_EXHAUSTED);
    /* A job's outage has one window for all its requests, and that does the same. */
    if (!retry_state->is_connecting && s->reachability == DOWN_FOR_LONG &&
        !traits_ride_outages(&s->traits, retry))
        return give_up_at(
            (struct limit){0, LIMIT_WINDOW, "an earlier request has waited for it in vain"});
    /* One dial may have been a whole wait by itself. */
    if (!retry_state->is_connecting)
        retry_state->connect_by_ms =
            s->age_ms +
            (s->result->duration_ms >= LONGEST_DIAL_MS
                 ? 0
                 : redial_window_ms(retry, traits_are_patient(&s->traits)) - s->outage_ms);
    retry_state->is_connecting = true;
    struct limit limit = time_limit(s, retry_state);
    if (limit.left_ms > 0)
        return (struct verdict){
            .action = ACTION_REDIAL, .delay_ms = limit.left_ms, .delay_cause = DELAY_CONNECT};
    struct verdict verdict = give_up_at(limit);
    verdict.has_waited_in_vain = s->age_ms >= retry_state->connect_by_ms;
    return verdict;
}

/* Such a port is not restarting. The app may well be asking whether anything listens there. */
static bool is_dead_local_port(const struct situation *s)
{
    return s->traits.is_for_local_port && s->result->failure == FAILURE_REFUSED &&
           s->reachability == NEVER_REACHED;
}

bool may_fall_back(const struct situation *s, const struct retry_state *retry_state)
{
    bool was_sent = retry_state->sent || may_have_arrived(s->result);
    bool body_is_gone = s->result->sent && !s->replayable;
    return s->has_fallback && !s->traits.may_be_looping && !retry_state->fell_back &&
           !s->committed && !(was_sent && (!s->traits.read || s->traits.single_use)) &&
           !body_is_gone && s->time_left_ms > 0 && s->result->failure != FAILURE_DENIED;
}

static struct verdict judge_failure(const struct situation *s, struct retry_state *retry_state)
{
    const struct result *result = s->result;
    struct verdict unsafe = check_safety(s);
    if (unsafe.action == ACTION_GIVE_UP)
        return unsafe;
    if (result->failure == FAILURE_PACED)
        return give_up_because(REASON_DEADLINE,
                               "its turn in the queue of retry.pace comes too late");
    if (result->failure == FAILURE_BREAKER_OPEN) {
        bool is_new = retry_state->retries == 0 && !retry_state->sent;
        if (is_new || may_fall_back(s, retry_state))
            return give_up(REASON_BREAKER_OPEN);
    } else if (s->time_left_ms <= 0) {
        return give_up_at(time_limit(s, retry_state));
    }
    if ((result->dead_keepalive || result->unprocessed) && !retry_state->resent) {
        retry_state->resent = true;
        return (struct verdict){.action = ACTION_RESEND};
    }
    if (is_dead_local_port(s)) {
        struct verdict verdict =
            give_up_because(REASON_PERMANENT_ERROR, "this local port has not been up");
        verdict.spares_breaker = true;
        return verdict;
    }
    /* A waiting request that was picked as the probe and could not connect goes back to wait. */
    if (result->probe && !result->sent && failure_info(result->failure)->network &&
        s->policy->breaker.when_open == WHEN_OPEN_WAIT)
        return (struct verdict){.action = ACTION_RETRY};
    if (s->policy->retry.strategy == STRATEGY_AUTO && could_not_connect(result))
        return await_upstream(s, retry_state);
    return schedule_retry(s, retry_state);
}

static struct verdict judge_result(const struct situation *s, struct retry_state *retry_state)
{
    const struct result *result = s->result;
    if (!worth_another_try(s, retry_state)) {
        bool failed = result->failure != FAILURE_NONE || result->status >= 500 ||
                      grpc_code_is_server_error(result->grpc_code);
        return failed ? give_up(REASON_PERMANENT_ERROR) : (struct verdict){ACTION_PROCEED};
    }
    if (result->forbids_retry)
        return give_up_because(REASON_PERMANENT_ERROR, "the upstream has asked for no retry");
    if (!retry_state->has_failed)
        retry_state->retry_by_ms =
            s->age_ms + retry_window_ms(s->policy, traits_are_patient(&s->traits)) - s->outage_ms;
    retry_state->has_failed = true;
    retry_state->is_connecting &= !result->sent;
    return judge_failure(s, retry_state);
}

bool is_hedged(const struct situation *s)
{
    return !s->committed && s->policy->retry.hedge.after_ms != SETTING_AUTO &&
           s->traits.hedgeable && !s->lacks_percentile;
}

int64_t silence_before_copy_ms(const struct situation *s, const struct retry_state *retry_state)
{
    /* A git server that is at work on a pack says so every 5 s. */
    enum { SILENCE_MS = 5000, PACK_SILENCE_MS = 10000 };
    const struct traits *traits = &s->traits;
    const struct hedge_policy *hedge = &s->policy->retry.hedge;
    if (!traits_allow_repeat(traits) || (hedge->after_ms == FOREVER_MS && !hedge->per_mille))
        return FOREVER_MS;
    if (is_hedged(s))
        return retry_state->copies == 0 ? SETTING_AUTO : FOREVER_MS;
    if (!s->replayable || traits->max_retries == 0 || retry_state->copies == MAX_COPIES - 1)
        return FOREVER_MS;
    if (!s->committed)
        return traits_are_of_download(traits) ? SILENCE_MS : FOREVER_MS;
    bool reads = traits->read || traits->is_safe_post;
    if (!s->resumable || !reads || s->is_live || !(s->has_length || traits->names_download))
        return FOREVER_MS;
    return traits->fetches_pack ? PACK_SILENCE_MS : SILENCE_MS;
}

static struct verdict judge_copy(const struct situation *s, struct retry_state *retry_state)
{
    bool is_past_outage_window =
        !s->committed && s->outage_ms >= retry_window_ms(s->policy, traits_are_patient(&s->traits));
    if (silence_before_copy_ms(s, retry_state) == FOREVER_MS || !s->budget_has_room ||
        is_past_outage_window)
        return (struct verdict){ACTION_PROCEED};
    retry_state->copies++;
    return (struct verdict){.action = ACTION_HEDGE, .draws_budget = true};
}

struct verdict decide(const struct situation *situation, struct retry_state *retry_state)
{
    const struct result *result = situation->result;
    if (!result)
        return judge_copy(situation, retry_state);

    struct verdict verdict = judge_result(situation, retry_state);
    /* A status that is not on the retry list is the upstream's real answer, even a 500. */
    bool real_answer = (verdict.reason == REASON_PERMANENT_ERROR || is_doubtful_500(situation)) &&
                       (result->failure == FAILURE_NONE || result_is_told_by_status(result));
    if (verdict.action == ACTION_GIVE_UP && !real_answer && may_fall_back(situation, retry_state)) {
        verdict.action = ACTION_FALL_BACK;
        retry_state->fell_back = true;
    }
    retry_state->sent |= may_have_arrived(result);
    retry_state->name_was_missing |= result->failure == FAILURE_NO_SUCH_HOST;
    return verdict;
}

void retry_state_renew(struct retry_state *retry_state)
{
    *retry_state = (struct retry_state){.sent = true, .fell_back = retry_state->fell_back};
}
