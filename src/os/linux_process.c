#include "retryd/os/process.h"

#include <dirent.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

int64_t os_usable_cpus(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 0;
}

int64_t os_open_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    int64_t entries = 0;
    if (!folder)
        return 0;
    while (readdir(folder))
        entries++;
    closedir(folder);
    return entries - 3; /* ".", ".." and the folder itself */
}

int64_t os_descriptor_limit(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur < INT32_MAX ? (int64_t)limit.rlim_cur : INT32_MAX;
}

int os_memory_file(const char *name, char path[MEMORY_FILE_PATH_SIZE])
{
    int fd = memfd_create(name, MFD_CLOEXEC);
    snprintf(path, MEMORY_FILE_PATH_SIZE, "/proc/self/fd/%d", fd);
    return fd;
}
