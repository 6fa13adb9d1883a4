#include "retryd/os/process.h"

#include <dirent.h>
#include <malloc.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int64_t os_usable_cpus(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 0;
}

int64_t os_resident_bytes(void)
{
    char line[128];
    FILE *statm = fopen("/proc/self/statm", "re");
    if (!statm)
        return 0;
    const char *second = fgets(line, sizeof line, statm) ? strchr(line, ' ') : NULL;
    fclose(statm);
    return second ? strtoll(second, NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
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

size_t os_block_size(void *block)
{
    return malloc_usable_size(block);
}

int os_memory_file(const char *name, char path[MEMORY_FILE_PATH_SIZE])
{
    int fd = memfd_create(name, MFD_CLOEXEC);
    snprintf(path, MEMORY_FILE_PATH_SIZE, "/proc/self/fd/%d", fd);
    return fd;
}
