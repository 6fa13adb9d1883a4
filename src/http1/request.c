#include "retryd/http1/request.h"

#include <inttypes.h>

void request_skip_blank_lines(struct buffer *in)
{
    struct slice rest = buffer_slice(in);
    while (slice_consume(&rest, "\r\n"))
        continue;
    buffer_drop(in, in->len - rest.len);
}

struct flaw request_parse(struct request *request, struct slice bytes, const struct scope *scope)
{
    *request = (struct request){0};
    struct flaw flaw = head_parse(&request->head, HEAD_REQUEST, bytes);
    if (!flaw.status)
        flaw = framing_of_request(&request->head, &request->framing);
    return flaw.status ? flaw : request_interpret(request, scope);
}

void request_write_fields(const struct request *request, struct marks marks, struct buffer *out)
{
    struct field_writer writer = {out};
    field_write(out, SLICE("Host"), request_host(request, marks));
    FOR_EACH_FIELD (field, &request->head) {
        if (!request_passes_on(request, field) || marks_extend(marks, field))
            continue;
        if (field->header != HEADER_MAX_FORWARDS || request->max_forwards <= 0) {
            field_writer_add(&writer, field);
            continue;
        }
        field_writer_flush(&writer);
        buffer_printf(out, "%.*s: %" PRId64 "\r\n", SLICE_ARG(field->name),
                      request->max_forwards - 1);
    }
    field_writer_flush(&writer);
    if (request->framing.kind == FRAMING_CHUNKED)
        buffer_add_text(out, "Transfer-Encoding: chunked\r\n");
    if (marks.keeps_connection && !request->is_upgrade)
        head_write_persistence(&request->head, out);
    if (request->is_upgrade)
        head_write_upgrade(&request->head, out);
    if (request->head.is_http2 && head_find(&request->head, HEADER_TE)) /* RFC 9110 10.1.4 */
        buffer_add_text(out, "TE: trailers\r\nConnection: TE\r\n");
    if (marks.via) {
        buffer_add_text(out, "Via: ");
        request_write_mark(request, HEADER_VIA, marks.pseudonym, out);
        buffer_add_text(out, "\r\n");
    }
    if (marks.cdn_loop) {
        buffer_add_text(out, "CDN-Loop: ");
        request_write_mark(request, HEADER_CDN_LOOP, marks.pseudonym, out);
        buffer_add_text(out, "\r\n");
    }
}
