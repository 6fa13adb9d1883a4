/* The gauges that every Prometheus client has for its own process. */
#include "retryd/observe/metrics.h"

#include "retryd/os/memory.h"
#include "retryd/os/process.h"

#include <time.h>

void metrics_set_process(struct metrics *metrics)
{
    struct timespec cpu;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    metrics_set(metrics, METRIC_CPU, NO_LABELS, (int64_t)cpu.tv_sec * 1000 + cpu.tv_nsec / 1000000);
    metrics_set(metrics, METRIC_MEMORY, NO_LABELS, os_resident_bytes());
    metrics_set(metrics, METRIC_OPEN_FDS, NO_LABELS, os_open_descriptors());
    metrics_set(metrics, METRIC_MAX_FDS, NO_LABELS, os_descriptor_limit());
}
