#include "retryd/http/path_template.h"

#include "retryd/http/credential.h"

static const byte_set hex_or_dash = {
    ['0' ... '9'] = 1, ['a' ... 'f'] = 1, ['A' ... 'F'] = 1, ['-'] = 1};

/* A number, a date, a UUID, a hash, a token or a mail address; but not v2, oauth2 or sha256. */
static bool looks_like_id(struct slice segment)
{
    static const byte_set in_word = {['a' ... 'z'] = 1, ['-'] = 1, ['_'] = 1, ['.'] = 1};
    size_t digits = 0;
    size_t capitals = 0;
    bool has_at = false;
    for (size_t i = slice_span(segment, in_word); i < segment.len; i++) {
        char c = segment.ptr[i];
        digits += c >= '0' && c <= '9';
        capitals += c >= 'A' && c <= 'Z';
        has_at |= c == '@' || (c == '%' && slice_is(slice_first(slice_skip(segment, i), 3), "%40"));
    }
    bool is_token =
        segment.len >= 20 && 3 * capitals >= segment.len && 3 * capitals <= 2 * segment.len;
    if (has_at || is_token || digits == 0)
        return has_at || is_token;
    return digits == segment.len || digits >= 4 || (digits >= 2 && segment.len >= 16) ||
           (segment.len >= 8 && slice_span(segment, hex_or_dash) == segment.len);
}

/* A path from a record has lost its credentials already, and must still give the same template. */
static bool is_secret(struct slice before, struct slice segment)
{
    return segment.len > strlen(REDACTED) &&
           (slice_glob(SLICE("*-" REDACTED), segment) || segment_is_credential(before, segment));
}

ALWAYS_INLINE size_t append(struct path_template *template, size_t length, struct slice text)
{
    static const byte_set printable = {[' ' ... '~'] = 1};
    size_t count = MIN(text.len, MAX_TEMPLATE_LENGTH - length);
    for (size_t i = 0; i < count; i++)
        template->text[length + i] =
            (char)(printable[(unsigned char)text.ptr[i]] ? text.ptr[i] : '?');
    return length + count;
}

struct path_template path_template_of(struct slice method, struct slice path)
{
    struct path_template template;
    size_t length = append(&template, append(&template, 0, method), SLICE(" /"));
    /* Parameters can also follow a semicolon, as session ids do. */
    struct slice rest = slice_skip(slice_first(path, slice_find(path, "?#;")), 1);
    while (rest.len && length < MAX_TEMPLATE_LENGTH) {
        struct slice segment;
        bool more = slice_cut(&rest, '/', &segment);
        bool is_id = looks_like_id(segment) ||
                     is_secret(slice_first(path, (size_t)(segment.ptr - path.ptr)), segment);
        length = append(&template, length, is_id ? SLICE("{id}") : segment);
        if (more)
            length = append(&template, length, SLICE("/"));
    }
    template.text[length] = '\0';
    return template;
}
