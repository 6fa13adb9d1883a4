/* Picks the scanner for a body, for each part of a multipart one, and for a text in a value. */
#include "redactor.h"

#include "retryd/rig/frames.h"

#include <ctype.h>

enum { MAX_BOUNDARY_BYTES = 200 };

/* ---- A text within a value ---- */

/* Prose that starts with a bracket, such as "[error] token=1", is not JSON. */
static bool looks_like_json(struct slice text)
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

void scan_nested(struct redactor *redactor, enum secrecy secrecy, struct slice value)
{
    if (looks_like_json(value) && has_part(value, "\"")) {
        scan_json(redactor, secrecy, value);
    } else if (looks_like_markup(value) && !redactor->is_code && !redactor->is_rereading) {
        struct redactor inner = redactor_within(redactor, value);
        (fragment_is_xml(redactor, value) ? scan_xml : scan_html)(&inner, value);
        struct blob *draft = redactor_changes(&inner, value);
        scan_again(redactor, secrecy, value, draft);
        blob_release(draft);
    } else {
        scan_text(redactor, value);
    }
}

/* ---- Multipart ---- */

// NOLINTBEGIN(misc-no-recursion): the redactor stops at a depth of 8
static void scan_part(struct redactor *redactor, struct slice rest)
{
    struct slice type = SLICE("");
    enum secrecy secrecy = SECRECY_UNKNOWN;
    struct slice line;
    slice_cut(&rest, '\n', &line); /* the rest of the boundary's line */
    while (slice_cut(&rest, '\n', &line) && line.len > 1) {
        if (slice_consume(&line, "content-type:"))
            type = slice_trim(line);
        if (!slice_consume(&line, "content-disposition:"))
            continue;
        for (struct slice item; slice_next_item(&line, ";", &item);)
            if (slice_consume(&item, "name="))
                secrecy = redactor_judge(redactor, SECRECY_UNKNOWN, item);
    }
    rest.len -= rest.len && rest.ptr[rest.len - 1] == '\r';
    if (redactor_settle(redactor, secrecy, rest))
        return;
    redactor->depth++;
    scan_body(redactor, type, rest);
    redactor->depth--;
}

/* The boundary is read from the body, since not every HAR file keeps it in the type. */
static void scan_parts(struct redactor *redactor, struct slice rest)
{
    char boundary[MAX_BOUNDARY_BYTES + 2] = "\n";
    if (first_of(rest) != '-')
        scan_text(redactor, take_until(&rest, "\n--"));
    slice_consume(&rest, "\n");
    struct slice line = take_bytes(&rest, MIN(slice_find(rest, " \t\r\n"), MAX_BOUNDARY_BYTES));
    memcpy(boundary + 1, line.ptr, line.len);
    while (rest.len) {
        scan_part(redactor, take_until(&rest, boundary));
        rest = slice_skip(rest, strlen(boundary));
    }
}

/* ---- Any body ---- */

static bool type_has(struct slice content_type, const char *word)
{
    char *type = slice_dup(slice_first(content_type, slice_find(content_type, ";")));
    bool has = strcasestr(type, word) != NULL;
    free(type);
    return has;
}

/* Clients are careless with types: curl calls whatever it posts a form. */
void scan_body(struct redactor *redactor, struct slice content_type, struct slice body)
{
    bool is_json = type_has(content_type, "json");
    bool is_form = type_has(content_type, "urlencoded");
    bool is_binary = !is_text(body);
    /* A message of short strings is all printable. Its first field's tag reads as a newline. */
    bool may_be_protobuf = is_binary || type_has(content_type, "proto") ||
                           type_has(content_type, "octet-stream") || first_of(body) == '\n';
    redactor->is_oauth = has_part(body, "authorization_code");
    if (type_has(content_type, "multipart/"))
        scan_parts(redactor, body);
    else if (frame_form_of(content_type) == FRAMED_IN_BASE64)
        scan_frames_in_base64(redactor, body);
    else if (frame_form_of(content_type) == FRAMED)
        scan_frames(redactor, body);
    else if ((may_be_protobuf && scan_protobuf(redactor, body)) ||
             (is_binary && !is_json && !is_form))
        return;
    else if (type_has(content_type, "script") || type_has(content_type, "css"))
        scan_code(redactor, body);
    else if (looks_like_json(body) || (is_json && has_part(body, "\"")))
        scan_json(redactor, SECRECY_UNKNOWN, body);
    else if (first_of(without_leading_blanks(body)) == '<' || type_has(content_type, "xml"))
        (type_has(content_type, "html") ? scan_html : scan_xml)(redactor, body);
    else if (is_form)
        scan_parameters(redactor, body, "&");
    else if (type_has(content_type, "event-stream"))
        scan_events(redactor, body);
    else
        scan_text(redactor, body);
}
// NOLINTEND(misc-no-recursion)
