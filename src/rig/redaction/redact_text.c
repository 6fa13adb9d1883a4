/* Finds the secrets in URLs, in forms, and in text of no known syntax. */
#include "redactor.h"

#include <ctype.h>
#include <event2/http.h>

enum { SHORTEST_OAUTH_CODE = 6, MAX_RELATIVE_URL_BYTES = 2048, MAX_PHRASE_BYTES = 200 };

#define ENDS_OF_URL " \t\r\n\"'`<>\\)"

/* ---- URLs and forms ---- */

static void replace_escaped(struct redactor *redactor, struct slice span, struct slice with)
{
    char *escaped = must(evhttp_uriencode(with.ptr, (ev_ssize_t)with.len, 0));
    redactor_replace(redactor, span, slice_of(escaped));
    free(escaped);
}

// NOLINTBEGIN(misc-no-recursion): the redactor stops at a depth of 8
static void scan_escaped_value(struct redactor *redactor, enum secrecy secrecy, struct slice value)
{
    if (!has_part(value, "%")) {
        scan_value(redactor, secrecy, value);
    } else if (!redactor_settle(redactor, secrecy, value)) {
        char *room = xmemdup(value.ptr, value.len);
        for (char *plus = room; (plus = memchr(plus, '+', (size_t)(room + value.len - plus)));)
            *plus = ' ';
        struct blob *changed =
            scan_copy(redactor, secrecy, url_unescape((struct slice){room, value.len}, room));
        if (changed)
            replace_escaped(redactor, value, blob_slice(changed));
        blob_release(changed);
        free(room);
    }
}

void scan_parameters(struct redactor *redactor, struct slice rest, const char *separators)
{
    bool was_oauth = redactor->is_oauth;
    bool is_oauth = was_oauth || has_part(rest, "state=") || has_part(rest, "redirect_uri=");
    for (struct slice item, name; slice_next_item(&rest, separators, &item);) {
        struct slice value = item;
        /* A bare word may be a token, and so may base64 that ends in padding. */
        bool is_bare = !slice_cut(&value, '=', &name) || value.len == 0 || value.ptr[0] == '=';
        /* A postal address has a code and a state too, but they are short. */
        redactor->is_oauth = is_oauth && value.len >= SHORTEST_OAUTH_CODE;
        if (is_bare && segment_is_credential(SLICE(""), name))
            redactor_settle(redactor, SECRECY_ALWAYS, item);
        else
            scan_escaped_value(redactor, redactor_judge(redactor, SECRECY_UNKNOWN, name), value);
    }
    redactor->is_oauth = was_oauth;
}

static void scan_path(struct redactor *redactor, struct slice path)
{
    for (struct slice rest = path; rest.len; rest = slice_skip(rest, 1)) {
        struct slice before = slice_first(path, path.len - rest.len);
        struct slice segment = take_bytes(&rest, slice_find(rest, "/;"));
        struct slice value = segment;
        struct slice name;
        bool is_named = slice_cut(&value, '=', &name);
        enum secrecy secrecy =
            is_named ? redactor_judge(redactor, SECRECY_UNKNOWN, name) : SECRECY_UNKNOWN;
        if (redactor_is_secret(redactor, secrecy, value)) {
            redactor_note(redactor, secrecy, value);
            redactor_replace(redactor, value, SLICE(REDACTED));
        } else if (!redactor->how.keeps_path && segment_is_credential(before, segment)) {
            redactor_note(redactor, secrecy, segment);
            redactor_replace(redactor, slice_skip(segment, segment_shown_part(segment).len),
                             SLICE("-" REDACTED));
        }
    }
}

static void scan_authority(struct redactor *redactor, struct slice authority)
{
    const char *at = slice_find_last(authority, '@');
    struct slice password = slice_first(authority, at ? (size_t)(at - authority.ptr) : 0);
    struct slice user;
    slice_cut(&password, ':', &user);
    redactor_settle(redactor, SECRECY_DOUBTFUL, user);
    redactor_settle(redactor, SECRECY_PASSWORD, password);
}

void scan_url(struct redactor *redactor, struct slice url)
{
    struct slice rest = slice_skip(url, slice_find(url, "/?#"));
    if (slice_consume(&rest, "//"))
        scan_authority(redactor, take_bytes(&rest, slice_find(rest, "/?#")));
    else
        rest = url;
    scan_path(redactor, take_bytes(&rest, slice_find(rest, "?#")));
    scan_parameters(redactor, slice_skip(rest, 1), "&#");
}

/* ---- Text ---- */

