#include "retryd/classify/shown_urls.h"

#include "retryd/base/memory.h"
#include "retryd/http/credential.h"

static void write_path(struct slice path, struct buffer *out)
{
    path_cut_credentials(out, path, buffer_add);
}

/* A message can come before the user's own secret names are known, so it keeps no query value. */
struct cutting {
    const struct secret_names *names;
    bool is_message;
};

static void write_query(struct cutting cutting, struct slice rest, struct buffer *out)
{
    while (rest.len) {
        struct slice value;
        struct slice name;
        bool has_more = slice_cut(&rest, '&', &value);
        bool has_value = slice_cut(&value, '=', &name);
        bool is_secret = cutting.is_message || parameter_is_secret(cutting.names, name, value);
        write_path(name, out);
        buffer_add_text(out, has_value ? "=" : "");
        write_path(is_secret && value.len && !slice_is(value, "*") ? SLICE(REDACTED) : value, out);
        buffer_add_text(out, has_more ? "&" : "");
    }
}

/* A host may be as random as a token, and is no secret. */
static void write_url(struct cutting cutting, struct slice url, struct buffer *out)
{
    size_t scheme = slice_search(url, SLICE("://"));
    size_t start = scheme < slice_find(url, "/?") ? scheme + strlen("://") : 0;
    start += slice_find(slice_skip(url, start), "/?");
    struct slice query = slice_skip(url, start);
    struct slice path;
    bool has_query = slice_cut(&query, '?', &path);
    buffer_add(out, slice_first(url, start));
    write_path(path, out);
    buffer_add_text(out, has_query ? "?" : "");
    write_query(cutting, query, out);
}

static char *without_credentials(struct cutting cutting, const char *text)
{
    struct buffer out = {0};
    for (struct slice rest = slice_of(text); rest.len;) {
        struct slice word = slice_first(rest, slice_find(rest, ", \n"));
        word.len -= word.len && word.ptr[word.len - 1] == ':';
        if (cutting.is_message && slice_find(word, "/.~") == 0)
            buffer_add(&out, word);
        else
            write_url(cutting, word, &out);
        buffer_add(&out, slice_first(slice_skip(rest, word.len), 1));
        rest = slice_skip(rest, word.len + 1);
    }
    return buffer_take_text(&out);
}

char *urls_without_credentials(const struct secret_names *names, const char *urls)
{
    return urls ? without_credentials((struct cutting){names}, urls) : NULL;
}

char *message_without_credentials(const char *message)
{
    return without_credentials((struct cutting){.is_message = true}, message);
}

char *query_without_credentials(const struct secret_names *names, const char *query)
{
    struct buffer out = {0};
    write_query((struct cutting){names}, slice_of(query), &out);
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
               : xstrdup(line);
}
