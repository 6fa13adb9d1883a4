#include "http1_writer.h"

#include "retryd/http1/head.h"

#include <inttypes.h>

void http1_write_target(const struct request *request, struct buffer *out)
{
    struct slice path = request->url.path;
    /* RFC 9112 3.2.4: OPTIONS with no path at all asks about the whole server. */
    if (path.len == 0 && request_method_is(request, "OPTIONS"))
        buffer_add_text(out, "*");
    else if (path.len == 0 || path.ptr[0] != '/')
        buffer_add_text(out, "/");
    buffer_add(out, path);
}

static bool is_for_us(const struct field *field)
{
    return field->hop_by_hop || field->header == HEADER_HOST ||
           field->header == HEADER_RETRYD_MAX_RETRIES || field->header == HEADER_RETRYD_TIMEOUT;
}

void http1_write_fields(const struct request *request, struct marks marks, struct buffer *out)
{
    bool wants_length = true;
    /* RFC 9112 3.2.2: the target's authority replaces whatever Host said. */
    field_write(out, SLICE("Host"), request->url.authority);
    FOR_EACH_FIELD (field, &request->head) {
        bool is_length = field->header == HEADER_CONTENT_LENGTH;
        if (is_length ? !wants_length : is_for_us(field))
            continue;
        wants_length &= !is_length;
        if (request->max_forwards > 0 && field->header == HEADER_MAX_FORWARDS)
            buffer_printf(out, "%.*s: %" PRId64 "\r\n", SLICE_ARG(field->name),
                          request->max_forwards - 1);
        else
            field_write(out, field->name, field->value);
    }
    if (request->framing.kind == FRAMING_CHUNKED)
        buffer_add_text(out, "Transfer-Encoding: chunked\r\n");
    if (request->is_upgrade)
        head_write_upgrade(&request->head, out);
    if (marks.via)
        head_write_via(&request->head, marks.pseudonym, out);
    if (marks.cdn_loop)
        field_write(out, SLICE("CDN-Loop"), slice_of(marks.pseudonym));
}
