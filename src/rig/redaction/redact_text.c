/* Finds the secrets in scripts, and in text of no known syntax. */
#include "redactor.h"

#include <ctype.h>

enum { MAX_RELATIVE_URL_BYTES = 2048, MAX_PHRASE_BYTES = 200 };

#define PEM_BEGIN "-----BEGIN"
#define PEM_END "-----END"
#define ENDS_OF_URL " \t\r\n\"'`<>\\)"

/* Base64 can start with a slash too, but hardly with a word before the next or before a query. */
static bool starts_relative_url(struct slice text)
{
    static const byte_set in_word = {['a' ... 'z'] = 1, ['0' ... '9'] = 1, ['-'] = 1};
    struct slice start = slice_first(text, MAX_RELATIVE_URL_BYTES);
    size_t word = slice_span(slice_skip(start, 1), in_word);
    if (word < 2 || !islower((unsigned char)start.ptr[1]) ||
        slice_find(slice_skip(start, word + 1), "/?") != 0 || word + 1 == start.len)
        return false;
    char end = first_of(slice_skip(start, slice_find(start, ENDS_OF_URL "?;(+=")));
    return end ? !strchr("(+=", end) : start.len < MAX_RELATIVE_URL_BYTES;
}

/* Whether the rest of the line is a call in a program, or a question in plain words. */
static bool is_call_or_question(enum secrecy secrecy, char sign, struct slice value)
{
    static const byte_set in_callee = {['a' ... 'z'] = 1, ['A' ... 'Z'] = 1, ['_'] = 1, ['.'] = 1};
    static const byte_set in_prose = {['a' ... 'z'] = 1, ['A' ... 'Z'] = 1, [' '] = 1};
    struct slice line = slice_first(value, MAX_PHRASE_BYTES);
    line.len = slice_find(line, "\r\n;");
    if (sign == ':')
        return has_part(line, " ") && slice_is(slice_skip(line, slice_span(line, in_prose)), "?");
    size_t callee = slice_span(line, in_callee);
    /* A password may have anything between brackets. */
    return callee && value.ptr[-1] == ' ' &&
           slice_glob(slice_of(secrecy == SECRECY_PASSWORD ? "()" : "(*)"),
                      slice_skip(line, callee));
}

/* Takes the value of a secret name that begins a line, as in a head or in YAML. There, the lines
 * that follow belong to it too while they are indented further. */
static void scan_line_and_block(struct redactor *redactor, enum secrecy secrecy, size_t indent,
                                struct slice *rest)
{
    static const byte_set spaces = {[' '] = 1};
    static const byte_set indicators = {['|'] = 1, ['>'] = 1, ['+'] = 1, ['-'] = 1};
    static const byte_set in_name = {
        ['0' ... '9'] = 1, ['a' ... 'z'] = 1, ['A' ... 'Z'] = 1, ['-'] = 1, ['_'] = 1};
    struct slice value = take_bytes(rest, slice_find(*rest, "\r\n"));
    size_t marks = slice_span(slice_first(value, 2), indicators);
    struct slice comment = without_leading_blanks(slice_skip(value, marks));
    bool is_mapping = marks == 0;
    if (comment.len && !slice_consume(&comment, "# ")) {
        scan_value(redactor, secrecy, value);
        return;
    }
    scan_value(redactor, secrecy, comment);
    for (;;) {
        struct slice next =
            slice_skip(*rest, slice_span(*rest, (const byte_set){['\r'] = 1, ['\n'] = 1}));
        size_t depth = slice_span(next, spaces);
        /* The items of a list need not be indented. */
        bool is_item = is_mapping && slice_is(slice_first(slice_skip(next, depth), 2), "- ");
        if (depth + is_item <= indent)
            return;
        *rest = next;
        value = trimmed(take_bytes(rest, slice_find(next, "\r\n")));
        enum secrecy own = secrecy;
        if (is_mapping) {
            slice_consume(&value, "- ");
            struct slice name = slice_first(value, slice_span(value, in_name));
            if (first_of(slice_skip(value, name.len)) == ':') {
                own = redactor_judge(redactor, secrecy, name);
                value = trimmed(slice_skip(value, name.len + 1));
            }
        }
        scan_value(redactor, own, value);
    }
}

