#include "retryd/os/process.h"

#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

const char os_descriptor_folder[] = "/proc/self/fd";

int64_t os_usable_cpus(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 0;
}

int os_memory_file(const char *name, char path[MEMORY_FILE_PATH_SIZE])
{
    int fd = memfd_create(name, MFD_CLOEXEC);
    snprintf(path, MEMORY_FILE_PATH_SIZE, "/proc/self/fd/%d", fd);
    return fd;
}

void os_close_memory_file(int fd, const char *path)
{
    (void)path;
    close(fd);
}
