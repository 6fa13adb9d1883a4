/* Finds the secrets in JSON, server-sent events, XML and HTML. */
#include "redactor.h"

#include <ctype.h>
#include <jansson.h>

/* Whatever is nested deeper than this counts as secret. */
enum { MAX_LEVELS = 512 };

/* The secrecy of each object, list or element that is open. */
struct levels {
    size_t count;
    uint8_t secrecies[MAX_LEVELS];
};

static enum secrecy innermost(const struct levels *levels)
{
    return levels->count < MAX_LEVELS ? levels->secrecies[levels->count] : SECRECY_ALWAYS;
}

static void enter(struct levels *levels, enum secrecy secrecy)
{
    if (++levels->count < MAX_LEVELS)
        levels->secrecies[levels->count] = (uint8_t)secrecy;
}

static void leave(struct levels *levels)
{
    levels->count -= levels->count > 0;
}

/* Settings often come as a name and a value side by side. */
static bool is_label(struct slice name)
{
    return slice_is_nocase(name, "name") || slice_is_nocase(name, "key");
}

static bool is_labelled(struct slice name)
{
    return slice_is_nocase(name, "value") || slice_is_nocase(name, "content");
}

/* ---- JSON ---- */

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

/* A number, a literal, or a word that lacks its quotes. */
static void scan_scalar(struct redactor *redactor, enum secrecy secrecy, struct slice scalar)
{
    if (!slice_is(scalar, "null") && !slice_is(scalar, "true") && !slice_is(scalar, "false") &&
        redactor_is_secret(redactor, secrecy, scalar))
        redactor_replace(redactor, scalar,
                         redactor->how.is_for_matching ? SLICE("\"" REDACTED "\"") : SLICE("0"));
}

static struct slice take_word(struct slice *rest)
{
    return rest->ptr[0] == '"' || rest->ptr[0] == '\''
               ? take_quoted(rest)
               : take_bytes(rest, slice_find(*rest, "{[]},:\" \t\r\n"));
}

/* The secrecy that a label implies which comes a little later in the same object. */
static enum secrecy later_label(const struct redactor *redactor, struct slice rest)
{
    enum { MOST_TOKENS = 64 }; /* so that the cost stays linear */
    bool is_in_label = false;
    for (int count = 0, depth = 0;
         count < MOST_TOKENS && depth >= 0 && (rest = without_leading_blanks(rest)).len; count++) {
        char c = rest.ptr[0];
        depth += (c == '{' || c == '[') - (c == '}' || c == ']');
        if (strchr("{[]},:", c)) {
            rest = slice_skip(rest, 1);
            continue;
        }
        struct slice word = take_word(&rest);
        if (is_in_label && depth == 0)
            return redactor_judge(redactor, SECRECY_UNKNOWN, word);
        is_in_label = depth == 0 && is_label(word) && first_of(without_leading_blanks(rest)) == ':';
    }
    return SECRECY_UNKNOWN;
}

void scan_json(struct redactor *redactor, enum secrecy outer, struct slice rest)
{
    struct levels levels = {0, {(uint8_t)outer}};
    enum secrecy secrecy = outer;         /* the secrecy of the next value */
    enum secrecy label = SECRECY_UNKNOWN; /* the secrecy that the object's `name` implies */
    bool is_in_label = false;
    while ((rest = without_leading_blanks(rest)).len) {
        char c = rest.ptr[0];
        if (strchr("{[]},:", c)) {
            rest = slice_skip(rest, 1);
            if (c == '{' || c == '[')
                enter(&levels, secrecy);
            if (c == '}' || c == ']')
                leave(&levels);
            label = c == '}' ? SECRECY_UNKNOWN : label;
            secrecy = c == ':' ? secrecy : innermost(&levels);
            continue;
        }
        bool is_string = c == '"' || c == '\'';
        struct slice word = take_word(&rest);
        json_t *unescaped = c == '"' ? unescape(word, rest) : NULL;
        struct slice text = text_of(unescaped, word);
        if (first_of(without_leading_blanks(rest)) == ':') {
            scan_string(redactor, SECRECY_UNKNOWN, word, unescaped);
            secrecy = redactor_judge(redactor, innermost(&levels), text);
            if (is_labelled(text)) {
                enum secrecy later = later_label(redactor, rest);
                secrecy = MAX(secrecy, MAX(label, later));
            }
            is_in_label = is_label(text);
        } else if (is_string) {
            label = is_in_label ? redactor_judge(redactor, SECRECY_UNKNOWN, text) : label;
            scan_string(redactor, secrecy, word, unescaped);
        } else {
            scan_scalar(redactor, secrecy, word);
        }
        json_decref(unescaped);
    }
}