/* The escaped quote that the text starts with, or an empty slice. JSON within a script's string has
 * backslashes before its quotes, and in a page it has entities. */
static struct slice escaped_quote(struct slice text)
{
    size_t escapes = slice_span(text, (const byte_set){['\\'] = 1});
    struct slice rest = slice_skip(text, escapes);
    bool is_quote = escapes ? slice_consume(&rest, "\"")
                            : first_of(rest) == '&' &&
                                  (slice_consume(&rest, "&quot;") ||
                                   slice_consume(&rest, "&#34;") || slice_consume(&rest, "&#x22;"));
    return slice_first(text, is_quote ? text.len - rest.len : 0);
}

/* Takes what follows a name, if that is `: value` or `= value` and may be a secret. `lead` is the
 * character before the name, or a newline if only `indent` characters of indentation are. */
static void scan_pair(struct redactor *redactor, char lead, size_t indent, struct slice name,
                      struct slice *rest)
{
    static const byte_set spaces = {[' '] = 1, ['\t'] = 1};
    bool ends_quote = (lead == '"' || lead == '\'') && first_of(*rest) == lead;
    struct slice value = slice_skip(*rest, ends_quote ? 1 : escaped_quote(*rest).len);
    value = slice_skip(value, slice_span(value, spaces));
    char sign = first_of(take_bytes(&value, 1));
    if (sign != ':' && sign != '=')
        return;
    value = slice_skip(value, slice_span(value, spaces));
    enum secrecy secrecy = redactor_judge(redactor, SECRECY_UNKNOWN, name);
    struct slice quote = escaped_quote(value);
    bool is_quoted = quote.len || first_of(value) == '"' || first_of(value) == '\'';
    /* What follows a doubtful value would hide its shape. A password may have any character. */
    const char *ends = secrecy == SECRECY_DOUBTFUL ? ";,&" ENDS_OF_URL : "&" ENDS_OF_URL;
    bool is_parameter = sign == '=' && (lead == '?' || lead == '&');
    if (first_of(value) == '=' || (redactor->is_code && !is_quoted) ||
        (secrecy == SECRECY_UNKNOWN && (is_quoted || !is_parameter)) ||
        is_call_or_question(secrecy, sign, value) ||
        slice_is(slice_first(value, strlen(PEM_BEGIN " ")), PEM_BEGIN " "))
        return;
    *rest = value;
    if (quote.len) {
        *rest = slice_skip(value, quote.len);
        scan_value(redactor, secrecy, take_bytes(rest, slice_search(*rest, quote)));
    } else if (is_quoted)
        scan_value(redactor, secrecy, take_quoted(rest));
    else if (sign == '=')
        scan_parameter_value(redactor, secrecy, take_bytes(rest, slice_find(value, ends)));
    else if (lead == '\n' && secrecy >= SECRECY_ALWAYS)
        scan_line_and_block(redactor, secrecy, indent, rest);
    else if (redactor_is_secret(redactor, MIN(secrecy, SECRECY_DOUBTFUL),
                                value = slice_first(value, slice_find(value, ",:=" ENDS_OF_URL))))
        redactor_settle(redactor, secrecy, take_bytes(rest, value.len));
}

/* A program that handles keys has their markers too, but no base64 behind them. A key may have a
 * few headers first. */
static bool starts_as_key(struct slice text)
{
    enum { MAX_LEAD_BYTES = 400, SHORTEST_LINE = 40 };
    static const byte_set in_line = {['+'] = 1,         ['/' ... '9'] = 1, ['a' ... 'z'] = 1,
                                     ['A' ... 'Z'] = 1, ['&'] = 1,         ['#'] = 1,
                                     [';'] = 1,         ['\\'] = 1};
    size_t length = 0;
    for (struct slice rest = slice_first(text, MAX_LEAD_BYTES); rest.len && length < SHORTEST_LINE;
         rest = slice_skip(rest, length + 1))
        length = slice_span(rest, in_line);
    return length >= SHORTEST_LINE;
}

