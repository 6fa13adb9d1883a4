/* Decides which values are secret, and builds the output with their replacements. */
#include "redactor.h"

#include <ctype.h>

/* A value that lies within more texts than this is replaced unseen. */
enum { MAX_DEPTH = 8, SHORTEST_NESTING_VALUE = 6 };

/* ---- The output ---- */

static void add(struct redactor *redactor, struct slice bytes)
{
    if (redactor->len + bytes.len >= redactor->capacity) {
        redactor->capacity = redactor->len + bytes.len + redactor->len / 2 + 1;
        redactor->out = xrealloc(redactor->out, redactor->capacity);
    }
    if (bytes.len)
        memcpy(redactor->out + redactor->len, bytes.ptr, bytes.len);
    redactor->len += bytes.len;
}

void redactor_replace(struct redactor *redactor, struct slice span, struct slice with)
{
    add(redactor, (struct slice){redactor->copied, (size_t)(span.ptr - redactor->copied)});
    add(redactor, with);
    redactor->copied = span.ptr + span.len;
}

struct blob *redactor_finish(struct redactor *redactor, struct slice input)
{
    if (!redactor->out)
        return blob_new(input);
    redactor_replace(redactor, slice_skip(input, input.len), SLICE(""));
    struct blob *result = blob_new((struct slice){redactor->out, redactor->len});
    free(redactor->out);
    return result;
}

struct blob *redactor_changes(struct redactor *redactor, struct slice input)
{
    return redactor->out ? redactor_finish(redactor, input) : NULL;
}

struct redactor redactor_within(const struct redactor *outer, struct slice text)
{
    return (struct redactor){outer->how,      outer->scan_nested,  outer->depth, outer->is_code,
                             outer->is_oauth, outer->is_rereading, text.ptr};
}

/* ---- Digests ---- */

uint32_t digest_of(struct slice value)
{
    uint64_t hash = slice_hash(value, 0);
    return (uint32_t)(hash ^ hash >> 32);
}

bool digests_have(const struct digests *digests, uint32_t digest)
{
    for (size_t i = 0; i < digests->count; i++)
        if (digests->items[i] == digest)
            return true;
    return false;
}

void digests_add(struct digests *digests, uint32_t digest)
{
    if (digests->count < MAX_DIGESTS && !digests_have(digests, digest))
        digests->items[digests->count++] = digest;
}

void redactor_note(struct redactor *redactor, enum secrecy secrecy, struct slice value)
{
    if (redactor->how.digests && secrecy <= SECRECY_ALWAYS && redactor->depth < MAX_DEPTH &&
        value_is_unguessable(value))
        digests_add(redactor->how.digests, digest_of(value));
}

/* ---- Values ---- */

struct slice take_quoted(struct slice *rest)
{
    size_t at = slice_closing_quote(*rest);
    return slice_skip(slice_first(take_bytes(rest, at + 1), at), 1);
}

struct slice without_leading_blanks(struct slice text)
{
    static const byte_set blanks = {[' '] = 1, ['\t'] = 1, ['\r'] = 1, ['\n'] = 1};
    return slice_skip(text, slice_span(text, blanks));
}

struct slice trimmed(struct slice text)
{
    text = without_leading_blanks(text);
    while (text.len && isspace((unsigned char)text.ptr[text.len - 1]))
        text.len--;
    return text;
}

/* A vault's users name their secrets as they like. Only a listing's names must stay. */
static enum secrecy secrecy_in_store(enum secrecy own, enum secrecy outer, struct slice name)
{
    if (outer == SECRECY_PASSWORD)
        return slice_is(name, "id") || slice_is(name, "keys") ? SECRECY_DETAIL : outer;
    bool holds_secret = slice_is_nocase(name, "value") || slice_is_nocase(name, "data") ||
                        slice_is(name, "stringData");
    return holds_secret && own == SECRECY_UNKNOWN ? SECRECY_PASSWORD : own;
}

