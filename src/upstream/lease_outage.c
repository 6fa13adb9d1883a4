/* The requests of a job, which ride out an upstream's outage together. */
#include "upstream_private.h"

enum {
    /* Fewer failures than this may be those of one request, whose own backoff is slow enough. */
    WIDE_OUTAGE_FAILURES = 10,
    MS_PER_PROBE = 250,
    NOTICEABLE_MS = 3000,
    LONGEST_WINDOW_MS = 24 * HOUR_MS,
};

static void end(struct outage *outage)
{
    outage->failures = 0;
    outage->takes_connections = false;
    queue_release(&outage->queue, 0);
}

/* A tunnel that opens says nothing of a server that has been failing its requests. */
static bool is_success(const struct outage *outage, const struct result *result)
{
    return result && !result->failure && result->status != 500 &&
           (result->sent || !outage->takes_connections);
}

int64_t outage_note_result(struct outage *outage, const struct result *result, bool is_failure)
{
    /* A body that is cut has flowed until now. */
    if (result && result->failure && result->status / 100 == 2) {
        end(outage);
        return outage->cuts_all ? LONGEST_WINDOW_MS : 0;
    }
    if (is_failure && outage->failures++ == 0)
        outage->since_ms = clock_now_ms();
    if (is_failure)
        outage->takes_connections |= result && result->sent;
    else if (is_success(outage, result))
        end(outage);
    return outage->failures ? MAX(0, clock_now_ms() - outage->since_ms) : 0;
}

void lease_note_body(struct lease *lease, bool is_whole)
{
    if (!lease->rides_outages)
        return;
    HOLD(lock_of(lease));
    lease->partition->outage.cuts_all = !is_whole;
}

void lease_forget_outage(struct lease *lease)
{
    HOLD(lock_of(lease));
    end(&lease->partition->outage);
}

static bool has_its_turn(struct lease *lease, struct outage *outage)
{
    if (lease->released_ms)
        return task_due(lease->owner, lease->released_ms);
    if (outage->failures < WIDE_OUTAGE_FAILURES)
        return true;
    queue_append(&outage->queue, lease);
    if (TAILQ_FIRST(&outage->queue.leases) != lease ||
        !task_due(lease->owner, outage->probed_ms + MS_PER_PROBE))
        return false;
    outage->probed_ms = clock_now_ms();
    return true;
}

bool lease_may_retry(struct lease *lease)
{
    if (!lease->rides_outages)
        return true;
    HOLD(lock_of(lease));
    if (!has_its_turn(lease, &lease->partition->outage))
        return false;
    queue_leave(lease);
    lease->released_ms = 0;
    return true;
}

bool lease_takes_announcement(struct lease *lease, int64_t delay_ms, int64_t left_ms)
{
    HOLD(lock_of(lease));
    struct outage *outage = &lease->partition->outage;
    int64_t past_ms = outage->failures ? clock_now_ms() - outage->since_ms : 0;
    if (clock_now_ms() < outage->announced_until_ms || past_ms + delay_ms < NOTICEABLE_MS)
        return false;
    outage->announced_until_ms = clock_now_ms() + left_ms;
    return true;
}
