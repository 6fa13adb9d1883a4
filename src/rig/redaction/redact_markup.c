/* Finds the secrets in XML and HTML. */
#include "nesting.h"
#include "redactor.h"

#include <ctype.h>

/* ---- Tokens ---- */

struct token {
    enum { TEXT, CDATA, COMMENT, START_TAG, EMPTY_TAG, END_TAG } kind;
    struct slice name;
    struct slice text; /* of a tag, its attributes */
};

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

static struct slice trimmed(struct slice text)
{
    text = without_leading_blanks(text);
    while (text.len && isspace((unsigned char)text.ptr[text.len - 1]))
        text.len--;
    return text;
}

static struct token take_token(struct slice *rest)
{
    if (slice_consume(rest, "<![CDATA["))
        return (struct token){CDATA, .text = trimmed(take_through(rest, "]]>"))};
    if (slice_consume(rest, "<!--"))
        return (struct token){COMMENT, .text = take_through(rest, "-->")};
    if (slice_consume(rest, "</"))
        return (struct token){END_TAG, take_through(rest, ">")};
    /* Prose has "a < b" and "<3" too. */
    unsigned char second = (unsigned char)first_of(slice_skip(*rest, 1));
    if (!isspace(second) && !isdigit(second) && slice_consume(rest, "<"))
        return take_tag(rest);
    size_t length = 1 + slice_search(slice_skip(*rest, 1), SLICE("<"));
    return (struct token){TEXT, .text = trimmed(take_bytes(rest, length))};
}

/* ---- Documents within a value ---- */

/* The first entity for a character is the one that is written. */
static const struct {
    const char *entity;
    char character;
} entities[] = {{"&quot;", '"'}, {"&#34;", '"'},  {"&#x22;", '"'},  {"&lt;", '<'},
                {"&gt;", '>'},   {"&#39;", '\''}, {"&#x27;", '\''}, {"&apos;", '\''}};

/* Other entities stay, `&amp;` too, so that the text can be escaped again as it was. */
static struct slice unescape(struct slice rest, char *room)
{
    size_t length = 0;
    while (rest.len) {
        size_t i = rest.ptr[0] == '&' ? 0 : COUNT_OF(entities);
        while (i < COUNT_OF(entities) && !slice_consume(&rest, entities[i].entity))
            i++;
        room[length++] =
            (char)(i < COUNT_OF(entities) ? entities[i].character : first_of(take_bytes(&rest, 1)));
    }
    return (struct slice){room, length};
}

static void replace_escaped(struct redactor *redactor, struct slice span, struct slice with)
{
    redactor_replace(redactor, span, SLICE(""));
    while (with.len) {
        redactor_append(redactor, take_bytes(&with, slice_find(with, "\"'<>")));
        char special = first_of(take_bytes(&with, 1));
        size_t i = 0;
        while (i < COUNT_OF(entities) && entities[i].character != special)
            i++;
        redactor_append(redactor, slice_of(i < COUNT_OF(entities) ? entities[i].entity : ""));
    }
}

// NOLINTBEGIN(misc-no-recursion): the redactor stops at a depth of 8
/* Pages put JSON into attributes, and SOAP puts XML into elements. */
static void scan_escaped_value(struct redactor *redactor, enum secrecy secrecy, struct slice value)
{
    if (!has_part(value, "&")) {
        scan_value(redactor, secrecy, value);
        return;
    }
    char *room = xmalloc(value.len);
    struct slice plain = unescape(value, room);
    if (plain.len == value.len) {
        scan_value(redactor, secrecy, value);
    } else if (!redactor_settle(redactor, secrecy, value)) {
        struct blob *changed = scan_copy(redactor, secrecy, plain);
        if (changed)
            replace_escaped(redactor, value, blob_slice(changed));
        blob_release(changed);
    }
    free(room);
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

/* Returns the secrecy of the element, which a label among its attributes may raise. What only looks
 * like a tag may be a URL in angle brackets. */
static enum secrecy scan_tag(struct redactor *redactor, enum secrecy element, struct token tag)
{
    struct slice name;
    struct slice value;
    if (has_part(tag.name, "/"))
        scan_text(redactor, tag.name);
    for (struct slice rest = tag.text; take_attribute(&rest, &name, &value);)
        if (pair_role_of(name) == ROLE_LABEL)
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
        } else if (token.kind == COMMENT) {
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
        if (token.kind <= CDATA)
            scan_content(redactor, SECRECY_UNKNOWN, token);
        else if (token.kind == COMMENT)
            scan_text(redactor, token.text);
        else if (token.kind != END_TAG)
            scan_tag(redactor, SECRECY_UNKNOWN, token);
        if (token.kind == START_TAG && slice_is_nocase(token.name, "script"))
            scan_code(redactor, take_until(&rest, "</"));
    }
}
// NOLINTEND(misc-no-recursion)
