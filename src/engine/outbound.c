#include "outbound.h"

#include <inttypes.h>

const struct url *outbound_url(const struct outbound *outbound)
{
    return outbound->fallback ? &outbound->fallback->url : &outbound->request->url;
}

void outbound_write_target(const struct outbound *outbound, struct buffer *out)
{
    struct slice path = outbound->request->url.path;
    /* RFC 9112 3.2.4: OPTIONS with no path at all asks about the whole server. */
    if (path.len == 0 && request_method_is(outbound->request, "OPTIONS")) {
        buffer_add_text(out, "*");
        return;
    }
    if (outbound->fallback)
        buffer_add(out, outbound->fallback->url.path);
    if (path.len == 0 || path.ptr[0] != '/')
        buffer_add_text(out, "/");
    buffer_add(out, path);
}

/* No list of names can be complete, so this errs on the side of withholding. */
bool is_credential(struct slice name)
{
    static const char *const signs[] = {
        "auth",     "cookie",  "token",      "secret",    "api-key",          "apikey",
        "password", "session", "credential", "signature", "subscription-key", "access-key"};
    char *dashed = slice_dup(name);
    for (char *low_line = dashed; (low_line = strchr(low_line, '_'));)
        *low_line = '-';
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        found |= strcasestr(dashed, signs[i]) != NULL;
    free(dashed);
    return found;
}

static bool is_dropped(const struct outbound *outbound, const struct field *field)
{
    if (field->hop_by_hop)
        return true;
    switch (field->header) {
    case HEADER_HOST:
    case HEADER_RETRYD_MAX_RETRIES:
    case HEADER_RETRYD_TIMEOUT:
        return true;
    case HEADER_RANGE:
    case HEADER_IF_RANGE:
        return outbound->resume && !outbound->resume->without_range;
    case HEADER_IDEMPOTENCY_KEY:
        return outbound->added_key != NULL;
    default:
        return outbound->drop_credentials && is_credential(field->name);
    }
}

void outbound_write_fields(const struct outbound *outbound, struct buffer *out)
{
    const struct request *request = outbound->request;
    bool wants_length = true;
    /* RFC 9112 3.2.2: the target's authority replaces whatever Host said. */
    field_write(out, SLICE("Host"), outbound_url(outbound)->authority);
    FOR_EACH_FIELD (field, &request->head) {
        if (field->header == HEADER_CONTENT_LENGTH) {
            if (wants_length)
                field_write(out, field->name, field->value);
            wants_length = false;
        } else if (is_dropped(outbound, field)) {
            continue;
        } else if (request->max_forwards > 0 && field->header == HEADER_MAX_FORWARDS) {
            buffer_printf(out, "%.*s: %" PRId64 "\r\n", SLICE_ARG(field->name),
                          request->max_forwards - 1);
        } else {
            field_write(out, field->name, field->value);
        }
    }
    if (request->framing.kind == FRAMING_CHUNKED)
        buffer_add_text(out, "Transfer-Encoding: chunked\r\n");
    if (request->is_upgrade)
        head_write_upgrade(&request->head, out);
    if (outbound->added_key)
        field_write(out, SLICE("Idempotency-Key"), slice_of(outbound->added_key));
    if (outbound->resume)
        resume_write_fields(outbound->resume, out);
    if (outbound->adds_via)
        head_write_via(&request->head, outbound->pseudonym, out);
    if (outbound->adds_cdn_loop)
        field_write(out, SLICE("CDN-Loop"), slice_of(outbound->pseudonym));
}
