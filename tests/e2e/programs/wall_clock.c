/* Preloaded, it shifts the wall clock by the seconds that the link at WALL_CLOCK points to. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now)
{
    char shift[16] = "";
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    const char *link = clock == CLOCK_REALTIME ? getenv("WALL_CLOCK") : NULL;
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
