#include "retryd/classify/safe_posts.h"

#include "retryd/classify/effects.h"
#include "retryd/classify/graphql.h"

#include <jansson.h>

enum { MAX_WHOLE_JSON_BYTES = 16384, MAX_JSON_VALUES = 32768 };

/* In another charset, such as UTF-7, the same bytes could say something else. */
static bool is_utf8(const struct request *request)
{
    struct slice rest = head_value(&request->head, HEADER_CONTENT_TYPE);
    for (struct slice parameter; slice_next_item(&rest, ";", &parameter);)
        if (slice_consume(&parameter, "charset") && !slice_is_nocase(parameter, "=utf-8") &&
            !slice_is_nocase(parameter, "=\"utf-8\"") && !slice_is_nocase(parameter, "=utf8"))
            return false;
    return true;
}

static bool mentions(struct slice name, const char *words)
{
    for (struct slice rest = slice_of(words), word; slice_next_item(&rest, " ", &word);)
        for (size_t at = 0; at + word.len <= name.len; at++)
            if (slice_equal_nocase(slice_first(slice_skip(name, at), word.len), word))
                return true;
    return false;
}

/* Some servers let the URL or a header say what to run, in place of the body. */
static bool head_may_choose(const struct request *request)
{
    struct slice rest = path_query(request->url.path);
    for (struct slice item, name; slice_next_item(&rest, "&;", &item);) {
        slice_cut(&item, '=', &name);
        if (slice_is_nocase(name, "id") ||
            mentions(name, "query operation extensions doc hash method %"))
            return true;
    }
    FOR_EACH_FIELD (field, &request->head)
        if (mentions(field->name, "http-method method-override"))
            return true;
    return false;
}

enum post_syntax post_syntax_of(const struct request *request, const struct traits *traits)
{
    const struct head *head = &request->head;
    if (!request_method_is(request, "POST") || request->is_grpc ||
        !framing_has_content(request->framing) || request->framing.length > MAX_INSPECTED_BYTES ||
        head_find(head, HEADER_CONTENT_ENCODING) || head_count(head, HEADER_CONTENT_TYPE) > 1 ||
        !is_utf8(request) || head_may_choose(request))
        return SYNTAX_OTHER;
    if (traits->post == POST_READ_IF_DOWNLOAD)
        return SYNTAX_GIT_LFS;
    if (request_has_media_type(request, "application/graphql"))
        return SYNTAX_GRAPHQL;
    if (request_has_media_type(request, "application/json") ||
        request_has_media_type(request, "application/json-rpc") ||
        request_has_media_type(request, "application/graphql+json"))
        return SYNTAX_JSON;
    return head_find(head, HEADER_CONTENT_TYPE) ? SYNTAX_OTHER : SYNTAX_UNTYPED;
}

bool post_may_be_safe(enum post_syntax syntax, const struct safe_posts *rules)
{
    return syntax == SYNTAX_GIT_LFS
               ? !rules->ignores_protocols
               : syntax != SYNTAX_OTHER && (rules->graphql || rules->jsonrpc[0]);
}

static struct slice text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return slice_of(text ? text : "");
}

/* Whether `object` has only the members in `keys`. Any other may name a persisted query, or pass
 * for one of `keys` with a parser that ignores case. */
static bool has_only(json_t *object, const char *keys)
{
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach (object, key, value)
        if (!is_one_of(key, keys))
            return false;
    return true;
}

static bool has_plain_graphql_members(json_t *part)
{
    const json_t *name = json_object_get(part, "operationName");
    json_t *extensions = json_object_get(part, "extensions");
    return has_only(part, "query operationName variables extensions") &&
           (!name || json_is_null(name) || json_is_string(name)) &&
           (!extensions || json_is_null(extensions) ||
            (json_is_object(extensions) && has_only(extensions, "clientLibrary")));
}

static bool is_jsonrpc_read(json_t *part, struct slice patterns)
{
    struct slice method = text_at(part, "method");
    for (struct slice pattern; method.len && slice_next_item(&patterns, " ", &pattern);)
        if (slice_glob(pattern, method))
            return has_only(part, "jsonrpc method params id");
    return false;
}

/* Copies JSON with its inner lists emptied, since nothing in those says what it does. Fails if too
 * many values are left, or if a list has something that a lenient parser may read otherwise. */