enum secrecy redactor_judge(const struct redactor *redactor, enum secrecy outer, struct slice name)
{
    enum secrecy own = secrecy_of_name(redactor->how.names, name);
    if (redactor->how.is_of_secret_store)
        own = secrecy_in_store(own, outer, name);
    if (outer == SECRECY_CURSOR && (own == SECRECY_DOUBTFUL || slice_is_nocase(name, "token")))
        return outer;
    if (own == SECRECY_DOUBTFUL && redactor->is_oauth && slice_is(name, "code"))
        return SECRECY_ALWAYS;
    if (own == SECRECY_DETAIL)
        return MIN(outer, SECRECY_DOUBTFUL);
    if (own >= SECRECY_ALWAYS && (outer == SECRECY_PACKAGES || outer == SECRECY_PACKAGE))
        return SECRECY_PACKAGE;
    return own == SECRECY_NEVER || own == SECRECY_CURSOR ? own
           : own == SECRECY_UNKNOWN                      ? outer
                                                         : MAX(own, outer);
}

/* Timestamps are kept: an app parses them, and they have such names as `password_changed`. */
static bool is_time(struct slice value)
{
    static const byte_set in_time = {
        ['0' ... ':'] = 1, ['-'] = 1, ['+'] = 1, ['.'] = 1, ['T'] = 1, ['Z'] = 1};
    return slice_span(value, in_time) == value.len && slice_glob(SLICE("*-*-*T*:*"), value);
}

/* A date with dots has a year, which is longer than the numbers of a version. */
static bool is_version(struct slice value)
{
    static const byte_set in_number = {['0' ... '9'] = 1, ['^'] = 1, ['~'] = 1};
    size_t count = 0;
    for (struct slice number; slice_next_item(&value, ".", &number); count++)
        if (number.len > 3 || slice_span(number, in_number) < number.len)
            return false;
    return count == 3;
}

/* What a manifest or a lock file says of a package: a range of versions, a tag, or a place. */
static bool is_release(struct slice value)
{
    static const byte_set operators = {
        ['^'] = 1, ['~'] = 1, ['<' ... '>'] = 1, ['v'] = 1, [' '] = 1};
    static const byte_set digits = {['0' ... '9'] = 1};
    struct slice version = slice_skip(value, slice_span(value, operators));
    size_t major = slice_span(version, digits);
    struct slice shapes =
        SLICE("x latest next beta canary dev-* npm:* workspace:* catalog:* file:* "
              "link:* github:* git*://* http*://* sha*-*= ./* *.js *.cjs *.mjs");
    for (struct slice shape; slice_next_item(&shapes, " ", &shape);)
        if (slice_glob(shape, value))
            return true;
    /* Four digits alone are a PIN. */
    return slice_is(value, "*") || (major && major <= (major == value.len ? 3 : 4) &&
                                    strchr(". |,", first_of(slice_skip(version, major))));
}

bool redactor_is_secret(const struct redactor *redactor, enum secrecy secrecy, struct slice value)
{
    if (secrecy >= SECRECY_ALWAYS && !redactor->is_code)
        return value.len && !is_time(value) && !(secrecy == SECRECY_ALWAYS && is_version(value)) &&
               !(secrecy == SECRECY_PACKAGE && is_release(value));
    return secrecy >= SECRECY_DOUBTFUL && value_is_credential(value);
}

/* Returns the signature if the value is a JWT and nothing more, or else an empty slice. */
static struct slice sole_signature(struct slice value)
{
    slice_consume(&value, "Bearer ");
    struct slice signature = jwt_signature(value);
    return signature.ptr + signature.len == value.ptr + value.len ? signature : SLICE("");
}

void redactor_hide(struct redactor *redactor, struct slice value)
{
    struct slice signature = redactor->how.is_for_matching ? SLICE("") : sole_signature(value);
    if (value.len)
        redactor_replace(redactor, signature.len ? signature : value, SLICE(REDACTED));
}

bool redactor_settle(struct redactor *redactor, enum secrecy secrecy, struct slice value)
{
    if (redactor_is_secret(redactor, secrecy, value) || redactor->depth >= MAX_DEPTH) {
        redactor_note(redactor, secrecy, value);
        redactor_hide(redactor, value);
        return true;
    }
    return value.len < SHORTEST_NESTING_VALUE ||
           ((secrecy == SECRECY_CURSOR || secrecy == SECRECY_NEVER) && sole_signature(value).len);
}

bool is_text(struct slice bytes)
{
    static const byte_set in_text = {['\t' ... '\r'] = 1, ['\033'] = 1, [' ' ... 0xff] = 1};
    return slice_span(bytes, in_text) == bytes.len;
}