/* Base64 can start with a slash too, but hardly with a word between two. */
static bool starts_relative_url(struct slice text)
{
    static const byte_set in_word = {['a' ... 'z'] = 1, ['0' ... '9'] = 1, ['-'] = 1};
    struct slice start = slice_first(text, MAX_RELATIVE_URL_BYTES);
    size_t word = slice_span(slice_skip(start, 1), in_word);
    if (word < 2 || !islower((unsigned char)start.ptr[1]) ||
        first_of(slice_skip(start, word + 1)) != '/')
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

/* Takes what follows a name, if that is `: value` or `= value` and may be a secret. `lead` is the
 * character before the name. */
static void scan_pair(struct redactor *redactor, char lead, struct slice name, struct slice *rest)
{
    static const byte_set spaces = {[' '] = 1, ['\t'] = 1};
    struct slice value =
        slice_skip(*rest, (lead == '"' || lead == '\'') && first_of(*rest) == lead);
    value = slice_skip(value, slice_span(value, spaces));
    char sign = first_of(take_bytes(&value, 1));
    if (sign != ':' && sign != '=')
        return;
    value = slice_skip(value, slice_span(value, spaces));
    enum secrecy secrecy = redactor_judge(redactor, SECRECY_UNKNOWN, name);
    bool is_quoted = first_of(value) == '"' || first_of(value) == '\'';
    bool is_parameter = sign == '=' && (lead == '?' || lead == '&');
    if (first_of(value) == '=' || (redactor->is_code && !is_quoted) ||
        (secrecy == SECRECY_UNKNOWN && (is_quoted || !is_parameter)) ||
        is_call_or_question(secrecy, sign, value))
        return;
    *rest = value;
    if (is_quoted)
        scan_value(redactor, secrecy, take_quoted(rest));
    else if (sign == '=')
        scan_escaped_value(redactor, secrecy, take_bytes(rest, slice_find(value, "&" ENDS_OF_URL)));
    else if (lead == '\n' && secrecy >= SECRECY_ALWAYS) /* as in YAML, or in a head */
        scan_value(redactor, secrecy, take_bytes(rest, slice_find(value, "\r\n")));
    else if (redactor_is_secret(redactor, MIN(secrecy, SECRECY_DOUBTFUL),
                                value = slice_first(value, slice_find(value, ",:=" ENDS_OF_URL))))
        redactor_settle(redactor, secrecy, take_bytes(rest, value.len));
}

static void scan_word(struct redactor *redactor, char lead, struct slice *rest)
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
    } else if (in_word[(unsigned char)word.ptr[0]]) {
        scan_pair(redactor, lead, word, rest);
    }
}

void scan_text(struct redactor *redactor, struct slice text)
{
    char lead = '\n';
    for (struct slice rest = text; rest.len;) {
        /* A verbose client quotes each header after a mark. */
        bool is_indent =
            lead == '\n' && (rest.ptr[0] == ' ' || slice_is(slice_first(rest, 2), "> ") ||
                             slice_is(slice_first(rest, 2), "< "));
        scan_word(redactor, lead, &rest);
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

/* ---- Texts within values ---- */

/* Prose that starts with a bracket, such as "[error] token=1", is not JSON. */
bool looks_like_json(struct slice text)
{
    static const byte_set openers = {['['] = 1,  [' '] = 1,  ['\t'] = 1, ['\r'] = 1,
                                     ['\n'] = 1, [0xef] = 1, [0xbb] = 1, [0xbf] = 1};
    struct slice start = slice_first(text, slice_span(text, openers));
    char next = first_of(slice_skip(text, start.len));
    return next == '{' || (next == '"' && has_part(start, "["));
}

/* A URL in angle brackets, as the Link header has, is no element. */
static bool looks_like_markup(struct slice text)
{
    text = without_leading_blanks(text);
    return first_of(text) == '<' && slice_find(text, " >") < slice_find(text, "/") &&
           (has_part(text, "</") || has_part(text, "/>"));
}

static bool has_html_tag(struct slice text)
{
    struct slice tags = SLICE("</p> </a> </div> </li> </td> </span> </pre> <br");
    for (struct slice tag; slice_next_item(&tags, " ", &tag);)
        if (slice_search(text, tag) < text.len)
            return true;
    return false;
}

static void scan_inside(struct redactor *redactor, enum secrecy secrecy, struct slice value)
{
    redactor->depth++;
    if (looks_like_json(value) && has_part(value, "\""))
        scan_json(redactor, secrecy, value);
    else if (looks_like_markup(value) && !redactor->is_code)
        (has_html_tag(value) ? scan_html : scan_xml)(redactor, value);
    else
        scan_text(redactor, value);
    redactor->depth--;
}

void scan_value(struct redactor *redactor, enum secrecy secrecy, struct slice value)
{
    if (!redactor_settle(redactor, secrecy, value))
        scan_inside(redactor, secrecy, value);
}

struct blob *scan_copy(const struct redactor *redactor, enum secrecy secrecy, struct slice copy)
{
    struct redactor inner = {redactor->how, redactor->depth, redactor->is_code, .copied = copy.ptr};
    scan_inside(&inner, secrecy, copy);
    return inner.out ? redactor_finish(&inner, copy) : NULL;
}
// NOLINTEND(misc-no-recursion)
