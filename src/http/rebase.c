#include "retryd/http/rebase.h"

static bool is_same_origin(const struct url *a, const struct url *b)
{
    return a->tls == b->tls && host_port_equal(&a->host_port, &b->host_port);
}

/* Whether `path` is `prefix` or lies under it. If so, removes the prefix from `path`. */
static bool strip_prefix(struct slice *path, struct slice prefix)
{
    struct slice rest = slice_skip(*path, prefix.len);
    if (!slice_equal(slice_first(*path, prefix.len), prefix) || slice_find(rest, "/?#") != 0)
        return false;
    *path = rest;
    return true;
}

static void write_url(struct buffer *out, struct slice location, const struct request *request)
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
    if (url_parse(slice_of(absolute), &url) ||
        !(is_same_origin(&url, base) ||
          (request->scope->keeps_host && slice_equal_nocase(url.authority, own_host))) ||
        !strip_prefix(&url.path, base->path)) {
        buffer_add_text(out, absolute);
    } else {
        /* Without a host in front, a path that starts with two slashes would name one. */
        if (own_host.len &&
            (!is_path || slice_glob(SLICE("//*"), url.path) || slice_glob(SLICE("/\\*"), url.path)))
            buffer_printf(out, "http://%.*s", SLICE_ARG(own_host));
        buffer_add_text(out, slice_glob(SLICE("/*"), url.path) ? "" : "/");
        buffer_add(out, url.path);
    }
    free(absolute);
}

/* Rebases each <URL> in Link (RFC 8288 3). Quoted text is a parameter's value, and stays. */
static void write_links(struct buffer *out, struct slice rest, const struct request *request)
{
    for (bool is_quoted = false; rest.len;) {
        size_t length = rest.ptr[0] == '\\' && is_quoted ? 2 : 1;
        size_t end = rest.ptr[0] == '<' && !is_quoted ? slice_find(rest, ">") : 0;
        is_quoted ^= rest.ptr[0] == '"';
        buffer_add(out, slice_first(rest, length));
        if (end)
            write_url(out, slice_skip(slice_first(rest, end), 1), request);
        rest = slice_skip(rest, MAX(length, end));
    }
}

static struct slice cookie_path(struct slice path, struct slice base)
{
    struct slice above = slice_first(path, path.len - (path.len && path.ptr[path.len - 1] == '/'));
    struct slice rest = base;
    if (path.len && strip_prefix(&rest, above))
        return SLICE("/");
    strip_prefix(&path, base);
    return path;
}

static void write_cookie(struct buffer *out, struct slice rest, const struct request *request)
{
    struct slice pair;
    slice_cut(&rest, ';', &pair);
    buffer_add(out, pair);
    /* These prefixes need Secure (RFC 6265bis 4.1.3), which browsers allow on localhost. */
    bool stays_secure = slice_consume(&pair, "__Secure-") || slice_consume(&pair, "__Host-");
    for (struct slice attribute, name; slice_next_item(&rest, ";", &attribute);) {
        struct slice value = attribute;
        slice_cut(&value, '=', &name);
        name = slice_trim(name);
        value = slice_trim(value);
        bool needs_tls = slice_is_nocase(name, "Secure") || slice_is_nocase(name, "Partitioned") ||
                         (slice_is_nocase(name, "SameSite") && slice_is_nocase(value, "None"));
        if (slice_is_nocase(name, "Path"))
            buffer_printf(out, "; Path=%.*s",
                          SLICE_ARG(cookie_path(value, request->scope->url.path)));
        else if (!slice_is_nocase(name, "Domain") && (stays_secure || !needs_tls))
            buffer_printf(out, "; %.*s", SLICE_ARG(attribute));
    }
}

bool field_needs_rebasing(const struct field *field, const struct request *request)
{
    const struct scope *scope = request->scope;
    return scope && scope->kind == SCOPE_BASE_URL &&
           (field->header == HEADER_LOCATION || slice_is_nocase(field->name, "link") ||
            slice_is_nocase(field->name, "content-location") ||
            (scope->rewrites_cookies && slice_is_nocase(field->name, "set-cookie")));
}

void field_write_rebased(struct buffer *out, const struct field *field,
                         const struct request *request)
{
    if (slice_is_nocase(field->name, "link"))
        write_links(out, field->value, request);
    else if (slice_is_nocase(field->name, "set-cookie"))
        write_cookie(out, field->value, request);
    else
        write_url(out, field->value, request);
}
