/* Picks the scanner for a text within a value. */
#include "redactor.h"

#include <ctype.h>

// NOLINTBEGIN(misc-no-recursion): the redactor stops at a depth of 8
/* Prose that starts with a bracket, such as "[error] token=1", is not JSON. */
bool looks_like_json(struct slice text)
{
    static const byte_set openers = {['['] = 1,  [' '] = 1,  ['\t'] = 1, ['\r'] = 1,
                                     ['\n'] = 1, [0xef] = 1, [0xbb] = 1, [0xbf] = 1};
    struct slice start = slice_first(text, slice_span(text, openers));
    char next = first_of(slice_skip(text, start.len));
    return next == '{' || (next == '"' && has_part(start, "["));
}

static bool looks_like_markup(struct slice text)
{
    text = without_leading_blanks(text);
    unsigned char second = (unsigned char)first_of(slice_skip(text, 1));
    return first_of(text) == '<' && (isalpha(second) || second == '?' || second == '!');
}

static void scan_inside(struct redactor *redactor, enum secrecy secrecy, struct slice value)
{
    redactor->depth++;
    if (looks_like_json(value) && has_part(value, "\"")) {
        scan_json(redactor, secrecy, value);
    } else if (looks_like_markup(value) && !redactor->is_code && !redactor->is_rereading) {
        struct redactor inner = redactor_within(redactor, value);
        (fragment_is_xml(value) ? scan_xml : scan_html)(&inner, value);
        struct blob *draft = redactor_changes(&inner, value);
        scan_again(redactor, secrecy, value, draft);
        blob_release(draft);
    } else {
        scan_text(redactor, value);
    }
    redactor->depth--;
}

void scan_value(struct redactor *redactor, enum secrecy secrecy, struct slice value)
{
    if (!redactor_settle(redactor, secrecy, value))
        scan_inside(redactor, secrecy, value);
}

struct blob *scan_copy(const struct redactor *redactor, enum secrecy secrecy, struct slice copy)
{
    struct redactor inner = redactor_within(redactor, copy);
    scan_inside(&inner, secrecy, copy);
    return redactor_changes(&inner, copy);
}

void scan_again(struct redactor *redactor, enum secrecy secrecy, struct slice span,
                const struct blob *draft)
{
    struct slice text = draft ? blob_slice(draft) : span;
    struct redactor plain = redactor_within(redactor, text);
    plain.is_rereading = true;
    struct blob *changed = scan_copy(&plain, secrecy, text);
    if (changed || draft)
        redactor_replace(redactor, span, changed ? blob_slice(changed) : text);
    blob_release(changed);
}
// NOLINTEND(misc-no-recursion)
