/* The process's memory, as the system and its allocator see it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* 0 if the system does not tell. */
int64_t os_resident_bytes(void);

struct memory_cap {
    int64_t limit; /* 0 if there is none */
    int64_t left;
};

/* Whichever leaves least: the cgroup's limit, or the process's on its addresses or its data. */
struct memory_cap os_memory_cap(void);
/* The first of those, from a file like /proc/self/cgroup and a folder like /sys/fs/cgroup, or 0. */
int64_t os_cgroup_memory_limit(const char *membership, const char *mount);

/* Before any thread starts. */
void os_prepare_allocator(void);
void os_return_free_memory(void);
/* The room in a block from malloc(), which may be more than was asked for. */
size_t os_block_size(void *block);
