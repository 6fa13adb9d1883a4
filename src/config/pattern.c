#include "retryd/config/pattern.h"

#include <ctype.h>
#include <string.h>

/* Checks a host with wildcards as the name that it would be with letters in their place. */
static const char *parse_authority(struct slice text, struct host_port *host_port)
{
    char *plain = slice_dup(text);
    for (char *star = strchr(plain, '*'); star; star = strchr(star, '*'))
        *star = 'w';
    const char *why = host_port_parse(slice_of(plain), NO_PORT, host_port);
    free(plain);
    if (why || slice_find(text, "*") == text.len)
        return why;
    for (size_t i = 0; host_port->host[i]; i++)
        host_port->host[i] = (char)tolower((unsigned char)text.ptr[i]);
    return NULL;
}

const char *pattern_list_add(struct pattern_list *list, struct slice text)
{
    if (slice_consume(&text, "http://") || slice_consume(&text, "https://"))
        return "a pattern has no scheme; start with the host";
    struct slice authority = slice_first(text, slice_find(text, "/"));
    struct slice path = slice_skip(text, authority.len);
    if (authority.len == 0)
        return "a pattern starts with a host; put * in front for every host";
    if (slice_glob(SLICE("*:*"), authority) && authority.ptr[authority.len - 1] == '*' &&
        authority.ptr[authority.len - 2] == ':')
        return "leave the port out to match every port";
    struct host_port host_port;
    const char *why = parse_authority(authority, &host_port);
    if (why)
        return why;
    list->items = array_extend(list->items, list->count, sizeof *list->items);
    list->items[list->count++] = (struct pattern){
        .host = xstrdup(host_port.host),
        .port = host_port.port,
        .path = path.len ? slice_dup(path) : NULL,
    };
    return NULL;
}

void pattern_list_clear(struct pattern_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].host);
        free(list->items[i].path);
    }
    free(list->items);
    *list = (struct pattern_list){0};
}

void pattern_write(const struct pattern *pattern, struct buffer *out)
{
    buffer_printf(out, "%s%s", pattern->is_exception ? "!" : "", pattern->host);
    if (pattern->port != NO_PORT)
        buffer_printf(out, ":%d", pattern->port);
    if (pattern->path)
        buffer_add_text(out, pattern->path);
}

static bool path_matches(const char *pattern, const struct slice *path)
{
    if (!pattern || strcmp(pattern, "/*") == 0)
        return true;
    if (!path)
        return false;
    struct slice text = strchr(pattern, '?') ? *path : slice_first(*path, slice_find(*path, "?#"));
    /* In a URL, the slash that stands for an empty path may be left out. */
    slice_consume(&text, "/");
    return slice_glob(slice_of(pattern + 1), text);
}

static bool covers(const struct pattern *pattern, const struct host_port *host_port)
{
    return (pattern->port == NO_PORT || pattern->port == host_port->port) &&
           slice_glob(slice_of(pattern->host), slice_of(host_port->host));
}

bool pattern_list_excepts(const struct pattern_list *list, const struct host_port *host_port)
{
    for (size_t i = 0; list->exceptions && i < list->count; i++)
        if (list->items[i].is_exception && covers(&list->items[i], host_port))
            return true;
    return false;
}

bool pattern_list_covers(const struct pattern_list *list, const struct host_port *host_port)
{
    for (size_t i = 0; i < list->count; i++)
        if (covers(&list->items[i], host_port))
            return !pattern_list_excepts(list, host_port);
    return false;
}

bool pattern_is_bare_star(const struct pattern *pattern)
{
    return pattern->port == NO_PORT && same_text(pattern->host, "*");
}

bool pattern_list_names(const struct pattern_list *list, const struct host_port *host_port)
{
    for (size_t i = 0; i < list->count; i++)
        if (!pattern_is_bare_star(&list->items[i]) && covers(&list->items[i], host_port))
            return !pattern_list_excepts(list, host_port);
    return false;
}

bool pattern_list_matches(const struct pattern_list *list, const struct host_port *host_port,
                          const struct slice *path)
{
    for (size_t i = 0; i < list->count; i++)
        if (covers(&list->items[i], host_port) && path_matches(list->items[i].path, path))
            return !pattern_list_excepts(list, host_port);
    return false;
}
