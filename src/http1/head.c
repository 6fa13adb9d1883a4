#include "retryd/http1/head.h"

#include <ctype.h>

enum { SHORT_LINE_BYTES = 16 };

size_t head_measure(struct slice input, size_t *scanned)
{
    size_t start = *scanned;
    for (const char *end;
         start < input.len && (end = memchr(input.ptr + start, '\n', input.len - start));) {
        size_t length = (size_t)(end - input.ptr) - start;
        start += length + 1;
        if (length == 0 || (length == 1 && end[-1] == '\r')) {
            *scanned = 0;
            return start;
        }
    }
    *scanned = start;
    return 0;
}

static struct flaw next_line(struct slice *rest, enum head_kind kind, struct slice *line)
{
    slice_cut(rest, '\n', line);
    if (line->len && line->ptr[line->len - 1] == '\r')
        line->len--;
    /* RFC 9112 2.2 leaves a bare LF to the recipient. Small embedded servers do send it. */
    else if (kind == HEAD_REQUEST)
        return BAD_MESSAGE("a line ends with LF instead of CRLF");
    return NO_FLAW;
}

static struct flaw parse_version(struct head *head, struct slice text)
{
    if (text.len != 8 || memcmp(text.ptr, "HTTP/", 5) != 0 ||
        !isdigit((unsigned char)text.ptr[5]) || text.ptr[6] != '.' ||
        !isdigit((unsigned char)text.ptr[7]))
        return BAD_MESSAGE("the first line is not HTTP");
    if (text.ptr[5] != '1')
        return (struct flaw){505, "only HTTP/1.0 and HTTP/1.1 are spoken here"};
    head->minor_version = text.ptr[7] != '0';
    return NO_FLAW;
}

static struct flaw parse_request_line(struct head *head, struct slice line)
{
    struct slice method;
    struct slice target;
    slice_cut(&line, ' ', &method);
    slice_cut(&line, ' ', &target);
    if (!is_token(method) || target.len == 0 || has_control_character(target) ||
        slice_find(target, "\t") < target.len)
        return BAD_MESSAGE("the request line is not METHOD TARGET VERSION");
    head->method = method;
    head->target = target;
    return parse_version(head, line);
}

static struct flaw parse_status_line(struct head *head, struct slice line)
{
    struct slice version;
    struct slice code;
    int64_t status = 0;
    slice_cut(&line, ' ', &version);
    slice_cut(&line, ' ', &code);
    if (code.len != 3 || !slice_to_number(code, &status) || status < 100 ||
        has_control_character(line))
        return BAD_MESSAGE("the status line is not VERSION CODE PHRASE");
    head->status = (int)status;
    head->phrase = line;
    return parse_version(head, version);
}

static const char *what_is_wrong_with_name(struct slice line)
{
    if (line.len && slice_find(line, " \t") == 0)
        return "a header is folded over two lines";
    if (slice_find(line, ":") == line.len)
        return "a header line has no colon";
    return "a header name is empty or has a space or another illegal character";
}

/* Reads a name, a colon and as much as a value may be. Returns how many bytes that was, or 0. */
ALWAYS_INLINE size_t scan_field(struct slice text, enum head_kind kind, struct field *field)
{
    size_t name_length = slice_span(text, token_bytes);
    size_t at = name_length;
    /* RFC 9112 5.1: space before the colon is an error in a request, and cut from a response. */
    while (kind != HEAD_REQUEST && at < text.len && (text.ptr[at] == ' ' || text.ptr[at] == '\t'))
        at++;
    if (name_length == 0 || at == text.len || text.ptr[at] != ':')
        return 0;
    at += at + 1 < text.len && text.ptr[at + 1] == ' ' ? 2 : 1;
    struct slice value = {text.ptr + at, text.len - at};
    value.len = kind == HEAD_TIDIED ? slice_find(value, "\r") : field_text_length(value);
    struct slice name = {text.ptr, name_length};
    enum header header = header_named(name);
    *field = (struct field){name, slice_trim(value), header, header_is_hop_by_hop(header)};
    return at + value.len;
}

struct flaw field_parse(struct slice line, enum head_kind kind, struct field *field)
{
    size_t length = scan_field(line, kind, field);
    if (length == 0)
        return BAD_MESSAGE(what_is_wrong_with_name(line));
    return length < line.len ? BAD_MESSAGE("a header value has a control character") : NO_FLAW;
}

static struct flaw mark_connection_options(struct head *head)
{
    size_t options = 0;
    if (!head_find(head, HEADER_CONNECTION))
        return NO_FLAW;
    FOR_EACH_FIELD (connection, head) {
        if (connection->header != HEADER_CONNECTION)
            continue;
        struct slice rest = connection->value;
        struct slice option;
        while (slice_next_item(&rest, ",", &option)) {
            if (++options > MAX_CONNECTION_OPTIONS)
                return (struct flaw){431, "Connection lists more than 32 options"};
            if (header_is_hop_by_hop(header_named(option)))
                continue;
            head->hops = array_extend(head->hops, head->hop_count, sizeof option);
            head->hops[head->hop_count++] = option;
        }
    }
    for (size_t i = 0; head->hop_count && i < head->field_count; i++)
        head->fields[i].hop_by_hop |= head_names_hop(head, head->fields[i].name);
    return NO_FLAW;
}

