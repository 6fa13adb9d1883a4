#include "retryd/http2/message.h"

#include "retryd/http1/body.h"

void field_list_add(struct field_list *list, struct slice name, struct slice value)
{
    fields_add(&list->fields, name, value);
    list->count++;
    list->cookie_bytes += slice_is_nocase(name, "cookie") ? value.len + sizeof "; " : 0;
    list->size += name.len + value.len + sizeof ": \r\n" - 1;
}

void field_list_clear(struct field_list *list)
{
    fields_clear(&list->fields);
    *list = (struct field_list){0};
}

/* Gives the head the list's bytes, with room to spare behind them. Returns those bytes. */
static struct slice begin_head(struct head *head, struct field_list *list, size_t spare)
{
    size_t length = fields_packed(&list->fields).len;
    *head = (struct head){.bytes = xmalloc(length + spare),
                          .method = SLICE(""),
                          .target = SLICE(""),
                          .minor_version = 1,
                          .is_http2 = true,
                          .fields = xmalloc(list->count * sizeof *head->fields)};
    memcpy(head->bytes, fields_packed(&list->fields).ptr, length);
    head_charge(head, length + spare, list->count);
    field_list_clear(list);
    return (struct slice){head->bytes, length};
}

static void add_field(struct head *head, struct slice name, struct slice value, enum header header)
{
    head->fields[head->field_count++] =
        (struct field){name, slice_trim(value), header, header_is_hop_by_hop(header)};
    head->present |= UINT64_C(1) << header;
}

/* Joins the Cookie fields into one, as an HTTP/1 server expects (RFC 9113 8.2.3). */
static void join_cookies(struct head *head, char *spare)
{
    struct field *first = NULL;
    size_t kept = 0;
    size_t length = 0;
    for (size_t i = 0; i < head->field_count; i++) {
        struct field field = head->fields[i];
        if (field.header != HEADER_COOKIE || !first)
            head->fields[kept++] = field;
        if (field.header != HEADER_COOKIE)
            continue;
        first = first ? first : &head->fields[kept - 1];
        if (length && field.value.len) {
            spare[length++] = ';';
            spare[length++] = ' ';
        }
        memcpy(spare + length, field.value.ptr, field.value.len);
        length += field.value.len;
        first->value = (struct slice){spare, length};
    }
    head->field_count = kept;
}

static const char *take_request_field(struct head *head, struct slice name, struct slice value)
{
    if (slice_is(name, ":method"))
        head->method = value;
    else if (slice_is(name, ":path"))
        head->target = value;
    if (slice_is(name, ":method") || slice_is(name, ":path") || slice_is(name, ":scheme"))
        return NULL;
    name = slice_is(name, ":authority") ? SLICE("host") : name;
    enum header header = header_named(name);
    /* grpc-go may send an empty :authority. It names nothing, so the scope's name is used. */
    if (header == HEADER_HOST && value.len == 0)
        return NULL;
    if (header == HEADER_HOST && head_find(head, HEADER_HOST))
        return slice_equal_nocase(value, head_value(head, HEADER_HOST))
                   ? NULL
                   : "host and :authority differ";
    add_field(head, name, value, header);
    return NULL;
}

struct flaw http2_read_request(struct request *request, struct field_list *list, bool has_ended)
{
    struct head *head = &request->head;
    *request = (struct request){0};
    struct slice all = begin_head(head, list, list->cookie_bytes);
    const char *why = NULL;
    struct field field;
    for (struct slice rest = all; !why && fields_next(&rest, &field);)
        why = take_request_field(head, field.name, field.value);
    if (why)
        return BAD_MESSAGE(why);
    if (request_method_is(request, "CONNECT"))
        return (struct flaw){501, "CONNECT is not carried over HTTP/2"};
    if (slice_is(head->target, "*") && !request_method_is(request, "OPTIONS"))
        return BAD_MESSAGE("only OPTIONS can have * as its :path");
    if (head_find(head, HEADER_COOKIE))
        join_cookies(head, head->bytes + all.len);
    struct flaw flaw = framing_of_request(head, &request->framing);
    if (!has_ended && request->framing.kind == FRAMING_NONE)
        request->framing.kind = FRAMING_CHUNKED;
    return flaw;
}

struct response *http2_read_response(struct field_list *list, bool answers_head, bool has_ended)
{
    struct response *response = response_new(0);
    struct head *head = &response->head;
    struct field field;
    int64_t number = 0;
    response->framing.kind = FRAMING_CHUNKED;
    response->is_head_only = has_ended;
    for (struct slice rest = begin_head(head, list, 0); fields_next(&rest, &field);) {
        enum header header = header_named(field.name);
        if (slice_is(field.name, ":status") && slice_to_number(field.value, &number))
            head->status = (int)number;
        else
            add_field(head, field.name, field.value, header);
        if (header == HEADER_CONTENT_LENGTH && slice_to_number(field.value, &number))
            response->framing = (struct framing){FRAMING_LENGTH, number};
    }
    if (head->status < 200 || head->status == 204 || head->status == 304 || answers_head)
        response->framing = (struct framing){FRAMING_NONE};
    return response;
}

const char *http2_read_trailer(struct fields *trailers, struct slice name, struct slice value)
{
    if (fields_packed(trailers).len + name.len + value.len > MAX_TRAILER_BYTES)
        return "the trailers are larger than 32KiB";
    if (header_may_trail(header_named(name)))
        fields_add(trailers, name, slice_trim(value));
    return NULL;
}
