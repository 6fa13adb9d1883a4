/* Finds the secrets in XML and HTML. */
#include "nesting.h"
#include "redactor.h"

#include <ctype.h>

/* ---- Tokens ---- */

/* A comment is PLAIN, and so is a URL in angle brackets. */
struct token {
    enum { TEXT, CDATA, PLAIN, START_TAG, EMPTY_TAG, END_TAG } kind;
    struct slice name;
    struct slice text; /* of a tag, its attributes */
};

/* Takes a tag's next attribute that has a value. Returns false at the end of the tag. Prose with a
 * stray `<` reads as a tag, so a URL counts as a value with no name. */
static bool take_attribute(struct slice *rest, struct slice *name, struct slice *value)
{
    while ((*rest = without_leading_blanks(*rest)).len && rest->ptr[0] != '>') {
        struct slice start = *rest;
        *name = take_bytes(rest, MAX(1, slice_find(*rest, "=> \t\r\n")));
        if (has_part(*name, "://")) {
            *rest = start;
            *name = SLICE("");
            *value = take_bytes(rest, slice_find(start, "> \t\r\n"));
            return true;
        }
        *rest = without_leading_blanks(*rest);
        if (!slice_consume(rest, "="))
            continue;
        *rest = without_leading_blanks(*rest);
        const char *quote = slice_consume(rest, "\"")  ? "\""
                            : slice_consume(rest, "'") ? "'"
                                                       : NULL;
        *value = take_bytes(rest, slice_find(*rest, quote ? quote : "> \t\r\n"));
        *rest = slice_skip(*rest, quote != NULL);
        return true;
    }
    return false;
}

/* Takes what follows the `<`. A declaration opens no element. */
static struct token take_tag(struct slice *rest)
{
    struct token tag = {START_TAG, take_bytes(rest, slice_find(*rest, "> \t\r\n"))};
    tag.text = *rest;
    for (struct slice name, value; take_attribute(rest, &name, &value);)
        continue;
    tag.text.len -= rest->len;
    if (rest->ptr[-1] == '/' || strchr("?!", first_of(tag.name)))
        tag.kind = EMPTY_TAG;
    *rest = slice_skip(*rest, 1);
    return tag;
}

static struct slice take_through(struct slice *rest, const char *mark)
{
    struct slice text = take_until(rest, mark);
    slice_consume(rest, mark);
    return text;
}

/* A tag has a slash only at either end of its name. */
static bool starts_bracketed_url(struct slice text)
{
    struct slice name = slice_skip(text, 2);
    if (first_of(text) != '<' || isspace((unsigned char)first_of(slice_skip(text, 1))))
        return false;
    name.len = slice_find(name, "<> \t\r\n");
    return slice_find(name, "/?") + 1 < name.len;
}

static struct token take_token(struct slice *rest)
{
    if (slice_consume(rest, "<![CDATA["))
        return (struct token){CDATA, .text = trimmed(take_through(rest, "]]>"))};
    if (slice_consume(rest, "<!--"))
        return (struct token){PLAIN, .text = take_through(rest, "-->")};
    if (starts_bracketed_url(*rest))
        return (struct token){PLAIN,
                              .text = take_bytes(rest, 1 + slice_find(slice_skip(*rest, 1), "<>"))};
    if (slice_consume(rest, "</"))
        return (struct token){END_TAG, take_through(rest, ">")};
    if (!isspace((unsigned char)first_of(slice_skip(*rest, 1))) && slice_consume(rest, "<"))
        return take_tag(rest);
    size_t length =
        length_with_private_key(*rest, 1 + slice_search(slice_skip(*rest, 1), SLICE("<")));
    return (struct token){TEXT, .text = trimmed(take_bytes(rest, length))};
}

/* ---- Documents within a value ---- */

