#include "retryd/os/memory.h"

#include <sys/resource.h>

#ifdef __APPLE__
#include <malloc/malloc.h>
enum { BYTES_PER_RSS_UNIT = 1 };
#else
#include <malloc.h>
#define malloc_size malloc_usable_size
enum { BYTES_PER_RSS_UNIT = 1024 };
#endif

/* POSIX tells only the peak. */
int64_t os_resident_bytes(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    return (int64_t)usage.ru_maxrss * BYTES_PER_RSS_UNIT;
}

struct memory_cap os_memory_cap(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_DATA, &limit) != 0 || limit.rlim_cur >= INT64_MAX)
        return (struct memory_cap){0};
    return (struct memory_cap){(int64_t)limit.rlim_cur,
                               (int64_t)limit.rlim_cur - os_resident_bytes()};
}

/* There is no portable way to steer the allocator, and macOS's needs none. */
void os_prepare_allocator(void)
{
}

void os_return_free_memory(void)
{
}

size_t os_block_size(void *block)
{
    return malloc_size(block);
}
