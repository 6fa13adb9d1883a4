#include "retryd/base/buffer.h"

#include "retryd/base/account.h"
#include "retryd/base/units.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

enum { SMALLEST_CAPACITY = 512 };

void buffer_grow(struct buffer *buffer, size_t count)
{
    size_t needed = buffer->len + count + 1;
    /* Slack in proportion to what is copied keeps the cost per byte constant. */
    size_t capacity = MAX(needed + buffer->len, SMALLEST_CAPACITY);
    if (capacity > SMALL_BLOCK_BYTES && recycler_round_up(needed) >= needed + buffer->len / 8)
        capacity = recycler_round_up(needed);
    else if (capacity > SMALL_BLOCK_BYTES)
        capacity = MAX(capacity, recycler_round_up(capacity));
    struct buffer grown = {xmalloc(capacity), .len = buffer->len, .capacity = capacity};
    memory_charge(capacity);
    if (buffer->memory)
        memcpy(grown.memory, buffer->memory + buffer->start, buffer->len);
    buffer_clear(buffer);
    *buffer = grown;
}

void buffer_clear(struct buffer *buffer)
{
    if (!buffer->memory)
        return;
    memory_refund(buffer->capacity);
    recycle_sized(buffer->memory, buffer->capacity);
    *buffer = (struct buffer){0};
}

void buffer_shrink(struct buffer *buffer)
{
    size_t len = buffer->len;
    if (len == 0)
        return;
    *buffer = (struct buffer){buffer_take_text(buffer), .len = len, .capacity = len + 1};
    memory_charge(buffer->capacity);
}

struct slice buffer_slice(const struct buffer *buffer)
{
    return buffer->memory ? (struct slice){buffer->memory + buffer->start, buffer->len} : SLICE("");
}

const char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 0) = '\0';
    return buffer->memory + buffer->start;
}

char *buffer_take_text(struct buffer *buffer)
{
    char *text = slice_dup(buffer_slice(buffer));
    buffer_clear(buffer);
    return text;
}

void buffer_add_number(struct buffer *buffer, uint64_t number)
{
    char *start = buffer_reserve(buffer, MAX_DIGITS);
    buffer->len += (size_t)(digits_write(start, number) - start);
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
    char *text = NULL;
    int length = vasprintf(&text, format, arguments);
    buffer_add(buffer, (struct slice){must(length < 0 ? NULL : text), (size_t)length});
    free(text);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

bool complain(struct buffer *why, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(why, format, arguments);
    va_end(arguments);
    return false;
}

void buffer_add_printable(struct buffer *buffer, struct slice text)
{
    while (text.len) {
        size_t plain = 0;
        while (plain < text.len && text.ptr[plain] >= ' ' && text.ptr[plain] <= '~')
            plain++;
        buffer_add(buffer, slice_first(text, plain));
        if (plain < text.len)
            buffer_printf(buffer, "%%%02X", (unsigned char)text.ptr[plain]);
        text = slice_skip(text, plain + 1);
    }
}

void buffer_drop(struct buffer *buffer, size_t count)
{
    assert(count <= buffer->len);
    buffer->start += count;
    buffer->len -= count;
    if (buffer->len == 0)
        buffer_clear(buffer);
}

void buffer_move(struct buffer *to, struct buffer *from, size_t count)
{
    if (to->len == 0 && count == from->len) {
        buffer_clear(to);
        *to = *from;
        *from = (struct buffer){0};
        return;
    }
    buffer_add(to, slice_first(buffer_slice(from), count));
    buffer_drop(from, count);
}
