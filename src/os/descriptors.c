/* Counts the process's open descriptors, and reads and raises its limit on them. */
#include "retryd/os/process.h"

#include <dirent.h>
#include <sys/resource.h>

int64_t os_open_descriptors(void)
{
    DIR *folder = opendir(os_descriptor_folder);
    int64_t count = -1; /* for the folder itself */
    if (!folder)
        return 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

int64_t os_descriptor_limit(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur < INT32_MAX ? (int64_t)limit.rlim_cur : INT32_MAX;
}

void os_raise_descriptor_limit(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    /* macOS calls its hard limit infinite, and refuses more than a number that it keeps elsewhere.
     */
    for (rlim_t wanted = limit.rlim_max == RLIM_INFINITY ? 1 << 20 : limit.rlim_max;
         wanted > limit.rlim_cur &&
         setrlimit(RLIMIT_NOFILE, &(struct rlimit){wanted, limit.rlim_max}) != 0;)
        wanted /= 2;
}
