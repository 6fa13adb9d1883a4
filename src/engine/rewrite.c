#include "rewrite.h"

#include <event2/util.h>

char *new_idempotency_key(void)
{
    uint16_t parts[8];
    evutil_secure_rng_get_bytes(parts, sizeof parts);
    return xformat("%04x%04x-%04x-4%03x-%04x-%04x%04x%04x", parts[0], parts[1], parts[2],
                   parts[3] & 0xfffU, (parts[4] & 0x3fffU) | 0x8000U, parts[5], parts[6], parts[7]);
}

static bool asks_for_range(const struct rewrite *rewrite)
{
    return rewrite->resume && !rewrite->resume->without_range;
}

static bool is_dropped(const struct rewrite *rewrite, const struct field *field)
{
    if (field->header == HEADER_RANGE || field->header == HEADER_IF_RANGE)
        return asks_for_range(rewrite);
    if (field->header == HEADER_IDEMPOTENCY_KEY)
        return rewrite->added_key != NULL;
    return rewrite->drops_credentials && is_credential(field->name);
}

static void redirect(struct request *request, const struct url *base)
{
    struct slice path = request->url.path;
    request->scope = NULL;
    request->url = *base;
    request->url.path = path;
    /* RFC 9112 3.2.4: OPTIONS with no path at all asks about the whole server. */
    if (path.len == 0 && request_method_is(request, "OPTIONS"))
        return;
    request->made = xformat("%.*s%s%.*s", SLICE_ARG(base->path),
                            path.len && path.ptr[0] == '/' ? "" : "/", SLICE_ARG(path));
    request->url.path = slice_of(request->made);
}

static void add(struct head *head, struct slice name, const char *value)
{
    head_add(head, (struct field){name, slice_of(value), header_named(name)});
}

struct request *request_rewrite(const struct request *request, const struct rewrite *rewrite)
{
    if (!rewrite->fallback && !rewrite->added_key && !asks_for_range(rewrite))
        return NULL;
    struct request *copy = xmemdup(request, sizeof *request);
    struct head *head = &copy->head;
    copy->made = NULL;
    *head = (struct head){.minor_version = head->minor_version, .method = head->method};
    FOR_EACH_FIELD (field, &request->head)
        if (!is_dropped(rewrite, field))
            head_add(head, *field);
    if (rewrite->added_key)
        add(head, SLICE("Idempotency-Key"), rewrite->added_key);
    if (asks_for_range(rewrite)) {
        head->bytes = xstrdup(resume_range(rewrite->resume).text);
        add(head, SLICE("Range"), head->bytes);
        add(head, SLICE("If-Range"), rewrite->resume->validator);
    }
    if (rewrite->fallback)
        redirect(copy, &rewrite->fallback->url);
    return copy;
}
