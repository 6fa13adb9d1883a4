#include "retryd/http/credential.h"

#include "retryd/http/spelling.h"
#include "retryd/http/target.h"

#include <ctype.h>

enum {
    SHOWN_CHARACTERS = 4,
    SHORTEST_RANDOM_SEGMENT = 20,
    SHORTEST_RANDOM_VALUE = 10,
    MAX_EXAMINED_BYTES = 1024,
    MAX_CONTEXT_BYTES = 64,
    MAX_EXTENSION_LENGTH = 10,
};

static const byte_set digits = {['0' ... '9'] = 1};
static const byte_set hex_digits = {['0' ... '9'] = 1, ['a' ... 'f'] = 1, ['A' ... 'F'] = 1};
static const byte_set alphanumeric = {['0' ... '9'] = 1, ['a' ... 'z'] = 1, ['A' ... 'Z'] = 1};
static const byte_set base64url = {
    ['0' ... '9'] = 1, ['a' ... 'z'] = 1, ['A' ... 'Z'] = 1, ['-'] = 1, ['_'] = 1};

static bool is_all(struct slice text, const byte_set set)
{
    return slice_span(text, set) == text.len;
}

/* A token in base64url may have dashes of its own, and a prefix of words, as in `glpat-...`. The
 * fewest last words that are long enough are then all token. */
static bool ends_in_base64url(struct slice text)
{
    static const byte_set no_upper = {[0 ... 'A' - 1] = 1, ['Z' + 1 ... 0xff] = 1};
    static const byte_set no_lower = {[0 ... 'a' - 1] = 1, ['z' + 1 ... 0xff] = 1};
    size_t start = text.len - MIN(text.len, SHORTEST_RANDOM_SEGMENT);
    while (start && alphanumeric[(unsigned char)text.ptr[start - 1]])
        start--;
    struct slice tail = slice_skip(text, start);
    return start && is_all(tail, base64url) && !is_all(tail, no_upper) && !is_all(tail, no_lower) &&
           !is_spelt_like_words(tail);
}

/* A key in hex may have a few letters in front, as Twilio's has. */
static struct slice hex_end_of(struct slice word)
{
    size_t start = word.len;
    while (start && hex_digits[(unsigned char)word.ptr[start - 1]])
        start--;
    return slice_skip(word, start);
}

/* Whether one word of the text is random, or all together are. `is_secret_hex` judges hex words. */
static bool is_random(struct slice text, size_t shortest, bool (*is_secret_hex)(size_t length))
{
    for (struct slice rest = text, word; rest.len; rest = slice_skip(rest, word.len + 1)) {
        word = slice_first(rest, slice_span(rest, alphanumeric));
        if (word.len < shortest || is_all(word, digits))
            continue;
        struct slice hex = hex_end_of(word);
        bool has_long_hex =
            hex.len == word.len || (hex.len >= SHORTEST_RANDOM_SEGMENT && !is_all(hex, digits));
        if (has_long_hex ? is_secret_hex(hex.len) : !is_spelt_like_words(word))
            return true;
    }
    return text.len >= shortest && !is_all(text, alphanumeric) &&
           (!is_spelt_like_words(text) || ends_in_base64url(text));
}

/* ---- Shapes ---- */

struct slice jwt_signature(struct slice text)
{
    static const byte_set dotted = {
        ['0' ... '9'] = 1, ['a' ... 'z'] = 1, ['A' ... 'Z'] = 1, ['-'] = 1, ['_'] = 1, ['.'] = 1};
    /* A JSON object in base64 begins with "eyJ". */
    if (!slice_is(slice_first(text, 3), "eyJ"))
        return SLICE("");
    struct slice rest = slice_first(text, slice_span(text, dotted));
    for (int part = 0; part < 2; part++)
        rest = slice_skip(rest, slice_span(rest, base64url) + 1);
    while (rest.len && rest.ptr[rest.len - 1] == '.')
        rest.len--;
    return rest;
}