static bool write_outline(struct slice rest, struct buffer *out)
{
    size_t values = 0;
    for (int depth = 0, emptied_at = 0; rest.len && values <= MAX_JSON_VALUES;) {
        char first = rest.ptr[0];
        struct slice token = slice_first(rest, first == '"' ? slice_closing_quote(rest) + 1 : 1);
        rest = slice_skip(rest, token.len);
        if (emptied_at && (!first || !strchr("\"{}[],: \t\r\n0123456789+-.Etruefalsn", first)))
            return false;
        depth += (first == '{' || first == '[') - (first == '}' || first == ']');
        emptied_at = depth < emptied_at ? 0 : emptied_at;
        if (emptied_at)
            continue;
        buffer_add(out, token);
        values += first == '{' || first == ',';
        emptied_at = first == '[' && depth > 1 ? depth : 0;
    }
    return values <= MAX_JSON_VALUES;
}

/* Returns a list, which is empty if the body is not JSON. A tree can be forty times as large as its
 * text, so that of a large body is built from its outline. */
static json_t *load_batch(struct slice body)
{
    struct buffer outline = {0};
    if (body.len > MAX_WHOLE_JSON_BYTES)
        body = write_outline(body, &outline) ? buffer_slice(&outline) : SLICE("");
    json_t *json = json_loadb(body.len ? body.ptr : "", body.len,
                              JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, NULL);
    buffer_clear(&outline);
    return json_is_array(json) ? json : must(json_pack("[o*]", json));
}

/* A persisted query may come with only its name. */
static bool is_named_like_a_read(struct slice name)
{
    return slice_glob(SLICE("*Query"), name) || slice_consume(&name, "get") ||
           slice_consume(&name, "list") || slice_consume(&name, "fetch") ||
           slice_consume(&name, "search");
}

static void read_part(json_t *part, const struct safe_posts *rules, struct post_facts *facts)
{
    struct slice document = text_at(part, "query");
    struct slice name = text_at(part, "operationName");
    struct graphql_operation operation = graphql_find_operation(document, name);
    facts->is_safe &= (rules->graphql && operation.is_query && has_plain_graphql_members(part)) ||
                      is_jsonrpc_read(part, slice_of(rules->jsonrpc));
    facts->seems_to_read &= document.len ? operation.is_query : is_named_like_a_read(name);
    name = name.len ? name : operation.name;
    if (json_object_get(part, "jsonrpc"))
        name = text_at(part, "method");
    buffer_add_text(&facts->operations, facts->operations.len && name.len ? " " : "");
    buffer_add_printable(&facts->operations, name);
}

struct post_facts post_read(enum post_syntax syntax, const struct safe_posts *rules,
                            struct slice body)
{
    json_t *batch = load_batch(body);
    struct post_facts facts = {true, true};
    if (json_array_size(batch) == 0) {
        struct graphql_operation operation = graphql_find_operation(body, SLICE(""));
        facts.is_safe = syntax == SYNTAX_GRAPHQL && rules->graphql && operation.is_query;
        facts.seems_to_read = operation.is_query;
        buffer_add(&facts.operations, operation.name);
        /* AWS's query protocol names its operation first. */
        struct slice form = body;
        if (slice_consume(&form, "Action="))
            buffer_add_printable(&facts.operations, slice_first(form, slice_find(form, "& ")));
    } else if (syntax == SYNTAX_GIT_LFS) {
        facts.is_safe = facts.seems_to_read =
            slice_is(text_at(json_array_get(batch, 0), "operation"), "download");
    } else {
        for (size_t i = 0; i < json_array_size(batch); i++)
            read_part(json_array_get(batch, i), rules, &facts);
    }
    /* A body with no type could be read as a form, in which its bytes may say something else. */
    facts.is_safe &= post_may_be_safe(syntax, rules) &&
                     (syntax != SYNTAX_UNTYPED || slice_find(body, "=") == body.len);
    json_decref(batch);
    return facts;
}

void post_write_operations(struct slice body, struct buffer *out)
{
    struct post_facts facts = post_read(SYNTAX_OTHER, &(struct safe_posts){0}, body);
    buffer_move(out, &facts.operations, facts.operations.len);
}
