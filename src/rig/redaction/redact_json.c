/* Finds the secrets in JSON and in server-sent events. */
#include "nesting.h"
#include "redactor.h"

#include <jansson.h>

/* Gives the string with its escapes undone, or NULL if it has none, is cut, or is not valid. */
static json_t *unescape(struct slice string, struct slice rest)
{
    return rest.ptr > string.ptr + string.len && has_part(string, "\\")
               ? json_loadb(string.ptr - 1, string.len + 2, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL)
               : NULL;
}

static struct slice text_of(const json_t *unescaped, struct slice string)
{
    return unescaped ? (struct slice){json_string_value(unescaped), json_string_length(unescaped)}
                     : string;
}

static void scan_string(struct redactor *redactor, enum secrecy secrecy, struct slice string,
                        const json_t *unescaped)
{
    if (!unescaped) {
        scan_value(redactor, secrecy, string);
        return;
    }
    struct blob *changed = redactor_settle(redactor, secrecy, string)
                               ? NULL
                               : scan_copy(redactor, secrecy, text_of(unescaped, string));
    if (!changed)
        return;
    json_t *json = json_stringn(blob_slice(changed).ptr, blob_slice(changed).len);
    char *quoted = json_dumps(json, JSON_ENCODE_ANY);
    redactor_replace(redactor, string,
                     quoted ? (struct slice){quoted + 1, strlen(quoted) - 2} : SLICE(REDACTED));
    free(quoted);
    json_decref(json);
    blob_release(changed);
}

void scan_scalar(struct redactor *redactor, enum secrecy secrecy, struct slice scalar)
{
    if (!slice_is(scalar, "null") && !slice_is(scalar, "true") && !slice_is(scalar, "false") &&
        redactor_is_secret(redactor, secrecy, scalar))
        redactor_replace(redactor, scalar,
                         redactor->how.is_for_matching ? SLICE("\"" REDACTED "\"") : SLICE("0"));
}

struct token {
    char first;   /* a bracket, a comma, a colon, a quote, or the first character of a scalar */
    bool is_mark; /* one of the first three */
    bool is_name;
    struct slice word; /* without its quotes */
};

static bool take_token(struct slice *rest, struct token *token)
{
    static const byte_set marks = {
        ['{'] = 1, ['['] = 1, [']'] = 1, ['}'] = 1, [','] = 1, [':'] = 1, ['\0'] = 1};
    *rest = without_leading_blanks(*rest);
    if (rest->len == 0)
        return false;
    char first = rest->ptr[0];
    bool is_mark = marks[(unsigned char)first];
    struct slice word = first == '"' || first == '\''
                            ? take_quoted(rest)
                            : take_bytes(rest, is_mark ? 1 : slice_find(*rest, "{[]},:\" \t\r\n"));
    *token = (struct token){first, is_mark,
                            !is_mark && first_of(without_leading_blanks(*rest)) == ':', word};
    return true;
}

static bool is_string(struct token token)
{
    return token.first == '"' || token.first == '\'';
}

static void find_pairs(const struct redactor *redactor, struct pairs *pairs, struct slice rest)
{
    bool is_in_label = false;
    for (struct token token; take_token(&rest, &token);) {
        if (token.first == '{' || token.first == '[') {
            pairs_enter(pairs);
        } else if (token.first == '}' || token.first == ']') {
            pairs_leave(pairs);
        } else if (token.is_name || (is_in_label && is_string(token))) {
            json_t *unescaped = token.first == '"' ? unescape(token.word, rest) : NULL;
            struct slice text = text_of(unescaped, token.word);
            if (!token.is_name)
                pairs_label(pairs, redactor_judge(redactor, SECRECY_UNKNOWN, text));
            is_in_label = token.is_name && pairs_meet(pairs, text) == ROLE_LABEL;
            json_decref(unescaped);
        }
        is_in_label &= token.is_name || token.first == ':';
    }
}

/* Packages are named in maps, so a list holds records. A list under a package's name holds the
 * features that a crate turns on. */
static enum secrecy secrecy_in_list(enum secrecy secrecy)
{
    return secrecy == SECRECY_PACKAGES  ? SECRECY_UNKNOWN
           : secrecy == SECRECY_PACKAGE ? SECRECY_DOUBTFUL
                                        : secrecy;
}

void scan_json(struct redactor *redactor, enum secrecy outer, struct slice rest)
{
    struct levels levels = {0, {(uint8_t)outer}};
    struct pairs pairs = {0};
    enum secrecy secrecy = outer; /* of the next value */
    find_pairs(redactor, &pairs, rest);
    for (struct token token; take_token(&rest, &token);) {
        json_t *unescaped = token.first == '"' ? unescape(token.word, rest) : NULL;
        if (token.first == '{' || token.first == '[')
            levels_enter(&levels, token.first == '[' ? secrecy_in_list(secrecy) : secrecy);
        if (token.first == '}' || token.first == ']')
            levels_leave(&levels);
        if (token.is_mark) {
            secrecy = token.first == ':' ? secrecy : levels_innermost(&levels);
        } else if (token.is_name) {
            enum secrecy labelled = pairs_take(&pairs, text_of(unescaped, token.word));
            scan_string(redactor, SECRECY_UNKNOWN, token.word, unescaped);
            secrecy =
                redactor_judge(redactor, levels_innermost(&levels), text_of(unescaped, token.word));
            secrecy = MAX(secrecy, labelled);
        } else if (is_string(token)) {
            scan_string(redactor, secrecy, token.word, unescaped);
        } else {
            scan_scalar(redactor, secrecy, token.word);
        }
        json_decref(unescaped);
    }
    pairs_clear(&pairs);
}

#define NEXT_DATA "\ndata:"

static struct blob *with_each_replaced(struct slice text, const char *part, const char *with)
{
    struct redactor copy = {.copied = text.ptr};
    for (struct slice rest = text; take_until(&rest, part), rest.len;)
        redactor_replace(&copy, take_bytes(&rest, strlen(part)), slice_of(with));
    return redactor_finish(&copy, text);
}

/* The lines of an event's data are one text, yet each may be a document of its own. */
static void scan_lines_of_data(struct redactor *redactor, struct slice lines)
{
    struct blob *joined = with_each_replaced(lines, NEXT_DATA, "\n");
    struct blob *draft = scan_copy(redactor, SECRECY_UNKNOWN, blob_slice(joined));
    struct slice text = blob_slice(draft ? draft : joined);
    struct redactor each = redactor_within(redactor, text);
    for (struct slice rest = text; rest.len; rest = slice_skip(rest, 1))
        scan_value(&each, SECRECY_UNKNOWN, take_bytes(&rest, slice_find(rest, "\r\n")));
    struct blob *changed = redactor_finish(&each, text);
    struct blob *split = with_each_replaced(blob_slice(changed), "\n", NEXT_DATA);
    redactor_replace(redactor, lines, blob_slice(split));
    blob_release(split);
    blob_release(changed);
    blob_release(draft);
    blob_release(joined);
}

void scan_events(struct redactor *redactor, struct slice rest)
{
    while ((rest = without_leading_blanks(rest)).len) {
        bool is_data = slice_consume(&rest, "data:");
        struct slice lines = rest;
        do
            take_bytes(&rest, slice_find(rest, "\r\n"));
        while (is_data &&
               (slice_consume(&rest, NEXT_DATA) || slice_consume(&rest, "\r" NEXT_DATA)));
        lines.len -= rest.len;
        if (has_part(lines, "\n"))
            scan_lines_of_data(redactor, lines);
        else
            scan_value(redactor, SECRECY_UNKNOWN, lines);
    }
}
