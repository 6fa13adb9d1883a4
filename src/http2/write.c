#include "retryd/http2/message.h"

#include "retryd/base/units.h"

void field_block_add(struct field_block *block, struct slice name, struct slice value)
{
    nghttp2_nv pair = {(uint8_t *)name.ptr, (uint8_t *)value.ptr, name.len, value.len};
    buffer_add(&block->pairs, (struct slice){(const char *)&pair, sizeof pair});
}

void field_block_add_copy(struct field_block *block, struct slice name, struct slice value)
{
    char *copy = slice_dup(value);
    buffer_add(&block->owned, (struct slice){(const char *)&copy, sizeof copy});
    field_block_add(block, name, (struct slice){copy, value.len});
}

void field_block_add_number(struct field_block *block, struct slice name, int64_t number)
{
    char digits[MAX_DIGITS + 1];
    digits_write(digits, (uint64_t)number);
    field_block_add_copy(block, name, slice_of(digits));
}

void field_block_add_via(struct field_block *block, const struct head *head, const char *pseudonym)
{
    struct buffer value = {0};
    head_write_via_value(head, pseudonym, &value);
    field_block_add_copy(block, SLICE("via"), buffer_slice(&value));
    buffer_clear(&value);
}

void field_block_fini(struct field_block *block)
{
    for (size_t at = 0; at < block->owned.len; at += sizeof(char *)) {
        char *copy = NULL;
        memcpy(&copy, block->owned.memory + at, sizeof copy);
        recycle(copy);
    }
    buffer_clear(&block->owned);
    buffer_clear(&block->pairs);
}

static void add_mark(struct field_block *block, struct slice name, const struct request *request,
                     enum header header, const char *pseudonym)
{
    struct buffer value = {0};
    request_write_mark(request, header, pseudonym, &value);
    field_block_add_copy(block, name, buffer_slice(&value));
    buffer_clear(&value);
}

void http2_write_request(const struct request *request, struct marks marks, struct field_block *out)
{
    const struct head *head = &request->head;
    struct buffer target = {0};
    request_write_target(request, &target);
    field_block_add(out, SLICE(":method"), head->method);
    field_block_add(out, SLICE(":scheme"), request->url.tls ? SLICE("https") : SLICE("http"));
    field_block_add(out, SLICE(":authority"), request_host(request, marks));
    field_block_add_copy(out, SLICE(":path"), buffer_slice(&target));
    buffer_clear(&target);
    FOR_EACH_FIELD (field, head) {
        if (request->max_forwards > 0 && field->header == HEADER_MAX_FORWARDS)
            field_block_add_number(out, field->name, request->max_forwards - 1);
        else if (request_passes_on(request, field) && !marks_extend(marks, field))
            field_block_add(out, field->name, field->value);
    }
    if (head_lists(head, HEADER_TE, "trailers"))
        field_block_add(out, SLICE("te"), SLICE("trailers"));
    if (marks.via)
        add_mark(out, SLICE("via"), request, HEADER_VIA, marks.pseudonym);
    if (marks.cdn_loop)
        add_mark(out, SLICE("cdn-loop"), request, HEADER_CDN_LOOP, marks.pseudonym);
}
