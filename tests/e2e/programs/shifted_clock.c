/* Preloaded, it shifts SHIFTED_CLOCK by the seconds that the link at CLOCK_SHIFT points to. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now)
{
    char shift[16] = "";
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    const char *which = getenv("SHIFTED_CLOCK");
    const char *link = which && clock == strtol(which, NULL, 10) ? getenv("CLOCK_SHIFT") : NULL;
    if (link && syscall(SYS_readlinkat, -1, link, shift, sizeof shift - 1) > 0)
        now->tv_sec += strtol(shift, NULL, 10);
    return result;
}

time_t time(time_t *out)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (out)
        *out = now.tv_sec;
    return now.tv_sec;
}
