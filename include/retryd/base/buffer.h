/* A queue of contiguous bytes. A zeroed buffer is empty, and one that has been drained gives its
 * memory back, so idle connections hold none. A large one is charged to the memory account. Any
 * change invalidates slices of it. */
#pragma once

#include "retryd/base/memory.h"
#include "retryd/base/slice.h"

#include <stdarg.h>

struct buffer {
    char *memory;
    size_t start; /* of the content in `memory` */
    size_t len;
    size_t capacity;
};

void buffer_clear(struct buffer *buffer);
/* Gives back the memory that the content does not need. */
void buffer_shrink(struct buffer *buffer);
struct slice buffer_slice(const struct buffer *buffer);
/* Returns the content as a C string, which the buffer still owns. */
const char *buffer_text(struct buffer *buffer);
/* Returns the content as a C string that the caller frees, and empties the buffer. */
char *buffer_take_text(struct buffer *buffer);

/* The slow half of buffer_reserve(). */
void buffer_grow(struct buffer *buffer, size_t count);

/* Returns the end of the content, with room for `count` bytes and a NUL. */
ALWAYS_INLINE char *buffer_reserve(struct buffer *buffer, size_t count)
{
    if (buffer->start + buffer->len + count >= buffer->capacity)
        buffer_grow(buffer, count);
    return buffer->memory + buffer->start + buffer->len;
}

/* Appends `bytes`. It is inline, since a head is written in some fifty small pieces. */
ALWAYS_INLINE void buffer_add(struct buffer *buffer, struct slice bytes)
{
    if (bytes.len == 0)
        return;
    char *end = buffer_reserve(buffer, bytes.len);
    buffer->len += bytes.len;
    memcpy(end, bytes.ptr, bytes.len);
}

ALWAYS_INLINE void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, slice_of(text));
}

/* Appends a decimal number several times more cheaply than "%d", for what every request writes. */
void buffer_add_number(struct buffer *buffer, uint64_t number);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
/* Adds text from outside with every byte but printable ASCII written as %XX. */
void buffer_add_printable(struct buffer *buffer, struct slice text);

/* Adds a message to `why` and returns false, so a failing function can `return complain(...)`. */
bool complain(struct buffer *why, const char *format, ...) PRINTF_LIKE(2);

void buffer_drop(struct buffer *buffer, size_t count);
/* Moves the first `count` bytes of `from` to the end of `to`, without a copy where it can. */
void buffer_move(struct buffer *to, struct buffer *from, size_t count);
