#include "retryd/http1/tidy.h"

#include <ctype.h>
#include <inttypes.h>

/* Browsers skip this many bytes before a status line. */
enum { MAX_LEADING_BYTES = 4 };

/* The tidied fields so far, and the framing that was found, whose field is written last. */
struct draft {
    struct buffer fields;
    bool is_chunked, has_length;
    int64_t length;
};

static struct slice skip_blank_lines(struct slice input)
{
    static const byte_set line_end = {['\r'] = 1, ['\n'] = 1};
    return slice_skip(input, slice_span(slice_first(input, MAX_LEADING_BYTES), line_end));
}

static bool could_start_with(struct slice start, struct slice word)
{
    return slice_equal_nocase(slice_first(start, word.len), slice_first(word, start.len));
}

bool could_be_a_response(struct slice start)
{
    start = skip_blank_lines(start);
    return could_start_with(start, SLICE("HTTP/")) || could_start_with(start, SLICE("ICY "));
}

size_t response_head_measure(struct slice input, size_t *scanned)
{
    struct slice rest = skip_blank_lines(input);
    size_t length = head_measure(rest, scanned);
    return length ? length + input.len - rest.len : 0;
}

static struct slice take_line(struct slice *rest)
{
    struct slice line;
    slice_cut(rest, '\n', &line);
    line.len -= line.len && line.ptr[line.len - 1] == '\r';
    return line;
}

/* The text up to a colon, if there is one. */
static struct slice name_in(struct slice line)
{
    return slice_first(line, slice_find(line, ":"));
}

/* Whether a reader that is lax in its own way might take this for the name of a framing field. */
static bool resembles_framing(struct slice name)
{
    struct buffer letters = {0};
    for (size_t i = 0; i < name.len; i++)
        if (isalpha((unsigned char)name.ptr[i]))
            buffer_add(&letters, (struct slice){name.ptr + i, 1});
    const char *text = buffer_text(&letters);
    bool resembles = strcasestr(text, "contentlength") || strcasestr(text, "transferencoding");
    buffer_clear(&letters);
    return resembles;
}

static bool is_break(char c)
{
    return c == '\r' || c == '\n' || c == '\0';
}

/* Takes a field with its continuation lines, and whatever else may pass for a line of its own. */
static struct slice take_field(struct slice *rest)
{
    struct slice field = take_line(rest);
    while (field.len && rest->len && isblank((unsigned char)rest->ptr[0])) {
        struct slice more = take_line(rest);
        field.len = (size_t)(more.ptr + more.len - field.ptr);
    }
    return field;
}

static struct slice take_piece(struct slice *field)
{
    struct slice piece = slice_first(*field, 0);
    while (piece.len < field->len && !is_break(field->ptr[piece.len]))
        piece.len++;
    *field = slice_skip(*field, piece.len + 1);
    return piece;
}

/* Puts a space in place of each fold, CR and NUL. False if that would hide a framing field. */
static bool join_pieces(struct slice field, struct buffer *line)
{
    buffer_add(line, take_piece(&field));
    while (field.len) {
        struct slice piece = slice_trim(take_piece(&field));
        if (name_in(piece).len < piece.len && resembles_framing(name_in(piece)))
            return false;
        buffer_add_text(line, piece.len ? " " : "");
        buffer_add(line, piece);
    }
    return true;
}

static struct flaw note_codings(struct draft *draft, struct slice list)
{
    for (struct slice coding; slice_next_item(&list, ",", &coding);) {
        if (slice_is_nocase(coding, "chunked"))
            draft->is_chunked = true;
        else if (draft->is_chunked || !slice_is_nocase(coding, "identity"))
            return BAD_MESSAGE("Transfer-Encoding is something other than just chunked");
    }
    return NO_FLAW;
}

static struct flaw note_lengths(struct draft *draft, struct slice list)
{
    for (bool more = true; more;) {
        struct slice digits;
        int64_t length = 0;
        more = slice_cut(&list, ',', &digits);
        if (!slice_to_number(slice_trim(digits), &length))
            return BAD_MESSAGE("Content-Length is not a plain number of sensible size");
        if (draft->has_length && length != draft->length)
            return BAD_MESSAGE("two Content-Length headers disagree");
        draft->has_length = true;
        draft->length = length;
    }
    return NO_FLAW;
}