static size_t length_of_cut_key(struct slice text)
{
    struct slice rest = text;
    do
        take_bytes(&rest, slice_find(rest, "\"'`<"));
    while (slice_consume(&rest, "<br"));
    return text.len - rest.len;
}

/* Takes what follows the BEGIN of PEM, and gives the key if that is a private one. One that is cut
 * has no END. */
static struct slice take_private_key(struct slice *rest)
{
    enum { MAX_LABEL_BYTES = 64 };
    struct slice label = slice_first(*rest, MAX_LABEL_BYTES);
    label.len = slice_search(label, SLICE("-----"));
    if (!has_part(label, "PRIVATE KEY"))
        return SLICE("");
    *rest = without_leading_blanks(slice_skip(*rest, label.len + strlen("-----")));
    struct slice key = slice_first(*rest, slice_search(*rest, SLICE("-----")));
    if (!slice_is(slice_first(slice_skip(*rest, key.len), strlen(PEM_END)), PEM_END))
        key.len = length_of_cut_key(key);
    return starts_as_key(key) ? trimmed(take_bytes(rest, key.len)) : SLICE("");
}

size_t length_with_private_key(struct slice text, size_t length)
{
    struct slice part = slice_first(text, length);
    while (take_until(&part, PEM_BEGIN), slice_consume(&part, PEM_BEGIN)) {
        struct slice rest = slice_skip(text, (size_t)(part.ptr - text.ptr));
        bool has_key = take_private_key(&rest).len;
        slice_consume(&rest, PEM_END);
        if (has_key && text.len - rest.len > length)
            return text.len - rest.len;
    }
    return length;
}

static void scan_word(struct redactor *redactor, char lead, size_t indent, struct slice *rest)
{
    static const byte_set in_word = {
        ['0' ... '9'] = 1, ['a' ... 'z'] = 1, ['A' ... 'Z'] = 1, ['-'] = 1, ['_'] = 1, ['.'] = 1};
    struct slice start = *rest;
    struct slice word = take_bytes(rest, MAX(1, slice_span(start, in_word)));
    struct slice signature = jwt_signature(word);
    if (signature.len) {
        redactor_replace(redactor, redactor->how.is_for_matching ? word : signature,
                         SLICE(REDACTED));
    } else if ((isalnum((unsigned char)word.ptr[0]) && slice_is(slice_first(*rest, 3), "://")) ||
               (word.ptr[0] == '/' && strchr("\n \"'<=(", lead) && starts_relative_url(start))) {
        *rest = start;
        scan_url(redactor, take_bytes(rest, slice_find(start, ENDS_OF_URL)));
    } else if (slice_is(word, "Bearer") && first_of(*rest) == ' ') {
        struct slice token = slice_skip(*rest, 1);
        token.len = slice_find(token, "," ENDS_OF_URL);
        if (redactor_is_secret(redactor, SECRECY_DOUBTFUL, token))
            redactor_settle(redactor, SECRECY_DOUBTFUL,
                            slice_skip(take_bytes(rest, token.len + 1), 1));
    } else if (slice_is(slice_skip(word, word.len - MIN(word.len, strlen(PEM_BEGIN))), PEM_BEGIN)) {
        redactor_hide(redactor, take_private_key(rest));
    } else if (in_word[(unsigned char)word.ptr[0]]) {
        scan_pair(redactor, lead, indent, word, rest);
    }
}

void scan_text(struct redactor *redactor, struct slice text)
{
    char lead = '\n';
    size_t indent = 0;
    for (struct slice rest = text; rest.len;) {
        /* A verbose client quotes each header after a mark, and YAML has one for a list. */
        bool is_indent =
            lead == '\n' &&
            (rest.ptr[0] == ' ' || slice_is(slice_first(rest, 2), "> ") ||
             slice_is(slice_first(rest, 2), "< ") || slice_is(slice_first(rest, 2), "- "));
        scan_word(redactor, lead, indent, &rest);
        indent = is_indent ? indent + 1 : 0;
        lead = (char)(is_indent ? lead : rest.ptr[-1]);
    }
}

void scan_code(struct redactor *redactor, struct slice code)
{
    bool was_code = redactor->is_code;
    redactor->is_code = true;
    scan_text(redactor, code);
    redactor->is_code = was_code;
}