static bool is_file_name(struct slice text)
{
    static const byte_set lower = {['0' ... '9'] = 1, ['a' ... 'z'] = 1};
    const char *dot = slice_find_last(text, '.');
    struct slice extension = dot ? slice_skip(text, (size_t)(dot + 1 - text.ptr)) : SLICE("");
    return extension.len && extension.len <= MAX_EXTENSION_LENGTH &&
           is_all(extension, extension.len <= 4 ? alphanumeric : lower);
}

/* The start of the text, with two rounds of escapes undone, as a URL within a URL has. */
static struct slice decoded(struct slice text, char room[MAX_EXAMINED_BYTES])
{
    return url_unescape(url_unescape(slice_first(text, MAX_EXAMINED_BYTES), room), room);
}

static bool is_bot_token(struct slice text)
{
    return slice_consume(&text, "bot") && slice_span(text, digits) &&
           slice_find(text, ":") == slice_span(text, digits);
}

/* Recognises a Slack or Discord webhook by the ids that lead up to its token. */
static bool ends_webhook(struct slice before)
{
    static const byte_set id_bytes = {['0' ... '9'] = 1, ['A' ... 'Z'] = 1, ['/'] = 1};
    struct slice ids = slice_skip(before, before.len - MIN(before.len, MAX_CONTEXT_BYTES));
    ids = slice_skip(
        ids, MIN(slice_search(ids, SLICE("/services/")), slice_search(ids, SLICE("/webhooks/"))));
    if (slice_consume(&ids, "/services/"))
        return is_all(ids, id_bytes) && slice_glob(SLICE("T*/B*/"), ids);
    return slice_consume(&ids, "/webhooks/") && ids.len > SHORTEST_SECRET_SEGMENT &&
           slice_span(ids, digits) == ids.len - 1;
}

/* A private channel of conda's is at /t/TOKEN/, and its token is two letters and a UUID. */
static bool is_conda_token(struct slice before, struct slice text)
{
    return text.len == 39 && slice_glob(SLICE("*/t/"), before) &&
           slice_glob(SLICE("*-*-*-*-*-*"), text);
}

/* The name of a gRPC method may be little but acronyms, which are spelt like a token. */
static bool is_grpc_method(struct slice before, struct slice segment)
{
    struct slice end = slice_skip(before, before.len - MIN(before.len, MAX_CONTEXT_BYTES));
    const char *dot = slice_find_last(end, '.');
    struct slice name = dot ? slice_skip(end, (size_t)(dot - end.ptr)) : SLICE("");
    return slice_glob(SLICE(".*Service/"), name) && slice_find(name, "/") == name.len - 1 &&
           isupper((unsigned char)segment.ptr[0]);
}

/* Hex is secret unless it has the length of a SHA digest. */
static bool is_secret_hex_in_path(size_t length)
{
    static const bool is_digest[129] = {[40] = 1, [56] = 1, [64] = 1, [96] = 1, [128] = 1};
    return length >= SHORTEST_RANDOM_SEGMENT && (length >= sizeof is_digest || !is_digest[length]);
}

/* git and PyPI make folders of a digest's first digits, two at a time. */
static bool ends_split_digest(struct slice before, struct slice segment)
{
    for (size_t folders = 1; folders <= 2 && before.len > 3 * folders; folders++) {
        struct slice folder = slice_skip(before, before.len - 3 * folders - 1);
        if (!slice_consume(&folder, "/") || slice_span(folder, hex_digits) != 2)
            return false;
        if (!is_secret_hex_in_path(segment.len + 2 * folders))
            return is_all(segment, hex_digits);
    }
    return false;
}

bool segment_is_credential(struct slice before, struct slice segment)
{
    char room[MAX_EXAMINED_BYTES];
    if (segment.len < SHORTEST_SECRET_SEGMENT)
        return false;
    struct slice text = decoded(segment, room);
    if (is_bot_token(text) || ends_webhook(before) || is_conda_token(before, text) ||
        jwt_signature(slice_skip(text, slice_search(text, SLICE("eyJ")))).len)
        return true;
    return text.len >= SHORTEST_RANDOM_SEGMENT && !is_file_name(segment) &&
           !slice_glob(SLICE("sha*-*="), text) && !ends_split_digest(before, text) &&
           !is_grpc_method(before, text) &&
           is_random(text, SHORTEST_RANDOM_SEGMENT, is_secret_hex_in_path);
}

