#include "retryd/os/memory.h"

#include <limits.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum statm_field { STATM_SIZE = 0, STATM_RESIDENT = 1, STATM_DATA = 5 };

/* Returns the number at index `place` on the file's first line, or 0 if none, as with "max". */
static int64_t read_number(const char *path, unsigned place)
{
    char line[256];
    int64_t number = 0;
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    char *rest = fgets(line, sizeof line, file);
    fclose(file);
    for (unsigned i = 0; rest && i <= place; i++)
        number = strtoll(rest, &rest, 10);
    return number;
}

static int64_t own_bytes(enum statm_field field)
{
    return read_number("/proc/self/statm", field) * sysconf(_SC_PAGESIZE);
}

int64_t os_resident_bytes(void)
{
    return own_bytes(STATM_RESIDENT);
}

static int64_t lower(int64_t limit, int64_t other)
{
    return other > 0 && (limit == 0 || other < limit) ? other : limit;
}

/* Returns the lowest limit of a cgroup and its ancestors. A container may see only the top. */
static int64_t lowest_on_path(const char *mount, const char *group, const char *name)
{
    int64_t lowest = 0;
    for (const char *end = group + strlen(group); end;
         end = memrchr(group, '/', (size_t)(end - group))) {
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s%.*s/%s", mount, (int)(end - group), group, name) <
            (int)sizeof path)
            lowest = lower(lowest, read_number(path, 0));
    }
    return lowest;
}

int64_t os_cgroup_memory_limit(const char *membership, const char *mount)
{
    char line[PATH_MAX];
    char old_mount[PATH_MAX];
    int64_t lowest = 0;
    FILE *groups = fopen(membership, "re");
    if (!groups)
        return 0;
    snprintf(old_mount, sizeof old_mount, "%s/memory", mount);
    while (fgets(line, sizeof line, groups)) {
        line[strcspn(line, "\n")] = '\0';
        const char *old = strstr(line, ":memory:");
        if (old)
            lowest = lower(lowest, lowest_on_path(old_mount, old + strlen(":memory:"),
                                                  "memory.limit_in_bytes"));
        if (strncmp(line, "0::", 3) == 0)
            lowest = lower(lower(lowest, lowest_on_path(mount, line + 3, "memory.max")),
                           lowest_on_path(mount, line + 3, "memory.high"));
    }
    fclose(groups);
    return lowest > INT64_MAX / 2 ? 0 : lowest; /* how cgroup v1 says "no limit" */
}

static int64_t process_limit(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur < INT64_MAX ? (int64_t)limit.rlim_cur
                                                                          : 0;
}

struct memory_cap os_memory_cap(void)
{
    const struct {
        int64_t limit;
        enum statm_field counts;
    } caps[] = {
        {os_cgroup_memory_limit("/proc/self/cgroup", "/sys/fs/cgroup"), STATM_RESIDENT},
        {process_limit(RLIMIT_AS), STATM_SIZE},
        {process_limit(RLIMIT_DATA), STATM_DATA},
    };
    struct memory_cap tightest = {0};
    for (size_t i = 0; i < sizeof caps / sizeof *caps; i++) {
        int64_t left = caps[i].limit - own_bytes(caps[i].counts);
        if (caps[i].limit && (!tightest.limit || left < tightest.left))
            tightest = (struct memory_cap){caps[i].limit, left};
    }
    return tightest;
}

void os_prepare_allocator(void)
{
#ifdef __GLIBC__
    /* Each further arena would reserve 64 MiB of addresses. */
    if (process_limit(RLIMIT_AS))
        mallopt(M_ARENA_MAX, 1);
#endif
}

void os_return_free_memory(void)
{
#ifdef __GLIBC__ /* musl gives it back by itself */
    malloc_trim(0);
#endif
}

size_t os_block_size(void *block)
{
    return malloc_usable_size(block);
}
