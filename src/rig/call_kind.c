#include "retryd/rig/call_kind.h"

#include "retryd/http/path_template.h"

enum { MAX_PARAMETERS = 32 };

#define SEPARATORS " /?&"

/* ---- Operations ---- */

static struct slice after_last(struct slice text, const char *separators)
{
    struct slice last = SLICE("");
    for (struct slice item; slice_next_item(&text, separators, &item);)
        last = item;
    return last;
}

void call_write_operations(const struct request *request, const struct body_facts *facts,
                           struct buffer *out)
{
    struct slice rest = path_query(request->url.path);
    if (facts)
        buffer_add(out, buffer_slice(&facts->post.operations));
    for (struct slice item; out->len == 0 && slice_next_item(&rest, "&", &item);)
        if (slice_consume(&item, "operationName="))
            buffer_add_printable(out, item);
    if (out->len == 0)
        buffer_add_printable(out, head_value_named(&request->head, "x-amz-target"));
    if (out->len == 0)
        buffer_add_printable(out,
                             after_last(head_value_named(&request->head, "soapaction"), "/#\""));
}

/* Whether the name begins with a verb that only reads, and then has a capital or one of `ends`. */
static bool begins_with_read(struct slice name, const char *ends)
{
    struct slice verbs =
        SLICE("get list describe search query read fetch find count lookup scan batchget");
    if (slice_glob(SLICE("*OrCreate*"), name) || slice_glob(SLICE("*And*"), name) ||
        slice_glob(SLICE("*_or_*"), name) || slice_glob(SLICE("*_and_*"), name))
        return false;
    for (struct slice verb; slice_next_item(&verbs, " ", &verb);) {
        if (!slice_equal_nocase(slice_first(name, verb.len), verb))
            continue;
        if (name.len == verb.len)
            return *ends;
        char next = name.ptr[verb.len];
        if ((next >= 'A' && next <= 'Z' && name.ptr[verb.len - 1] >= 'a') ||
            (next && strchr(ends, next)))
            return true;
    }
    return false;
}

/* A name may have a service before it, as in Orders.GetItem, tools/list or eth_getBalance. */
static bool is_named_like_a_read(struct slice name)
{
    name = after_last(name, "./:");
    return begins_with_read(name, "_-") || slice_is(name, "eth_call") ||
           begins_with_read(slice_skip(name, slice_find(name, "_") + 1), "");
}

/* A word such as `read` or `scan` may well name a write when it stands alone. */
static bool path_ends_in_read(struct slice last)
{
    struct slice words = SLICE(
        "get list search query find describe lookup batchGet runQuery _search _msearch _mget");
    for (struct slice word; slice_next_item(&words, " ", &word);)
        if (slice_equal(word, last))
            return true;
    return begins_with_read(last, "") || slice_glob(SLICE("get_*"), last) ||
           slice_glob(SLICE("get-*"), last);
}

bool call_is_named_like_a_read(const struct request *request, struct slice operations)
{
    struct slice last =
        after_last(slice_first(request->url.path, slice_find(request->url.path, "?#;")), "/:.");
    if (operations.len == 0)
        return path_ends_in_read(last);
    for (struct slice name; slice_next_item(&operations, " ", &name);)
        if (!is_named_like_a_read(name))
            return false;
    return true;
}

/* ---- Kinds ---- */

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct path_template *)left)->text,
                  ((const struct path_template *)right)->text);
}

/* A name is folded as a segment is, since a parameter without a value may be an id or a token. */
static void write_parameters(struct slice path, struct buffer *out)
{
    struct path_template names[MAX_PARAMETERS];
    struct slice rest = path_query(path);
    size_t count = 0;
    for (struct slice item; count < MAX_PARAMETERS && slice_next_item(&rest, "&", &item);) {
        char *segment = xformat("/%.*s", SLICE_ARG(slice_first(item, slice_find(item, "=/"))));
        names[count++] = path_template_of(SLICE(""), slice_of(segment));
        free(segment);
    }
    qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || compare_names(&names[i - 1], &names[i]) != 0)
            buffer_printf(out, "%c%s", i ? '&' : '?', names[i].text + strlen(" /"));
}

char *call_kind_of(const struct request *request, const struct body_facts *facts)
{
    struct buffer kind = {0};
    struct buffer operations = {0};
    buffer_printf(&kind, "%.*s %s%s", SLICE_ARG(request->head.method),
                  host_port_format(&request->url.host_port).text,
                  path_template_of(SLICE(""), request->url.path).text + 1);
    write_parameters(request->url.path, &kind);
    call_write_operations(request, facts, &operations);
    struct slice first = slice_first(buffer_slice(&operations), MAX_NAME_LENGTH);
    if (first.len)
        buffer_printf(&kind, " %.*s", SLICE_ARG(slice_first(first, slice_find(first, " "))));
    buffer_clear(&operations);
    return buffer_take_text(&kind);
}

struct slice call_kind_next_part(const char **rest, char *separator)
{
    struct slice part = {*rest, strcspn(*rest, SEPARATORS)};
    *separator = part.ptr[part.len];
    *rest += part.len + (*separator != '\0');
    return part;
}

bool call_kind_matches(const char *pattern, const char *kind)
{
    for (char wanted = ' ', found = ' '; wanted;)
        if (!slice_glob(call_kind_next_part(&pattern, &wanted),
                        call_kind_next_part(&kind, &found)) ||
            wanted != found)
            return false;
    return true;
}