/* A field nearly always stops at a CRLF, and then its line needs no other look. */
static struct flaw take_field(struct slice *rest, enum head_kind kind, struct field *field)
{
    size_t length = scan_field(*rest, kind, field);
    if (length && length + 2 <= rest->len && memcmp(rest->ptr + length, "\r\n", 2) == 0) {
        field->is_plain_line = field->value.len &&
                               length == field->name.len + 2 + field->value.len &&
                               memcmp(field->value.ptr - 2, ": ", 2) == 0;
        *rest = (struct slice){rest->ptr + length + 2, rest->len - length - 2};
        return NO_FLAW;
    }
    struct slice line;
    struct flaw flaw = next_line(rest, kind, &line);
    return flaw.status ? flaw : field_parse(line, kind, field);
}

static struct flaw parse_fields(struct head *head, enum head_kind kind, struct slice rest)
{
    /* That is enough for most, and a head stays in memory for as long as its request waits. */
    size_t room = MIN(MAX(rest.len / SHORT_LINE_BYTES, 1), kind == HEAD_REQUEST ? 6U : 12U);
    head->fields = xmalloc(room * sizeof *head->fields);
    while (rest.len && !slice_is(slice_first(rest, 2), "\r\n") &&
           (kind == HEAD_REQUEST || !slice_is(slice_first(rest, 1), "\n"))) {
        if (head->field_count == MAX_FIELDS)
            return (struct flaw){431, "there are more than 1000 headers"};
        if (head->field_count == room) {
            room *= 2;
            head->fields = xrealloc(head->fields, room * sizeof *head->fields);
        }
        struct flaw flaw = take_field(&rest, kind, &head->fields[head->field_count]);
        if (flaw.status)
            return flaw;
        head->present |= UINT64_C(1) << head->fields[head->field_count++].header;
    }
    return mark_connection_options(head);
}

struct flaw head_parse(struct head *head, enum head_kind kind, struct slice bytes)
{
    *head = (struct head){.bytes = xmemdup(bytes.ptr, bytes.len), .is_tidied = kind == HEAD_TIDIED};
    struct slice rest = {head->bytes, bytes.len};
    struct slice line;
    struct flaw flaw = next_line(&rest, kind, &line);
    if (!flaw.status)
        flaw =
            kind == HEAD_REQUEST ? parse_request_line(head, line) : parse_status_line(head, line);
    if (!flaw.status)
        flaw = parse_fields(head, kind, rest);
    head_charge(head, bytes.len, head->field_count);
    return flaw;
}

void field_write(struct buffer *out, struct slice name, struct slice value)
{
    size_t length = name.len + (value.len ? 2 : 1) + value.len + 2;
    char *line = buffer_reserve(out, length);
    out->len += length;
    memcpy(line, name.ptr, name.len);
    line[name.len] = ':';
    line[name.len + 1] = ' ';
    if (value.len)
        memcpy(line + name.len + 2, value.ptr, value.len);
    line[length - 2] = '\r';
    line[length - 1] = '\n';
}

void field_writer_flush(struct field_writer *writer)
{
    buffer_add(writer->out, writer->lines);
    writer->lines.len = 0;
}

void field_writer_add(struct field_writer *writer, const struct field *field)
{
    struct slice *lines = &writer->lines;
    if (lines->len && (!field->is_plain_line || lines->ptr + lines->len != field->name.ptr))
        field_writer_flush(writer);
    if (!field->is_plain_line) {
        field_write(writer->out, field->name, field->value);
        return;
    }
    lines->ptr = lines->len ? lines->ptr : field->name.ptr;
    lines->len += field->name.len + strlen(": ") + field->value.len + strlen("\r\n");
}

void head_write_upgrade(const struct head *head, struct buffer *out)
{
    FOR_EACH_FIELD (field, head)
        if (field->header == HEADER_UPGRADE)
            field_write(out, field->name, field->value);
    buffer_add_text(out, "Connection: Upgrade\r\n");
}

void head_write_persistence(const struct head *head, struct buffer *out)
{
    FOR_EACH_FIELD (field, head)
        if (field->header == HEADER_KEEP_ALIVE)
            field_write(out, field->name, field->value);
    FOR_EACH_FIELD (field, head) {
        struct slice rest = field->header == HEADER_CONNECTION ? field->value : SLICE("");
        for (struct slice option; slice_next_item(&rest, ", \t", &option);)
            if (slice_is_nocase(option, "close") || slice_is_nocase(option, "keep-alive"))
                field_write(out, field->name, option);
    }
}

void head_write_via(const struct head *head, const char *pseudonym, struct buffer *out)
{
    buffer_add_text(out, "Via: ");
    head_write_via_value(head, pseudonym, out);
    buffer_add_text(out, "\r\n");
}
