#include "retryd/observe/clock.h"

#include "retryd/base/memory.h"

#include <time.h>

NEVER_INLINE static int64_t read_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * SECOND_MS + now.tv_nsec / 1000000;
}

static _Thread_local int64_t held_ms;

int64_t clock_now_ms(void)
{
    return held_ms ? held_ms : read_ms(CLOCK_MONOTONIC);
}

void clock_hold_at(int64_t now_ms)
{
    held_ms = now_ms;
}

int64_t clock_catch_up(void)
{
    if (held_ms)
        held_ms = read_ms(CLOCK_MONOTONIC);
    return clock_now_ms();
}

void clock_release(void)
{
    held_ms = 0;
}

int64_t clock_unix_ms(void)
{
    return read_ms(CLOCK_REALTIME);
}

struct short_text clock_format(int64_t unix_ms)
{
    /* The lines of one second differ only in their last digits. */
    static _Thread_local struct {
        time_t seconds;
        size_t length;
        struct short_text time;
    } latest;
    time_t seconds = (time_t)(unix_ms / SECOND_MS);
    if (!latest.length || seconds != latest.seconds) {
        struct tm parts;
        latest.seconds = seconds;
        latest.length = strftime(latest.time.text, sizeof latest.time.text, "%FT%T",
                                 gmtime_r(&seconds, &parts));
    }
    struct short_text out = latest.time;
    /* The dot takes the place of the leading 1, which has kept the zeros. */
    memcpy(digits_write(out.text + latest.length, (uint64_t)(SECOND_MS + unix_ms % SECOND_MS)), "Z",
           2);
    out.text[latest.length] = '.';
    return out;
}
