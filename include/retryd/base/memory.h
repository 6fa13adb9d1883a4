/* Allocation that never returns NULL. Buffers have one bound (account.h), so running out of memory
 * means that the machine is in trouble: the process says so and aborts. */
#pragma once

#include <stddef.h>
#include <stdlib.h>
#include <sys/param.h> /* MIN, MAX */

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* Passes on what a library has allocated. */
void *must(void *allocated) __attribute__((returns_nonnull));

void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *memory, size_t size) __attribute__((returns_nonnull));
void *xmemdup(const void *memory, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xformat(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

/* Like free(), and may stand for it anywhere, but keeps the block for this thread's next need. For
 * what every request allocates. */
void recycle(void *memory);
/* The size of the block that xmalloc() would take, or 0 if it is too large to be kept. */
size_t recycler_round_up(size_t size);
/* Frees what this thread has kept. */
void recycler_empty(void);

/* Returns `array` with a zeroed element at index `count`. Capacity is implied by the count. */
void *array_extend(void *array, size_t count, size_t element_size) __attribute__((returns_nonnull));
