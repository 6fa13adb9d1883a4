/* A view of bytes that someone else owns. Not NUL-terminated. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct slice {
    const char *ptr;
    size_t len;
};

#define ALWAYS_INLINE __attribute__((always_inline)) static inline

#define SLICE(literal) ((struct slice){"" literal, sizeof(literal) - 1})
/* The arguments for "%.*s". */
#define SLICE_ARG(slice) (int)(slice).len, (slice).len ? (slice).ptr : ""
#define SHORT_ARG(text) SLICE_ARG(slice_shorten(slice_of(text), 80))

/* A function here is inline if its text is nearly always a literal, whose length is then known. */
static inline struct slice slice_of(const char *text)
{
    return (struct slice){text, strlen(text)};
}

/* EACH_BYTE() and slice_word() help to look at eight bytes at a time. The first is the lowest. */
#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

static inline uint64_t slice_word(struct slice slice, size_t at)
{
    uint64_t word = 0;
    memcpy(&word, slice.ptr + at, sizeof word);
    return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? __builtin_bswap64(word) : word;
}

char *slice_dup(struct slice slice);

static inline bool slice_equal(struct slice a, struct slice b)
{
    return a.len == b.len && (b.len == 0 || memcmp(a.ptr, b.ptr, b.len) == 0);
}

bool slice_equal_nocase(struct slice a, struct slice b);

ALWAYS_INLINE bool slice_is(struct slice slice, const char *text)
{
    return slice.len == strlen(text) && slice_equal(slice, slice_of(text));
}

ALWAYS_INLINE bool slice_is_nocase(struct slice slice, const char *text)
{
    return slice.len == strlen(text) && (!*text || (*slice.ptr | 0x20) == (*text | 0x20)) &&
           slice_equal_nocase(slice, slice_of(text));
}

/* Whether all of `text` matches a pattern in which `*` stands for any run of bytes. */
bool slice_glob(struct slice pattern, struct slice text);

/* Returns the first `count` bytes. Here and in slice_skip(), a count past the end is clamped. */
static inline struct slice slice_first(struct slice slice, size_t count)
{
    return (struct slice){slice.ptr, count < slice.len ? count : slice.len};
}

static inline struct slice slice_skip(struct slice slice, size_t count)
{
    count = slice_first(slice, count).len;
    return count ? (struct slice){slice.ptr + count, slice.len - count} : slice;
}

/* Shortens text for a message to at most `count` bytes, without splitting a UTF-8 character. */
struct slice slice_shorten(struct slice slice, size_t count);
/* Returns the slice without spaces and tabs at either end. */
static inline struct slice slice_trim(struct slice slice)
{
    while (slice.len && (*slice.ptr == ' ' || *slice.ptr == '\t'))
        slice = (struct slice){slice.ptr + 1, slice.len - 1};
    while (slice.len && (slice.ptr[slice.len - 1] == ' ' || slice.ptr[slice.len - 1] == '\t'))
        slice.len--;
    return slice;
}

/* Returns the index of the first byte that is in `set`, or the slice's length if none is. */
ALWAYS_INLINE size_t slice_find(struct slice slice, const char *set)
{
    size_t count = strlen(set);
    if (count == 1 && slice.len) {
        const char *found = memchr(slice.ptr, *set, slice.len);
        return found ? (size_t)(found - slice.ptr) : slice.len;
    }
    for (size_t at = 0; at < slice.len; at++) {
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++)
            if (slice.ptr[at] == set[i])
                return at;
    }
    return slice.len;
}

/* Returns the first index of `part`, or the slice's length if `part` is absent or empty. */
size_t slice_search(struct slice slice, struct slice part);
/* Returns the index of the unescaped quote that closes the one at the start, or the text's length.
 */
size_t slice_closing_quote(struct slice text);

/* Returns a pointer to the last occurrence of `byte`, or NULL. */
const char *slice_find_last(struct slice slice, char byte);

typedef bool byte_set[256];
/* Returns how many bytes at the start of the slice are in `set`. */
static inline size_t slice_span(struct slice slice, const byte_set set)
{
    size_t count = 0;
    while (count < slice.len && set[(unsigned char)slice.ptr[count]])
        count++;
    return count;
}

/* Removes `prefix` from `rest`, ignoring case. Returns whether it was there. */
ALWAYS_INLINE bool slice_consume(struct slice *rest, const char *prefix)
{
    size_t length = strlen(prefix);
    if (!slice_is_nocase(slice_first(*rest, length), prefix))
        return false;
    *rest = slice_skip(*rest, length);
    return true;
}

/* Moves what precedes the first `separator` from `rest` to `before`, and drops the separator. If
 * there is no separator, moves everything and returns false. */
static inline bool slice_cut(struct slice *rest, char separator, struct slice *before)
{
    const char *found = rest->len ? memchr(rest->ptr, separator, rest->len) : NULL;
    *before = (struct slice){rest->ptr, found ? (size_t)(found - rest->ptr) : rest->len};
    *rest = found ? (struct slice){found + 1, rest->len - before->len - 1}
                  : slice_skip(*rest, rest->len);
    return found != NULL;
}

/* Takes the next trimmed, non-empty item of a list. */
bool slice_next_item(struct slice *rest, const char *separators, struct slice *item);

/* FNV-1a. Passing one result as the next `seed` hashes the pieces as one. Not for secrets. */
uint64_t slice_hash(struct slice slice, uint64_t seed);

/* Several times quicker than that, for the keys of tables in memory. */
uint64_t slice_table_hash(struct slice slice, uint64_t seed);

/* Whether two strings are equal. Either may be NULL, which equals only NULL. */
bool same_text(const char *a, const char *b);
/* Whether `word` is among the space-separated `words`. */
bool is_one_of(const char *word, const char *words);

/* Parses decimal digits and nothing else. A number that does not fit becomes INT64_MAX. */
bool slice_to_number(struct slice slice, int64_t *number);
