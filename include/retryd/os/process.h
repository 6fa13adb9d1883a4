/* What a process learns about itself in another way on each system. */
#pragma once

#include <stdint.h>

/* These are 0 if the system does not tell. */
int64_t os_usable_cpus(void);
int64_t os_open_descriptors(void);

int64_t os_descriptor_limit(void);

enum { MEMORY_FILE_PATH_SIZE = 32 };
/* A file that is on no disk, and a path by which this process can open it. -1 with errno. */
int os_memory_file(const char *name, char path[MEMORY_FILE_PATH_SIZE]);
