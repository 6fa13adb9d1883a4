#include "fuzz.h"

#include <string.h>

enum { MAX_EXPANDED_BYTES = 128 * 1024 };

fuzz_target *fuzz_find(const char *name)
{
    static const struct {
        const char *name;
        fuzz_target *target;
    } targets[] = {
        {"body", fuzz_body},   {"config", fuzz_config}, {"head", fuzz_head},
        {"hello", fuzz_hello}, {"http2", fuzz_http2},   {"post", fuzz_post},
        {"range", fuzz_range}, {"redact", fuzz_redact}, {"url", fuzz_url},
    };
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (strcmp(targets[i].name, name) == 0)
            return targets[i].target;
    return NULL;
}

static void expand(struct slice rest, struct buffer *out)
{
    struct slice text;
    while (slice_cut(&rest, '{', &text)) {
        buffer_add(out, text);
        struct slice after = rest;
        struct slice digits;
        int64_t count = 0;
        if (!slice_cut(&after, '*', &digits) || !slice_to_number(digits, &count) ||
            !slice_cut(&after, '}', &text)) {
            buffer_add_text(out, "{");
            continue;
        }
        for (; count > 0 && text.len && out->len < MAX_EXPANDED_BYTES; count--)
            buffer_add(out, text);
        rest = after;
    }
    buffer_add(out, text);
}

void fuzz_run(fuzz_target *target, struct slice input)
{
    struct buffer expanded = {0};
    expand(input, &expanded);
    /* A buffer's slack would hide a read past the end from ASan. */
    char *exact = memcpy(xcalloc(expanded.len), buffer_slice(&expanded).ptr, expanded.len);
    target((struct slice){exact, expanded.len});
    free(exact);
    buffer_clear(&expanded);
}

struct splitter splitter_of(struct slice input, enum split split)
{
    int64_t length = (int64_t)input.len;
    return (struct splitter){
        .rest = input,
        .random = {slice_hash(slice_first(input, 256), input.len)},
        .most = split == SPLIT_NOT        ? 0
                : split == SPLIT_COARSELY ? length / 2 + 1
                : length < 1024           ? 1
                                          : length / 32,
    };
}

bool splitter_next(struct splitter *splitter, struct slice *piece)
{
    *piece = splitter->rest;
    if (splitter->most)
        *piece = slice_first(*piece, (size_t)(1 + random_below(&splitter->random, splitter->most)));
    splitter->rest = slice_skip(splitter->rest, piece->len);
    return piece->len > 0;
}

bool buffers_equal(const struct buffer *a, const struct buffer *b)
{
    return slice_equal(buffer_slice(a), buffer_slice(b));
}

bool starts_with(struct slice text, struct slice prefix)
{
    return slice_equal(slice_first(text, prefix.len), prefix);
}

bool contains(struct slice text, const char *wanted)
{
    return text.len && memmem(text.ptr, text.len, wanted, strlen(wanted));
}

bool stays_on_its_line(struct slice text)
{
    return text.len == 0 || !(memchr(text.ptr, '\r', text.len) ||
                              memchr(text.ptr, '\n', text.len) || memchr(text.ptr, 0, text.len));
}

bool is_visible(struct slice text)
{
    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] < '!' || text.ptr[i] > '~')
            return false;
    return true;
}
