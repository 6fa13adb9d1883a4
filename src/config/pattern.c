#include "retryd/config/pattern.h"

#include "retryd/http/credential.h"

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

static const char *take_scheme(struct slice *text)
{
    if (slice_consume(text, "https://"))
        return "https://";
    return slice_consume(text, "http://") ? "http://" : NULL;
}

const char *pattern_list_add(struct pattern_list *list, struct slice text)
{
    if (take_scheme(&text))
        return "a pattern has no scheme; start with the host";
    struct slice authority = slice_first(text, slice_find(text, "/"));
    struct slice path = slice_skip(text, authority.len);
    if (authority.len == 0)
        return "a pattern starts with a host; put * in front for every host";
    if (authority.len >= 2 && slice_is(slice_skip(authority, authority.len - 2), ":*"))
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

const char *pattern_list_add_pasted(struct pattern_list *list, struct slice text)
{
    const char *scheme = take_scheme(&text);
    struct buffer glob = {0};
    text = scheme ? slice_first(text, slice_find(text, "#")) : text;
    size_t host_end = slice_find(text, "/?");
    buffer_add(&glob, slice_first(text, host_end));
    if (host_end < text.len && text.ptr[host_end] == '?')
        buffer_add_text(&glob, "/");
    redacted_write_glob(&glob, slice_skip(text, host_end));
    const char *flaw = pattern_list_add(list, buffer_slice(&glob));
    buffer_clear(&glob);
    if (flaw || !scheme)
        return flaw;
    struct pattern *added = &list->items[list->count - 1];
    added->scheme = scheme;
    if (added->port == NO_PORT)
        added->port = same_text(scheme, "https://") ? 443 : 80;
    return NULL;
}

/* `before` and `after` are the texts on the two sides of a comma. In `?ids=1,2` no host follows. */
static bool comma_separates(struct slice before, struct slice after, bool is_last)
{
    struct slice next = slice_first(after, slice_find(after, ",&"));
    if (after.len == 0)
        return !is_last || !take_scheme(&before);
    if (take_scheme(&before))
        return slice_find(before, "?") == before.len && take_scheme(&after);
    return slice_find(before, "?") == before.len || slice_find(next, "./:*") < next.len;
}

bool pattern_next_pasted(struct slice *rest, struct slice *text)
{
    static const byte_set between = {[','] = 1, [' '] = 1, ['\t'] = 1, ['\n'] = 1};
    *rest = slice_skip(*rest, slice_span(*rest, between));
    struct slice word = slice_first(*rest, slice_find(*rest, " \t\n"));
    size_t end = slice_find(word, ",");
    while (end < word.len && !comma_separates(slice_first(word, end), slice_skip(word, end + 1),
                                              word.len == rest->len))
        end += 1 + slice_find(slice_skip(word, end + 1), ",");
    *text = slice_first(word, end);
    *rest = slice_skip(*rest, end);
    return end > 0;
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
    buffer_printf(out, "%s%s%s", pattern->is_exception ? "!" : "",
                  pattern->scheme ? pattern->scheme : "", pattern->host);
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

/* Where `narrow` has a star, only a star of `wide` can match it. */
static bool includes(const struct pattern *wide, const struct pattern *narrow)
{
    return (wide->port == NO_PORT || wide->port == narrow->port) &&
           slice_glob(slice_of(wide->host), slice_of(narrow->host)) &&
           path_matches(wide->path,
                        narrow->path ? &(struct slice){narrow->path, strlen(narrow->path)} : NULL);
}

bool pattern_list_includes(const struct pattern_list *wide, const struct pattern_list *narrow)
{
    for (size_t i = 0; i < narrow->count; i++) {
        size_t j = 0;
        while (j < wide->count && !includes(&wide->items[j], &narrow->items[i]))
            j++;
        if (j == wide->count)
            return false;
    }
    return true;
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

bool pattern_list_names(const struct pattern_list *list, const struct host_port *host_port)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct pattern *pattern = &list->items[i];
        bool is_bare_star = pattern->port == NO_PORT && same_text(pattern->host, "*");
        if (!is_bare_star && covers(pattern, host_port))
            return !pattern_list_excepts(list, host_port);
    }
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
