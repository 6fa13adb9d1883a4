#include "retryd/classify/shown_urls.h"

#include "retryd/base/memory.h"
#include "retryd/http/credential.h"

const struct secret_names every_name_is_secret = {&(struct secret_name){"*", "*"}, 1};

static void write_path(struct slice path, struct buffer *out)
{
    path_cut_credentials(out, path, buffer_add);
}

/* A secret value runs to the next &. Any other may hold more parameters, after a ; or a ?. */
static void write_query(const struct secret_names *names, struct slice rest, struct buffer *out)
{
    while (rest.len) {
        struct slice name = slice_first(rest, slice_find(rest, "=&;?"));
        struct slice value = slice_skip(rest, name.len);
        bool has_value = slice_consume(&value, "=");
        rest = value;
        value.len = slice_find(value, "&;?");
        bool is_secret = has_value && parameter_is_secret(names, name, value);
        value.len = is_secret ? slice_find(rest, "&") : value.len;
        write_path(name, out);
        buffer_add_text(out, has_value ? "=" : "");
        write_path(is_secret && value.len && !slice_is(value, "*") ? SLICE(REDACTED) : value, out);
        buffer_add(out, slice_first(slice_skip(rest, value.len), 1));
        rest = slice_skip(rest, value.len + 1);
    }
}

/* A host may be as random as a token, and is no secret. */
static void write_url(const struct secret_names *names, struct slice url, struct buffer *out)
{
    size_t scheme = slice_search(url, SLICE("://"));
    size_t start = scheme < slice_find(url, "/?") ? scheme + strlen("://") : 0;
    struct slice authority = slice_skip(url, start);
    authority.len = slice_find(authority, "/?");
    const char *at = start ? slice_find_last(authority, '@') : NULL;
    struct slice query = slice_skip(url, start + authority.len);
    struct slice path;
    bool has_query = slice_cut(&query, '?', &path);
    buffer_add(out, slice_first(url, start));
    buffer_add_text(out, at ? REDACTED : "");
    buffer_add(out, slice_skip(authority, at ? (size_t)(at - authority.ptr) : 0));
    write_path(path, out);
    buffer_add_text(out, has_query ? "?" : "");
    write_query(names, query, out);
}

static char *without_credentials(const struct secret_names *names, const char *text, bool has_files)
{
    struct buffer out = {0};
    for (struct slice rest = slice_of(text); rest.len;) {
        /* A comma in a query may be part of a value. */
        bool has_query = slice_find(rest, "?, \n") < slice_find(rest, ", \n");
        struct slice word = slice_first(rest, slice_find(rest, has_query ? " \n" : ", \n"));
        word.len -= word.len && strchr(":,", word.ptr[word.len - 1]);
        if (has_files && slice_find(word, "/.~") == 0)
            buffer_add(&out, word);
        else
            write_url(names, word, &out);
        buffer_add(&out, slice_first(slice_skip(rest, word.len), 1));
        rest = slice_skip(rest, word.len + 1);
    }
    return buffer_take_text(&out);
}

char *urls_without_credentials(const struct secret_names *names, const char *urls)
{
    return urls ? without_credentials(names, urls, false) : NULL;
}

char *message_without_credentials(const char *message)
{
    return without_credentials(&every_name_is_secret, message, true);
}

char *query_without_credentials(const struct secret_names *names, const char *query)
{
    struct buffer out = {0};
    write_query(names, slice_of(query), &out);
    return buffer_take_text(&out);
}

char *header_without_credentials(const struct secret_names *names, const char *line)
{
    struct slice value = slice_of(line);
    struct slice name;
    slice_cut(&value, ':', &name);
    value = slice_trim(value);
    return value.len && !slice_is(value, "*") && header_is_secret(names, name)
               ? xformat("%.*s: " REDACTED, SLICE_ARG(name))
               : urls_without_credentials(names, line);
}
