#include "retryd/policy/breaker.h"

#include <math.h>
#include <sys/param.h>

enum {
    /* A probe can be a long poll or a slow upload. After this long another may go beside it. */
    PROBE_PATIENCE_MS = 30000,
    /* With failure_threshold = auto, a probe is waited for at least this long. */
    SHORTEST_PROBE_PATIENCE_MS = 500,
    ENDPOINTS_TO_BLAME_HOST = 3,
    /* After a recovery, the number of waiting requests let go doubles in this time. */
    RELEASE_DOUBLING_MS = 200,
    /* Early probes come from a bucket of this size, which gains one in this time. */
    EARLY_PROBES = 3,
    MS_PER_EARLY_PROBE = 250,
};

const char *breaker_state_name(enum breaker_state state)
{
    static const char *const names[BREAKER_STATE_COUNT] = {"closed", "open", "half_open"};
    return names[state];
}

static void enter(struct breaker *breaker, enum breaker_state state, int64_t open_for_ms,
                  int64_t now_ms)
{
    *breaker = (struct breaker){
        .is_endpoint = breaker->is_endpoint,
        .state = state,
        .generation = breaker->generation + 1,
        .changed_ms = now_ms,
        .open_for_ms = open_for_ms,
        .latest_failure = breaker->latest_failure,
        .streak = breaker->streak,
        .early = state == BREAKER_CLOSED ? (struct early_probes){breaker->early.outage + 1}
                                         : breaker->early,
    };
}

const char *breaker_mode_name(enum breaker_mode mode)
{
    static const char *const names[BREAKER_MODE_COUNT] = {"auto", "open", "closed"};
    return names[mode];
}

void breaker_force(struct breaker *breaker, enum breaker_mode mode, int64_t now_ms)
{
    bool open = mode == BREAKER_FORCED_OPEN;
    enter(breaker, open ? BREAKER_OPEN : BREAKER_CLOSED, open ? FOREVER_MS : 0, now_ms);
    breaker->mode = mode;
    breaker->streak = (struct streak){0};
    breaker->early = (struct early_probes){breaker->early.outage + 1};
}

void breaker_tick(struct breaker *breaker, int64_t now_ms)
{
    if (breaker->state == BREAKER_OPEN && now_ms >= breaker->changed_ms + breaker->open_for_ms)
        enter(breaker, BREAKER_HALF_OPEN, breaker->open_for_ms, now_ms);
}

void breaker_invite_probe(struct breaker *breaker, int64_t now_ms)
{
    if (breaker->state == BREAKER_OPEN && breaker->mode == BREAKER_AUTO)
        enter(breaker, BREAKER_HALF_OPEN, breaker->open_for_ms, now_ms);
}

int64_t breaker_probe_in_ms(const struct breaker *breaker, int64_t now_ms)
{
    if (breaker->state != BREAKER_OPEN || breaker->mode != BREAKER_AUTO)
        return -1;
    return MAX(0, breaker->changed_ms + breaker->open_for_ms - now_ms);
}

static bool is_adaptive(const struct breaker *breaker, const struct breaker_policy *policy)
{
    return policy->failure_threshold == SETTING_AUTO && breaker->mode == BREAKER_AUTO;
}

static int64_t next_regular_permit_ms(const struct breaker *breaker,
                                      const struct breaker_policy *policy,
                                      struct applicant applicant)
{
    bool adapts = is_adaptive(breaker, policy);
    if (breaker->state == BREAKER_OPEN)
        return breaker->changed_ms + breaker->open_for_ms;
    /* A probe that has lived twice as long as a failure takes is most likely being served. */
    if (breaker->state == BREAKER_HALF_OPEN && breaker->probes_out >= policy->probes)
        return breaker->last_probe_ms +
               (adapts
                    ? MIN(MAX(2 * breaker->latest_failure.duration_ms, SHORTEST_PROBE_PATIENCE_MS),
                          PROBE_PATIENCE_MS)
                    : PROBE_PATIENCE_MS);
    if (breaker->state == BREAKER_CLOSED && applicant.waited)
        return breaker->changed_ms +
               (int64_t)(RELEASE_DOUBLING_MS * log2((double)breaker->released + 1));
    return 0; /* not `changed_ms`, which the clock of another worker may not have reached */
}

/* A few broken targets must not shut out the good ones that share their breaker. */
static int64_t next_early_probe_ms(const struct breaker *breaker,
                                   const struct breaker_policy *policy, struct applicant applicant)
{
    if (breaker->state == BREAKER_CLOSED || !is_adaptive(breaker, policy) || !applicant.identity ||
        streak_has_identity(&breaker->streak, applicant.identity))
        return FOREVER_MS;
    return breaker->early.full_ms - (int64_t)(EARLY_PROBES - 1) * MS_PER_EARLY_PROBE;
}

int64_t breaker_next_permit_ms(const struct breaker *breaker, const struct breaker_policy *policy,
                               struct applicant applicant)
{
    return MIN(next_regular_permit_ms(breaker, policy, applicant),
               next_early_probe_ms(breaker, policy, applicant));
}

bool breaker_awaits_news(const struct breaker *breaker, const struct breaker_policy *policy)
{
    return is_adaptive(breaker, policy) && (breaker->probes_out || breaker->early.out);
}

static struct permit grant_early(struct breaker *breaker, struct applicant applicant,
                                 int64_t now_ms)
{
    breaker->early.out++;
    breaker->early.full_ms = MAX(breaker->early.full_ms, now_ms) + MS_PER_EARLY_PROBE;
    return (struct permit){true, true, true, applicant.subject, breaker->early.outage};
}

