/* Allocation that never returns NULL. Buffers have one bound (account.h), so running out of memory
 * means that the machine is in trouble: the process says so and aborts. */
#pragma once

#include <stddef.h>
#include <stdlib.h>
#include <sys/param.h> /* MIN, MAX */

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
/* For the rare half of a function, whose frame the common half would otherwise pay for. */
#define NEVER_INLINE __attribute__((noinline))
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* Empties a uthash table, and runs the statement that follows for each item, which it may free. */
// NOLINTBEGIN(bugprone-macro-parentheses): `each` is declared here
#define FOR_EACH_TAKEN(each, table)                                                                \
    for (__typeof__(table) each = __extension__({                                                  \
             __typeof__(table) first = table;                                                      \
             HASH_CLEAR(hh, table);                                                                \
             first;                                                                                \
         }),                                                                                       \
                           next = NULL;                                                            \
         each && (next = each->hh.next, true); each = next)
// NOLINTEND(bugprone-macro-parentheses)

/* Returns a pointer that a library has allocated, or aborts if the pointer is NULL. */
void *must(void *allocated) __attribute__((returns_nonnull));

void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *memory, size_t size) __attribute__((returns_nonnull));
void *xmemdup(const void *memory, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xformat(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

/* Like free(), and may stand for it anywhere, but keeps the block for this thread's next need. Use
 * it for what every request allocates. */
void recycle(void *memory);
/* As recycle(), but quicker, for a block that xmalloc() has given for that very size. */
void recycle_sized(void *memory, size_t size);
/* Returns the block size that xmalloc() takes for `size`, or 0 if that is too large to keep. */
size_t recycler_round_up(size_t size);
/* Frees the blocks that recycle() has kept for this thread. */
void recycler_empty(void);

/* Returns `array` with a zeroed element at index `count`. Capacity is implied by the count. */
void *array_extend(void *array, size_t count, size_t element_size) __attribute__((returns_nonnull));