/* The first entity for a character is the one that is written. */
static const struct {
    const char *entity;
    char character;
} entities[] = {{"&quot;", '"'}, {"&#34;", '"'},  {"&#x22;", '"'},  {"&lt;", '<'},
                {"&gt;", '>'},   {"&#39;", '\''}, {"&#x27;", '\''}, {"&apos;", '\''}};

/* Marks the characters that the text has only as entities. Those alone can be escaped again as they
 * were. Returns false if there is none. */
static bool find_escaped(struct slice text, byte_set is_escaped)
{
    bool has_one = false;
    for (size_t i = 0; i < COUNT_OF(entities); i++)
        if (has_part(text, entities[i].entity) &&
            !memchr(text.ptr, entities[i].character, text.len))
            has_one = is_escaped[(unsigned char)entities[i].character] = true;
    return has_one;
}

static struct blob *unescape(struct slice text, const byte_set is_escaped)
{
    struct redactor copy = {.copied = text.ptr};
    for (struct slice rest = text; take_until(&rest, "&"), rest.len; rest = slice_skip(rest, 1))
        for (size_t i = 0; i < COUNT_OF(entities); i++) {
            struct slice start = slice_first(rest, strlen(entities[i].entity));
            if (is_escaped[(unsigned char)entities[i].character] &&
                slice_is(start, entities[i].entity))
                redactor_replace(&copy, start, (struct slice){&entities[i].character, 1});
        }
    return redactor_finish(&copy, text);
}

static struct blob *escape(struct slice text, const byte_set is_escaped)
{
    struct redactor copy = {.copied = text.ptr};
    for (const char *at = text.ptr; at < text.ptr + text.len; at++) {
        if (!is_escaped[(unsigned char)*at])
            continue;
        size_t i = 0;
        while (entities[i].character != *at)
            i++;
        redactor_replace(&copy, (struct slice){at, 1}, slice_of(entities[i].entity));
    }
    return redactor_finish(&copy, text);
}

/* Pages put JSON into attributes, and SOAP puts XML into elements. */
static void scan_escaped_value(struct redactor *redactor, enum secrecy secrecy, struct slice value)
{
    byte_set is_escaped = {0};
    if (!has_part(value, "&") || !find_escaped(value, is_escaped)) {
        scan_value(redactor, secrecy, value);
    } else if (!redactor_settle(redactor, secrecy, value)) {
        struct blob *plain = unescape(value, is_escaped);
        struct blob *changed = scan_copy(redactor, secrecy, blob_slice(plain));
        struct blob *draft = changed ? escape(blob_slice(changed), is_escaped) : NULL;
        scan_again(redactor, secrecy, value, draft);
        blob_release(draft);
        blob_release(changed);
        blob_release(plain);
    }
}

/* ---- Elements ---- */

static void scan_content(struct redactor *redactor, enum secrecy secrecy, struct token token)
{
    int64_t number = 0;
    if (slice_to_number(token.text, &number) || slice_is(token.text, "true") ||
        slice_is(token.text, "false"))
        scan_scalar(redactor, secrecy, token.text);
    else if (token.kind == CDATA)
        scan_value(redactor, secrecy, token.text);
    else
        scan_escaped_value(redactor, secrecy, token.text);
}

/* Returns the secrecy of the element, which a label among its attributes may raise. */
static enum secrecy scan_tag(struct redactor *redactor, enum secrecy element, struct token tag)
{
    struct slice name;
    struct slice value;
    for (struct slice rest = tag.text; take_attribute(&rest, &name, &value);)
        if (pair_role_of(name) == ROLE_LABEL ||
            (slice_is_nocase(name, "type") && slice_is_nocase(value, "password")))
            element = MAX(element, redactor_judge(redactor, SECRECY_UNKNOWN, value));
    for (struct slice rest = tag.text; take_attribute(&rest, &name, &value);) {
        enum secrecy outer = pair_role_of(name) == ROLE_VALUE ? element : SECRECY_UNKNOWN;
        scan_escaped_value(redactor, redactor_judge(redactor, outer, name), value);
    }
    return element;
}