static struct permit grant(struct breaker *breaker, const struct breaker_policy *policy,
                           struct applicant applicant, int64_t now_ms)
{
    if (breaker->state == BREAKER_OPEN)
        enter(breaker, BREAKER_HALF_OPEN, breaker->open_for_ms, now_ms);
    bool probe = breaker->state == BREAKER_HALF_OPEN;
    /* Once a probe seems to be served, all requests may follow it, and not just one per wait. */
    if (probe && (breaker->probes_out++ < policy->probes || !is_adaptive(breaker, policy)))
        breaker->last_probe_ms = now_ms;
    breaker->released += !probe && applicant.waited;
    return (struct permit){true, probe, false, applicant.subject, breaker->generation};
}

struct permit breaker_ask(struct breaker *breaker, const struct breaker_policy *policy,
                          struct applicant applicant, int64_t now_ms)
{
    breaker_tick(breaker, now_ms);
    if (now_ms >= next_regular_permit_ms(breaker, policy, applicant))
        return grant(breaker, policy, applicant, now_ms);
    if (now_ms >= next_early_probe_ms(breaker, policy, applicant))
        return grant_early(breaker, applicant, now_ms);
    return (struct permit){.held = false};
}

struct permit breaker_ask_connected(struct breaker *breaker, const struct breaker_policy *policy,
                                    struct applicant applicant, int64_t now_ms)
{
    return (is_adaptive(breaker, policy) ? grant : breaker_ask)(breaker, policy, applicant, now_ms);
}

static bool fails_too_often(struct breaker *breaker, const struct breaker_policy *policy,
                            int64_t now_ms)
{
    if (policy->failure_rate_per_mille == SETTING_OFF || breaker->is_endpoint)
        return false;
    struct tally recent = window_sum(&breaker->window, policy->window_ms, now_ms);
    return recent.requests >= policy->min_requests &&
           recent.marked * 1000 >= recent.requests * policy->failure_rate_per_mille;
}

static bool fails_too_long(const struct breaker *breaker, const struct breaker_policy *policy,
                           int64_t now_ms)
{
    if (policy->failure_threshold == SETTING_AUTO)
        return streak_is_outage(&breaker->streak,
                                breaker->is_endpoint ? 1 : ENDPOINTS_TO_BLAME_HOST, now_ms);
    return policy->failure_threshold != SETTING_OFF &&
           breaker->streak.failures >= policy->failure_threshold;
}

static void count_request(struct breaker *breaker, const struct breaker_policy *policy, bool failed,
                          int64_t now_ms)
{
    struct tally *slot = window_slot(&breaker->window, policy->window_ms, now_ms);
    slot->requests++;
    slot->marked += failed;
    if (fails_too_long(breaker, policy, now_ms) || fails_too_often(breaker, policy, now_ms))
        enter(breaker, BREAKER_OPEN, policy->open_timeout.min_ms, now_ms);
}

/* Its failure says nothing new, so the time until half-open runs on. */
static void settle_early_probe(struct breaker *breaker, enum health health, int64_t now_ms)
{
    breaker->early.out--;
    if (health == HEALTH_UNKNOWN)
        breaker->early.full_ms -= MS_PER_EARLY_PROBE;
    if (health != HEALTH_GOOD)
        return;
    streak_end_outage(&breaker->streak, now_ms);
    enter(breaker, BREAKER_CLOSED, 0, now_ms);
}

void breaker_settle(struct breaker *breaker, const struct breaker_policy *policy,
                    struct permit *permit, struct evidence evidence, int64_t now_ms)
{
    struct permit settled = *permit;
    *permit = (struct permit){.held = false};
    if (settled.held && evidence.health >= HEALTH_BAD)
        streak_add_identity(&breaker->streak, evidence.identity);
    if (settled.is_early && settled.generation == breaker->early.outage)
        settle_early_probe(breaker, evidence.health, now_ms);
    /* A result from before a state change says nothing about the upstream as it is now. */
    if (!settled.held || settled.is_early || settled.generation != breaker->generation ||
        breaker->mode != BREAKER_AUTO)
        return;
    /* A host that takes no connection is not the fault of one endpoint. */
    if (evidence.health == HEALTH_UNKNOWN ||
        (evidence.health == HEALTH_UNREACHABLE && breaker->is_endpoint)) {
        breaker->probes_out -= settled.probe;
        return;
    }
    bool failed = evidence.health != HEALTH_GOOD;
    if (failed) {
        streak_add_failure(&breaker->streak, settled.subject, evidence.health == HEALTH_BAD);
        breaker->latest_failure = evidence;
    } else {
        (settled.probe ? streak_end_outage : streak_add_success)(&breaker->streak, now_ms);
    }
    if (!settled.probe)
        count_request(breaker, policy, failed, now_ms);
    else if (failed)
        enter(breaker, BREAKER_OPEN, MIN(breaker->open_for_ms * 2, policy->open_timeout.max_ms),
              now_ms);
    else
        enter(breaker, BREAKER_CLOSED, 0, now_ms);
}

struct evidence endpoint_probe_on_host(struct evidence evidence, const struct permit *host)
{
    /* The failure of an endpoint whose breaker was open says nothing new about the host. */
    return evidence.health == HEALTH_BAD && !host->probe ? (struct evidence){0} : evidence;
}