struct slice segment_shown_part(struct slice segment)
{
    size_t length = 0;
    for (int i = 0; i < SHOWN_CHARACTERS && length < segment.len; i++)
        length += segment.ptr[length] == '%' ? 3 : 1;
    return slice_first(segment, length);
}

void path_cut_credentials(struct buffer *out, struct slice path,
                          void (*add)(struct buffer *, struct slice))
{
    size_t written = 0;
    for (size_t at = 0; at + SHORTEST_SECRET_SEGMENT <= path.len;) {
        struct slice segment = slice_skip(path, at);
        segment.len = slice_find(segment, "/;?");
        if (segment_is_credential(slice_first(path, at), segment)) {
            size_t shown_end = at + segment_shown_part(segment).len;
            add(out, slice_skip(slice_first(path, shown_end), written));
            buffer_add_text(out, "-" REDACTED);
            written = at + segment.len;
        }
        at += segment.len + 1;
    }
    add(out, slice_skip(path, written));
}

void path_write_without_credentials(struct buffer *out, struct slice path)
{
    path_cut_credentials(out, path, buffer_add_printable);
}

static bool is_secret_hex_in_value(size_t length)
{
    return length >= SHORTEST_RANDOM_VALUE;
}

bool value_is_credential(struct slice value)
{
    static const byte_set in_token = {
        ['+' ... ':'] = 1, ['a' ... 'z'] = 1, ['A' ... 'Z'] = 1, ['_'] = 1, ['='] = 1, ['~'] = 1,
        ['\\'] = 1,        ['|'] = 1,         ['!'] = 1,         ['*'] = 1, ['$'] = 1, ['#'] = 1};
    static const byte_set in_uuid = {
        ['0' ... '9'] = 1, ['a' ... 'f'] = 1, ['A' ... 'F'] = 1, ['-'] = 1};
    char room[MAX_EXAMINED_BYTES];
    if (value.len < SHORTEST_RANDOM_VALUE)
        return false;
    struct slice text = decoded(value, room);
    if (slice_consume(&text, "Bearer ") || slice_consume(&text, "Basic "))
        return is_all(text, in_token) && !is_all(text, (const byte_set){['a' ... 'z'] = 1});
    if (jwt_signature(text).len || (text.len >= SHORTEST_RANDOM_SEGMENT && is_all(text, in_uuid)))
        return true;
    /* An error's code may be words in capitals that are run together, such as ENOTEMPTYDIR. */
    bool is_constant = text.len < SHORTEST_RANDOM_SEGMENT && slice_glob(SLICE("E*"), text) &&
                       is_all(text, (const byte_set){['A' ... 'Z'] = 1, ['_'] = 1});
    return is_all(text, in_token) && !is_file_name(value) && !is_constant &&
           is_random(text, SHORTEST_RANDOM_VALUE, is_secret_hex_in_value);
}

static bool is_long_hex(size_t length)
{
    return length >= SHORTEST_RANDOM_SEGMENT;
}

/* A JWT may be signed with a weak key, and padded base64 may spell a password. */
bool value_is_unguessable(struct slice value)
{
    char room[MAX_EXAMINED_BYTES];
    struct slice text = decoded(value, room);
    bool is_uuid =
        text.len == 36 && slice_glob(SLICE("*-*-*-*-*"), text) && slice_span(text, hex_digits) == 8;
    return text.len >= SHORTEST_RANDOM_SEGMENT && slice_find(text, " =") == text.len &&
           !jwt_signature(text).len && value_is_credential(value) &&
           (is_uuid || is_random(text, SHORTEST_RANDOM_SEGMENT, is_long_hex));
}

void redacted_write_glob(struct buffer *out, struct slice text)
{
    for (size_t at; (at = slice_search(text, SLICE(REDACTED))) < text.len;) {
        buffer_add(out, slice_first(text, at - (at && text.ptr[at - 1] == '-')));
        buffer_add_text(out, "*");
        text = slice_skip(text, at + strlen(REDACTED));
    }
    buffer_add(out, text);
}