static void find_pairs(const struct redactor *redactor, struct pairs *pairs, struct slice rest)
{
    bool is_in_label = false;
    struct slice label = SLICE("");
    while (rest.len) {
        struct token token = take_token(&rest);
        if (token.kind == START_TAG) {
            is_in_label = pairs_meet(pairs, token.name) == ROLE_LABEL;
            label = SLICE("");
            pairs_enter(pairs);
        } else if (token.kind == END_TAG) {
            pairs_leave(pairs);
            if (is_in_label)
                pairs_label(pairs, redactor_judge(redactor, SECRECY_UNKNOWN, label));
            is_in_label = false;
        } else if (token.kind <= CDATA && token.text.len) {
            label = token.text;
        }
    }
}

void scan_xml(struct redactor *redactor, struct slice rest)
{
    struct levels levels = {0};
    struct pairs pairs = {0};
    find_pairs(redactor, &pairs, rest);
    while (rest.len) {
        struct token token = take_token(&rest);
        enum secrecy outer = levels_innermost(&levels);
        if (token.kind <= CDATA) {
            scan_content(redactor, outer, token);
        } else if (token.kind == PLAIN) {
            scan_text(redactor, token.text);
        } else if (token.kind == END_TAG) {
            levels_leave(&levels);
        } else if (token.kind == EMPTY_TAG) {
            scan_tag(redactor, redactor_judge(redactor, outer, token.name), token);
        } else {
            enum secrecy named = redactor_judge(redactor, outer, token.name);
            enum secrecy labelled = pairs_take(&pairs, token.name);
            levels_enter(&levels, scan_tag(redactor, MAX(named, labelled), token));
        }
    }
    pairs_clear(&pairs);
}

/* The elements of HTML need not be closed, and their names say nothing about what they hold. */
void scan_html(struct redactor *redactor, struct slice rest)
{
    while (rest.len) {
        struct token token = take_token(&rest);
        enum secrecy secrecy = SECRECY_UNKNOWN;
        if (token.kind <= CDATA)
            scan_content(redactor, secrecy, token);
        else if (token.kind == PLAIN)
            scan_text(redactor, token.text);
        else if (token.kind != END_TAG)
            secrecy = scan_tag(redactor, secrecy, token);
        if (token.kind != START_TAG)
            continue;
        if (slice_is_nocase(token.name, "textarea"))
            scan_escaped_value(redactor, secrecy, trimmed(take_until(&rest, "</")));
        else if (slice_is_nocase(token.name, "script") &&
                 (has_part(token.text, "/json") || has_part(token.text, "+json")))
            scan_value(redactor, secrecy, take_until(&rest, "</"));
        else if (slice_is_nocase(token.name, "script"))
            scan_code(redactor, take_until(&rest, "</"));
    }
}

static bool starts_as_html(struct slice text)
{
    struct slice html = SLICE("p div span pre ul ol li table tr h1 h2 h3 blockquote code html");
    struct slice first = slice_skip(slice_first(text, slice_find(text, " >")), 1);
    for (struct slice name; slice_next_item(&html, " ", &name);)
        if (slice_equal_nocase(first, name))
            return true;
    return false;
}

/* No element of HTML has the name of a secret, of a label or of its value. */
bool fragment_is_xml(const struct redactor *redactor, struct slice fragment)
{
    int64_t depth = 0;
    bool is_nested = true;
    for (struct slice rest = fragment; rest.len;) {
        struct token token = take_token(&rest);
        if (token.kind == END_TAG &&
            (pair_role_of(token.name) != ROLE_NONE ||
             redactor_judge(redactor, SECRECY_UNKNOWN, token.name) >= SECRECY_ALWAYS))
            return true;
        depth += (token.kind == START_TAG) - (token.kind == END_TAG);
        is_nested &= depth >= 0;
    }
    return is_nested && depth == 0 && !starts_as_html(without_leading_blanks(fragment));
}
