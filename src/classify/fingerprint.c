#include "retryd/classify/fingerprint.h"

#include "retryd/classify/effects.h"

#include <ctype.h>
#include <time.h>

enum { NEAR_SECONDS = 300 };

struct plain_name {
    char text[48];
};

/* Returns the name's letters and digits, in lower case. */
static struct plain_name plain(struct slice name)
{
    struct plain_name out = {""};
    for (size_t i = 0, length = 0; i < name.len && length + 1 < sizeof out.text; i++)
        if (isalnum((unsigned char)name.ptr[i]))
            out.text[length++] = (char)tolower((unsigned char)name.ptr[i]);
    return out;
}

bool is_key_name(struct slice name, bool of_header)
{
    struct plain_name word = plain(name);
    /* Only a header may merely end in "request id": in a body, pull_request_id is no key. */
    return strstr(word.text, "idempoten") || strstr(word.text, "dedup") ||
           (of_header && slice_glob(SLICE("*requestid"), slice_of(word.text))) ||
           slice_glob(SLICE("*clienttoken"), slice_of(word.text)) ||
           is_one_of(word.text, "requestid clientrequestid clientrequesttoken clientmutationid");
}

/* Takes the value that follows a name, if one does: null and a GraphQL variable are none. */
static struct slice take_key(struct slice *rest)
{
    static const byte_set between = {
        [':'] = 1, ['='] = 1, ['"'] = 1, ['\\'] = 1, [' '] = 1, ['\r'] = 1, ['\n'] = 1};
    struct slice gap = slice_first(*rest, slice_span(*rest, between));
    if (slice_find(gap, ":=\r") == gap.len)
        return SLICE("");
    struct slice after = slice_skip(*rest, gap.len);
    struct slice value = slice_first(after, slice_find(after, "\"\\&,})$ \r\n"));
    if (slice_is(value, "null"))
        return SLICE("");
    *rest = slice_skip(after, value.len);
    return value;
}

/* Whether the word looks like a result of Math.random(). */
static bool is_random_fraction(struct slice word)
{
    static const byte_set digits = {['0' ... '9'] = 1};
    return slice_consume(&word, "0.") && word.len >= 12 && slice_span(word, digits) == word.len;
}

static bool changes_each_time(struct slice name)
{
    return slice_is(name, "_") ||
           is_one_of(plain(name).text, "cb cachebust cachebuster bust nocache rand random rnd "
                                       "nonce attempt retry retries retrycount sig signature");
}

/* Parses a date with a time of day, or an epoch time in any usual unit, to Unix seconds; or 0. */
static int64_t read_time(struct slice text, size_t *length)
{
    static const byte_set digits = {['0' ... '9'] = 1};
    static const byte_set rest_of_time = {
        ['0' ... '9'] = 1, ['.'] = 1, [':'] = 1, ['+'] = 1, ['-'] = 1,
        ['Z'] = 1,         ['%'] = 1, ['A'] = 1, ['B'] = 1};
    static const char *const formats[] = {
        "%Y-%m-%dT%H:%M:", "%Y-%m-%d %H:%M:", "%Y-%m-%dT%H%%3A%M%%3A"};
    char copy[32] = "";
    size_t count = slice_span(text, digits);
    int64_t seconds = 0;
    memcpy(copy, text.ptr, MIN(text.len, sizeof copy - 1));
    for (size_t i = 0; count == 4 && i < COUNT_OF(formats); i++) {
        struct tm parts = {0};
        const char *end = strptime(copy, formats[i], &parts);
        if (end) {
            *length = (size_t)(end - copy) +
                      slice_span(slice_skip(text, (size_t)(end - copy)), rest_of_time);
            return timegm(&parts);
        }
    }
    bool is_number = count == *length || text.ptr[count] == '.';
    slice_to_number(slice_first(text, 10), &seconds);
    return is_number && count >= 10 && count % 3 == 1 && seconds >= 1500000000 &&
                   seconds < 4000000000
               ? seconds
               : 0;
}

static void add_words(struct fingerprint *fingerprint, struct slice rest, bool is_jsonrpc)
{
    bool is_url = rest.len && rest.ptr[0] == '/';
    static const byte_set in_word = {
        ['a' ... 'z'] = 1, ['A' ... 'Z'] = 1, ['0' ... '9'] = 1, ['_'] = 1, ['-'] = 1, ['.'] = 1};
    for (struct slice name = SLICE(""); rest.len;) {
        size_t length = slice_span(rest, in_word);
        if (length == 0) {
            name = slice_find(slice_first(rest, 1), "/&,?$") == 0 ? slice_first(rest, 1) : name;
            fingerprint->hash = slice_hash(slice_first(rest, 1), fingerprint->hash);
            rest = slice_skip(rest, 1);
            continue;
        }
        /* What follows a slash is a segment of a path, and so an id. */
        bool is_id = slice_is(name, "/") || slice_glob(SLICE("*id"), slice_of(plain(name).text));
        int64_t seconds = is_id ? 0 : read_time(rest, &length);
        struct slice word = slice_first(rest, length);
        fingerprint->times += seconds != 0;
        fingerprint->time_sum += seconds;
        if (!seconds && !changes_each_time(name) && !(is_jsonrpc && slice_is(name, "id")) &&
            !(is_url && is_random_fraction(word)))
            fingerprint->hash = slice_hash(word, fingerprint->hash);
        rest = slice_skip(rest, word.len);
        struct slice key =
            is_key_name(word, false) && !slice_is(name, "$") ? take_key(&rest) : SLICE("");
        if (key.len)
            fingerprint->key = slice_hash(key, fingerprint->key) | 1;
        name = word;
    }
}

void fingerprint_add(struct fingerprint *fingerprint, struct slice content_type, struct slice text)
{
    struct slice boundary = media_type_parameter(content_type, "boundary=");
    bool is_jsonrpc =
        slice_glob(SLICE("*\"jsonrpc\"*"), text) && !slice_glob(SLICE("*\"id\"*\"id\"*"), text);
    while (text.len) {
        struct slice part = slice_first(text, slice_search(text, boundary));
        add_words(fingerprint, part, is_jsonrpc);
        text = slice_skip(text, part.len + boundary.len);
    }
}

static uint64_t hash_number(uint64_t number, uint64_t seed)
{
    return slice_hash((struct slice){(const char *)&number, sizeof number}, seed);
}

void fingerprint_merge(struct fingerprint *fingerprint, const struct fingerprint *more)
{
    fingerprint->hash = hash_number(more->hash, fingerprint->hash);
    if (more->key)
        fingerprint->key = hash_number(more->key, fingerprint->key) | 1;
    fingerprint->times += more->times;
    fingerprint->time_sum += more->time_sum;
}

bool fingerprint_times_agree(const struct fingerprint *a, const struct fingerprint *b)
{
    return llabs(a->time_sum - b->time_sum) <= NEAR_SECONDS * a->times;
}
