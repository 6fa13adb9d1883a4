/* The gauges that every Prometheus client has for its own process. */
#include "retryd/observe/metrics.h"

#include "retryd/base/file.h"

#include <dirent.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static int64_t resident_bytes(void)
{
    struct buffer statm = {0};
    struct slice word;
    int64_t pages = 0;
    file_read("/proc/self/statm", &statm);
    struct slice rest = buffer_slice(&statm);
    slice_cut(&rest, ' ', &word);
    slice_cut(&rest, ' ', &word);
    slice_to_number(word, &pages);
    buffer_clear(&statm);
    return pages * sysconf(_SC_PAGESIZE);
}

static int64_t open_descriptors(void)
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

void metrics_set_process(struct metrics *metrics)
{
    struct timespec cpu;
    struct rlimit descriptors;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    getrlimit(RLIMIT_NOFILE, &descriptors);
    metrics_set(metrics, METRIC_CPU, NO_LABELS, (int64_t)cpu.tv_sec * 1000 + cpu.tv_nsec / 1000000);
    metrics_set(metrics, METRIC_MEMORY, NO_LABELS, resident_bytes());
    metrics_set(metrics, METRIC_OPEN_FDS, NO_LABELS, open_descriptors());
    metrics_set(metrics, METRIC_MAX_FDS, NO_LABELS, (int64_t)MIN(descriptors.rlim_cur, INT32_MAX));
}
