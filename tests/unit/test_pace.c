#include "unit.h"

#include "retryd/policy/pace.h"

enum { REQUESTS = 1000, START_MS = 1234567 };

enum limiter { SLIDING, FIXED, BUCKET };

struct job {
    enum limiter limiter;
    int64_t per_second, window_ms, clients, latency_ms;
    int64_t accepted_ms[REQUESTS];
    int64_t accepted, refused;
    double tokens;
};

static bool accepts(struct job *job, int64_t now_ms)
{
    int64_t quota = job->per_second * job->window_ms / 1000;
    int64_t oldest_ms = job->accepted < quota ? 0 : job->accepted_ms[job->accepted - quota];
    bool has_room = job->limiter == BUCKET ? job->tokens >= 1
                    : job->limiter == SLIDING
                        ? oldest_ms <= now_ms - job->window_ms
                        : oldest_ms / job->window_ms < now_ms / job->window_ms;
    job->refused += !has_room;
    job->tokens -= has_room;
    if (has_room)
        job->accepted_ms[job->accepted++] = now_ms;
    return has_room;
}

/* Each client asks again as soon as it has its answer. Returns how long it has taken. */
static int64_t play(struct job *job)
{
    struct pace pace = {0};
    struct {
        int64_t due_ms;
        bool is_accepted;
    } calls[64] = {0};
    int64_t now_ms = START_MS;
    for (job->tokens = (double)job->per_second; job->accepted < REQUESTS; now_ms++) {
        job->tokens = MIN(job->tokens + (double)job->per_second / 1000, (double)job->per_second);
        for (int64_t i = 0; i < job->clients && job->accepted < REQUESTS; i++) {
            if (calls[i].due_ms == now_ms && calls[i].is_accepted)
                pace_note_accepted(&pace, true, now_ms);
            else if (calls[i].due_ms == now_ms)
                pace_note_refused(&pace, now_ms - job->latency_ms, -1, now_ms);
            if (calls[i].due_ms > now_ms || pace_ask(&pace, now_ms))
                continue;
            calls[i].due_ms = now_ms + job->latency_ms;
            calls[i].is_accepted = accepts(job, now_ms);
        }
    }
    return now_ms - START_MS;
}

TEST(it_finds_the_rate_of_each_kind_of_limiter)
{
    for (enum limiter limiter = SLIDING; limiter <= BUCKET; limiter++) {
        for (int64_t rate = 5; rate <= 50; rate += 45) {
            for (int64_t latency_ms = 2; latency_ms <= 200; latency_ms *= 10) {
                struct job job = {limiter, rate, 1000, 50, latency_ms};
                assert_in_range(play(&job), 0, (REQUESTS - rate) * 1000 / rate * 5 / 4);
                assert_in_range(job.refused, 0, REQUESTS / (rate < 20 ? 4 : 8));
            }
        }
    }
}

TEST(a_window_of_a_minute_costs_neither_a_flood_nor_the_job)
{
    struct job job = {FIXED, 2, MINUTE_MS, 4, 50};
    assert_in_range(play(&job), 0, 10 * MINUTE_MS);
    assert_in_range(job.refused, 0, REQUESTS / 2);
}

TEST(it_speeds_up_when_the_limit_is_gone_and_then_forgets_it)
{
    struct pace pace = {0};
    int64_t sent = 0;
    pace_note_refused(&pace, START_MS, -1, START_MS);
    for (int64_t now_ms = START_MS; now_ms < START_MS + 20000; now_ms++) {
        for (; pace_ask(&pace, now_ms) == 0; sent++)
            pace_note_accepted(&pace, true, now_ms);
    }
    assert_true(sent > 1000);
    assert_int_equal(pace_ask(&pace, START_MS + 2 * MINUTE_MS), 0);
    assert_false(pace.is_on);
}

RUN_TESTS(T(it_finds_the_rate_of_each_kind_of_limiter),
          T(a_window_of_a_minute_costs_neither_a_flood_nor_the_job),
          T(it_speeds_up_when_the_limit_is_gone_and_then_forgets_it))
