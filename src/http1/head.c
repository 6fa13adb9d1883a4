#include "retryd/http1/head.h"

#include <ctype.h>

static struct flaw bad(const char *why)
{
    return (struct flaw){400, why};
}

size_t head_measure(struct slice input, size_t *scanned)
{
    struct slice rest = slice_skip(input, *scanned);
    struct slice line;
    while (slice_cut(&rest, '\n', &line)) {
        *scanned = input.len - rest.len;
        if (line.len == 0 || slice_is(line, "\r")) {
            *scanned = 0;
            return input.len - rest.len;
        }
    }
    return 0;
}

struct line {
    struct slice text;
    bool has_control_character;
};

/* The first control character is nearly always the line's end, so one pass finds both. */
ALWAYS_INLINE struct flaw next_line(struct slice *rest, enum head_kind kind, struct line *line)
{
    size_t clean = field_text_length(*rest);
    if (clean + 2 <= rest->len && memcmp(rest->ptr + clean, "\r\n", 2) == 0) {
        *line = (struct line){{rest->ptr, clean}};
        *rest = (struct slice){rest->ptr + clean + 2, rest->len - clean - 2};
        return NO_FLAW;
    }
    slice_cut(rest, '\n', &line->text);
    bool has_cr = line->text.len && line->text.ptr[line->text.len - 1] == '\r';
    line->text.len -= has_cr;
    line->has_control_character = clean < line->text.len;
    /* RFC 9112 2.2 leaves a bare LF to the recipient. Small embedded servers do send it. */
    return !has_cr && kind == HEAD_REQUEST ? bad("a line ends with LF instead of CRLF") : NO_FLAW;
}

static struct flaw parse_version(struct head *head, struct slice text)
{
    if (text.len != 8 || memcmp(text.ptr, "HTTP/", 5) != 0 ||
        !isdigit((unsigned char)text.ptr[5]) || text.ptr[6] != '.' ||
        !isdigit((unsigned char)text.ptr[7]))
        return bad("the first line is not HTTP");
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
        return bad("the request line is not METHOD TARGET VERSION");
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
        return bad("the status line is not VERSION CODE PHRASE");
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

ALWAYS_INLINE struct flaw parse_field(struct line line, enum head_kind kind, struct field *field)
{
    struct slice name = {line.text.ptr, slice_span(line.text, token_bytes)};
    struct slice rest = slice_skip(line.text, name.len);
    /* RFC 9112 5.1: space before the colon is an error in a request, and cut from a response. */
    if (kind != HEAD_REQUEST && rest.len && *rest.ptr != ':')
        rest = slice_trim(rest);
    if (name.len == 0 || rest.len == 0 || *rest.ptr != ':')
        return bad(what_is_wrong_with_name(line.text));
    struct slice value = slice_trim(slice_skip(rest, 1));
    if (kind != HEAD_TIDIED && line.has_control_character)
        return bad("a header value has a control character");
    enum header header = header_named(name);
    *field = (struct field){name, value, header, header_is_hop_by_hop(header)};
    return NO_FLAW;
}

struct flaw field_parse(struct slice line, enum head_kind kind, struct field *field)
{
    return parse_field((struct line){line, has_control_character(line)}, kind, field);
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

static struct flaw parse_fields(struct head *head, enum head_kind kind, struct slice rest)
{
    size_t room = kind == HEAD_REQUEST ? 6 : 12; /* enough for most */
    head->fields = xmalloc(room * sizeof *head->fields);
    for (struct line line;;) {
        struct flaw flaw = next_line(&rest, kind, &line);
        if (flaw.status || line.text.len == 0)
            return flaw.status ? flaw : mark_connection_options(head);
        if (head->field_count == MAX_FIELDS)
            return (struct flaw){431, "there are more than 1000 headers"};
        if (head->field_count == room) {
            room *= 2;
            head->fields = xrealloc(head->fields, room * sizeof *head->fields);
        }
        flaw = parse_field(line, kind, &head->fields[head->field_count]);
        if (flaw.status)
            return flaw;
        head->present |= UINT64_C(1) << head->fields[head->field_count++].header;
    }
}

struct flaw head_parse(struct head *head, enum head_kind kind, struct slice bytes)
{
    *head = (struct head){.bytes = xmemdup(bytes.ptr, bytes.len), .is_tidied = kind == HEAD_TIDIED};
    struct slice rest = {head->bytes, bytes.len};
    struct line line;
    struct flaw flaw = next_line(&rest, kind, &line);
    if (!flaw.status)
        flaw = kind == HEAD_REQUEST ? parse_request_line(head, line.text)
                                    : parse_status_line(head, line.text);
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
    /* A parsed field mostly lies as it is written, and is then copied in one piece. */
    bool is_one_piece = (uintptr_t)value.ptr == (uintptr_t)name.ptr + name.len + 2;
    memcpy(line, name.ptr, is_one_piece ? length - 2 : name.len);
    if (value.len && !is_one_piece)
        memcpy(line + name.len + 2, value.ptr, value.len);
    line[name.len] = ':';
    line[name.len + 1] = ' ';
    line[length - 2] = '\r';
    line[length - 1] = '\n';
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
