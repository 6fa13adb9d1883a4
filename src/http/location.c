#include "retryd/http/location.h"

#include <string.h>

static bool is_same_origin(const struct url *a, const struct url *b)
{
    return a->tls == b->tls && a->endpoint.port == b->endpoint.port &&
           strcmp(a->endpoint.host, b->endpoint.host) == 0;
}

/* Whether `path` is `prefix` or lies under it. If so, leaves the rest. */
static bool strip_prefix(struct slice *path, struct slice prefix)
{
    struct slice rest = slice_skip(*path, prefix.len);
    if (!slice_equal(slice_first(*path, prefix.len), prefix) || slice_find(rest, "/?#") != 0)
        return false;
    *path = rest;
    return true;
}

bool location_needs_rebasing(const struct field *field, const struct request *request)
{
    return field->header == HEADER_LOCATION && request->scope &&
           request->scope->kind == SCOPE_BASE_URL;
}

void location_write_rebased(struct buffer *out, struct slice location,
                            const struct request *request)
{
    const struct url *base = &request->scope->url;
    const char *scheme = base->tls ? "https:" : "http:";
    bool lacks_scheme = slice_glob(SLICE("//*"), location);
    bool is_path = !lacks_scheme && slice_glob(SLICE("/*"), location);
    char *absolute =
        xformat("%s%s%.*s%.*s", is_path || lacks_scheme ? scheme : "", is_path ? "//" : "",
                SLICE_ARG(is_path ? base->authority : SLICE("")), SLICE_ARG(location));
    struct slice own_host = head_value(&request->head, HEADER_HOST);
    struct url url;
    if (url_parse(slice_of(absolute), &url) || !is_same_origin(&url, base) ||
        !strip_prefix(&url.path, base->path)) {
        buffer_add_text(out, absolute);
    } else {
        /* Without a host in front, a path that starts with two slashes would name one. */
        if (own_host.len && (!is_path || slice_glob(SLICE("//*"), url.path)))
            buffer_printf(out, "http://%.*s", SLICE_ARG(own_host));
        buffer_add_text(out, slice_glob(SLICE("/*"), url.path) ? "" : "/");
        buffer_add(out, url.path);
    }
    free(absolute);
}