static struct flaw add_line(struct draft *draft, struct slice line, bool was_one_piece)
{
    struct field field;
    if (field_parse(line, HEAD_TIDIED, &field).status)
        return resembles_framing(name_in(line))
                   ? BAD_MESSAGE("an illegal line resembles Content-Length or Transfer-Encoding")
                   : NO_FLAW;
    if (field.header != HEADER_CONTENT_LENGTH && field.header != HEADER_TRANSFER_ENCODING) {
        field_write(&draft->fields, field.name, field.value);
        return NO_FLAW;
    }
    if (!was_one_piece)
        return BAD_MESSAGE("Content-Length or Transfer-Encoding is folded, or has a CR or NUL");
    return (field.header == HEADER_CONTENT_LENGTH ? note_lengths : note_codings)(draft,
                                                                                 field.value);
}

static struct flaw add_field(struct draft *draft, struct slice field)
{
    struct buffer line = {0};
    struct slice rest = field;
    struct flaw flaw =
        join_pieces(field, &line)
            ? add_line(draft, buffer_slice(&line), take_piece(&rest).len == field.len)
            : BAD_MESSAGE("a folded line resembles Content-Length or Transfer-Encoding");
    buffer_clear(&line);
    return flaw;
}

/* What cannot be mended is left for the parser to refuse. */
static struct flaw write_status_line(struct slice line, const struct draft *draft,
                                     struct buffer *out)
{
    struct slice version = SLICE("");
    struct slice code = SLICE("");
    slice_next_item(&line, " \t", &version);
    slice_next_item(&line, " \t", &code);
    bool is_old = slice_is_nocase(version, "HTTP/1.0") || slice_is_nocase(version, "ICY");
    /* Some clients would frame this by its length, as in HTTP/1.0, and others by its chunks. */
    if (is_old && draft->is_chunked && draft->has_length)
        return BAD_MESSAGE("HTTP/1.0 has both Content-Length and Transfer-Encoding");
    if (is_old || slice_is_nocase(version, "HTTP/1.1"))
        version = is_old && !draft->is_chunked ? SLICE("HTTP/1.0") : SLICE("HTTP/1.1");
    buffer_add(out, version);
    buffer_add_text(out, " ");
    buffer_add(out, code);
    buffer_add_text(out, " ");
    for (size_t i = 0; i < line.len; i++)
        buffer_add(out, iscntrl((unsigned char)line.ptr[i]) ? SLICE(" ")
                                                            : (struct slice){line.ptr + i, 1});
    buffer_add_text(out, "\r\n");
    return memchr(line.ptr, '\r', line.len) && resembles_framing(line)
               ? BAD_MESSAGE("the status line hides Content-Length or Transfer-Encoding")
               : NO_FLAW;
}

static struct flaw tidy(struct slice rest, struct buffer *out)
{
    struct draft draft = {0};
    struct flaw flaw = NO_FLAW;
    struct slice status_line = take_line(&rest);
    for (struct slice field; !flaw.status && (field = take_field(&rest)).len;)
        flaw = add_field(&draft, field);
    if (!flaw.status)
        flaw = write_status_line(status_line, &draft, out);
    buffer_move(out, &draft.fields, draft.fields.len);
    if (draft.is_chunked)
        buffer_add_text(out, "Transfer-Encoding: chunked\r\n");
    else if (draft.has_length)
        buffer_printf(out, "Content-Length: %" PRId64 "\r\n", draft.length);
    buffer_add_text(out, "\r\n");
    return flaw;
}

static struct flaw parse(struct head *head, struct framing *framing, enum head_kind kind,
                         struct slice bytes, bool answers_head)
{
    struct flaw flaw = head_parse(head, kind, bytes);
    return flaw.status ? flaw : framing_of_response(head, answers_head, framing);
}

struct flaw response_head_parse(struct head *head, struct framing *framing, struct slice bytes,
                                bool answers_head)
{
    struct flaw flaw = parse(head, framing, HEAD_RESPONSE, bytes, answers_head);
    head->is_tidied = head_count(head, HEADER_CONTENT_LENGTH) > 1; /* only one is passed on */
    /* A head that would be refused early if it came in pieces is also refused when it is whole. */
    if (flaw.status != 400 || !could_be_a_response(bytes))
        return flaw;
    struct buffer tidied = {0};
    head_fini(head);
    flaw = tidy(skip_blank_lines(bytes), &tidied);
    if (!flaw.status)
        flaw = parse(head, framing, HEAD_TIDIED, buffer_slice(&tidied), answers_head);
    buffer_clear(&tidied);
    return flaw;
}
