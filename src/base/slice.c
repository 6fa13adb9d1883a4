#include "retryd/base/slice.h"

#include "retryd/base/memory.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

char *slice_dup(struct slice slice)
{
    char *copy = memcpy(xmalloc(slice.len + 1), slice.len ? slice.ptr : "", slice.len);
    copy[slice.len] = '\0';
    return copy;
}

static int to_lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static uint64_t word_to_lower(uint64_t word)
{
    uint64_t low = word & EACH_BYTE(0x7f);
    uint64_t capitals = (low + EACH_BYTE(0x80 - 'A')) & ~(low + EACH_BYTE(0x7f - 'Z')) & ~word;
    return word | (capitals & EACH_BYTE(0x80)) >> 2;
}

bool slice_equal_nocase(struct slice a, struct slice b)
{
    if (a.len != b.len)
        return false;
    /* What is compared is short, and mostly differs at once: strncasecmp() would cost more. */
    enum { WORD = sizeof(uint64_t) };
    for (size_t i = 0; a.len >= WORD; i = MIN(i + WORD, a.len - WORD)) {
        if (word_to_lower(slice_word(a, i)) != word_to_lower(slice_word(b, i)))
            return false;
        if (i + WORD == a.len)
            return true;
    }
    for (size_t i = 0; i < a.len; i++)
        if (a.ptr[i] != b.ptr[i] && to_lower(a.ptr[i]) != to_lower(b.ptr[i]))
            return false;
    return true;
}

size_t slice_search(struct slice slice, struct slice part)
{
    const char *found =
        slice.len && part.len ? memmem(slice.ptr, slice.len, part.ptr, part.len) : NULL;
    return found ? (size_t)(found - slice.ptr) : slice.len;
}

bool slice_glob(struct slice pattern, struct slice text)
{
    struct slice piece;
    if (!slice_cut(&pattern, '*', &piece))
        return slice_equal(piece, text);
    if (!slice_equal(piece, slice_first(text, piece.len)))
        return false;
    text = slice_skip(text, piece.len);
    /* The earliest place for each piece leaves the most for the rest, so nothing backtracks. */
    while (slice_cut(&pattern, '*', &piece)) {
        if (piece.len == 0)
            continue;
        size_t at = slice_search(text, piece);
        if (at == text.len)
            return false;
        text = slice_skip(text, at + piece.len);
    }
    return text.len >= piece.len && slice_equal(piece, slice_skip(text, text.len - piece.len));
}

struct slice slice_shorten(struct slice slice, size_t count)
{
    while (count > 0 && count < slice.len && (slice.ptr[count] & 0xc0) == 0x80)
        count--;
    return slice_first(slice, count);
}

bool slice_next_item(struct slice *rest, const char *separators, struct slice *item)
{
    while (rest->len) {
        size_t end = slice_find(*rest, separators);
        *item = slice_trim(slice_first(*rest, end));
        *rest = slice_skip(*rest, end + 1);
        if (item->len)
            return true;
    }
    return false;
}

uint64_t slice_hash(struct slice slice, uint64_t seed)
{
    const uint64_t basis = UINT64_C(0xcbf29ce484222325);
    uint64_t hash = seed ^ basis;
    for (size_t i = 0; i < slice.len; i++)
        hash = (hash ^ (unsigned char)slice.ptr[i]) * UINT64_C(0x100000001b3);
    return hash ^ basis;
}

uint64_t slice_table_hash(struct slice slice, uint64_t seed)
{
    return XXH3_64bits_withSeed(slice.ptr, slice.len, seed);
}

bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool is_one_of(const char *word, const char *words)
{
    struct slice rest = slice_of(words);
    for (struct slice each; slice_next_item(&rest, " ", &each);)
        if (slice_is(each, word))
            return true;
    return false;
}

bool slice_to_number(struct slice slice, int64_t *number)
{
    int64_t value = 0;
    for (size_t i = 0; i < slice.len; i++) {
        int digit = slice.ptr[i] - '0';
        if (digit < 0 || digit > 9)
            return false;
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, digit, &value))
            value = INT64_MAX;
    }
    *number = value;
    return slice.len > 0;
}

const char *slice_find_last(struct slice slice, char byte)
{
    while (slice.len--)
        if (slice.ptr[slice.len] == byte)
            return slice.ptr + slice.len;
    return NULL;
}

size_t slice_closing_quote(struct slice text)
{
    size_t at = 1;
    while (at < text.len && text.ptr[at] != text.ptr[0])
        at += text.ptr[at] == '\\' ? 2 : 1;
    return MIN(at, text.len);
}