void scan_events(struct redactor *redactor, struct slice rest)
{
    for (struct slice line; slice_next_item(&rest, "\r\n", &line);) {
        slice_consume(&line, "data:");
        scan_value(redactor, SECRECY_UNKNOWN, line);
    }
}

/* ---- XML and HTML ---- */

static void scan_content(struct redactor *redactor, enum secrecy secrecy, struct slice text)
{
    int64_t number = 0;
    text = without_leading_blanks(text);
    while (text.len && isspace((unsigned char)text.ptr[text.len - 1]))
        text.len--;
    if (slice_to_number(text, &number) || slice_is(text, "true") || slice_is(text, "false"))
        scan_scalar(redactor, secrecy, text);
    else
        scan_value(redactor, secrecy, text);
}

/* Takes a tag's next attribute that has a value. Returns false at the end of the tag. */
static bool take_attribute(struct slice *rest, struct slice *name, struct slice *value)
{
    while ((*rest = without_leading_blanks(*rest)).len && rest->ptr[0] != '>') {
        *name = take_bytes(rest, MAX(1, slice_find(*rest, "=> \t\r\n")));
        *rest = without_leading_blanks(*rest);
        if (!slice_consume(rest, "="))
            continue;
        *rest = without_leading_blanks(*rest);
        char quote[] = {first_of(*rest), '\0'};
        bool is_quoted = slice_consume(rest, "\"") || slice_consume(rest, "'");
        *value = take_bytes(rest, slice_find(*rest, is_quoted ? quote : "> \t\r\n"));
        *rest = slice_skip(*rest, is_quoted);
        return true;
    }
    return false;
}

/* Takes the attributes of a tag, up to its end, and gives the secrecy of the element. */
static enum secrecy scan_attributes(struct redactor *redactor, enum secrecy element,
                                    struct slice *rest)
{
    struct slice name;
    struct slice value;
    for (struct slice ahead = *rest; take_attribute(&ahead, &name, &value);)
        if (is_label(name))
            element = MAX(element, redactor_judge(redactor, SECRECY_UNKNOWN, value));
    while (take_attribute(rest, &name, &value))
        scan_value(redactor,
                   redactor_judge(redactor, is_labelled(name) ? element : SECRECY_UNKNOWN, name),
                   value);
    return element;
}

/* The elements of HTML need not be closed, and their names say nothing about what they hold. */
void scan_markup(struct redactor *redactor, bool is_html, struct slice rest)
{
    struct levels levels = {0};
    enum secrecy label = SECRECY_UNKNOWN; /* the secrecy that the latest <Name> implies */
    while (rest.len) {
        if (slice_consume(&rest, "<![CDATA[")) {
            scan_content(redactor, innermost(&levels), take_until(&rest, "]]>"));
            slice_consume(&rest, "]]>");
        } else if (slice_consume(&rest, "<!--")) {
            scan_text(redactor, take_until(&rest, "-->"));
            slice_consume(&rest, "-->");
        } else if (slice_consume(&rest, "</")) {
            take_bytes(&rest, slice_find(rest, ">") + 1);
            leave(&levels);
        } else if (slice_consume(&rest, "<")) {
            struct slice name = take_bytes(&rest, slice_find(rest, "> \t\r\n"));
            enum secrecy secrecy = scan_attributes(
                redactor,
                is_html ? SECRECY_UNKNOWN : redactor_judge(redactor, innermost(&levels), name),
                &rest);
            if (!is_html && rest.ptr[-1] != '/' && !strchr("?!", first_of(name)))
                enter(&levels, is_labelled(name) ? MAX(secrecy, label) : secrecy);
            rest = slice_skip(rest, 1);
            if (is_label(name) || is_labelled(name))
                label = is_labelled(name)
                            ? SECRECY_UNKNOWN
                            : redactor_judge(redactor, SECRECY_UNKNOWN,
                                             slice_first(rest, slice_find(rest, "<")));
            if (slice_is_nocase(name, "script") && is_html)
                scan_code(redactor, take_until(&rest, "</"));
        } else {
            scan_content(redactor, innermost(&levels), take_until(&rest, "<"));
        }
    }
}
