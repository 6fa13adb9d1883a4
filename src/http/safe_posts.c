#include "retryd/http/safe_posts.h"

#include "retryd/http/graphql.h"

#include <jansson.h>

enum { MAX_JSON_CONTAINERS = 16384 };

/* In another charset, such as UTF-7, the same bytes could say something else. */
static bool has_type(const struct request *request, const char *wanted)
{
    struct slice rest = head_value(&request->head, HEADER_CONTENT_TYPE);
    struct slice type;
    slice_cut(&rest, ';', &type);
    for (struct slice parameter; slice_next_item(&rest, ";", &parameter);)
        if (slice_consume(&parameter, "charset") && !slice_is_nocase(parameter, "=utf-8") &&
            !slice_is_nocase(parameter, "=\"utf-8\"") && !slice_is_nocase(parameter, "=utf8"))
            return false;
    return head_count(&request->head, HEADER_CONTENT_TYPE) == 1 &&
           slice_is_nocase(slice_trim(type), wanted);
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

bool post_may_be_safe(const struct request *request, const struct safe_posts *rules)
{
    return (rules->graphql || rules->jsonrpc[0]) && request_method_is(request, "POST") &&
           !request->is_grpc && framing_has_content(request->framing) &&
           request->framing.length <= MAX_INSPECTED_BYTES &&
           !head_find(&request->head, HEADER_CONTENT_ENCODING) && !head_may_choose(request);
}

static struct slice text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return slice_of(text ? text : "");
}

/* Another member may name a persisted query, or be one of these to a parser that ignores case. */
static bool has_only(json_t *object, const char *keys)
{
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach (object, key, value)
        if (!is_one_of(key, keys))
            return false;
    return true;
}

static struct graphql_operation operation_of(const json_t *part)
{
    return graphql_find_operation(text_at(part, "query"), text_at(part, "operationName"));
}

static bool is_graphql_read(json_t *part)
{
    const json_t *name = json_object_get(part, "operationName");
    json_t *extensions = json_object_get(part, "extensions");
    return has_only(part, "query operationName variables extensions") &&
           (!name || json_is_null(name) || json_is_string(name)) &&
           (!extensions || json_is_null(extensions) ||
            (json_is_object(extensions) && has_only(extensions, "clientLibrary"))) &&
           operation_of(part).is_query;
}

static bool is_jsonrpc_read(json_t *part, struct slice patterns)
{
    struct slice method = text_at(part, "method");
    for (struct slice pattern; method.len && slice_next_item(&patterns, " ", &pattern);)
        if (slice_glob(pattern, method))
            return has_only(part, "jsonrpc method params id");
    return false;
}

/* A list in any case; empty if it is not JSON, or if its tree would take megabytes. */
static json_t *load_batch(struct slice body)
{
    size_t containers = 0;
    for (size_t i = 0; i < body.len; i++)
        containers += body.ptr[i] == '{' || body.ptr[i] == '[';
    if (containers > MAX_JSON_CONTAINERS)
        return must(json_array());
    json_t *json = json_loadb(body.len ? body.ptr : "", body.len,
                              JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, NULL);
    return json_is_array(json) ? json : must(json_pack("[o*]", json));
}

bool post_is_safe(const struct request *request, const struct safe_posts *rules, struct slice body)
{
    if (!post_may_be_safe(request, rules) || body.len > MAX_INSPECTED_BYTES)
        return false;
    /* AppSync's clients send JSON under this type. */
    bool may_be_document = has_type(request, "application/graphql");
    if (may_be_document && graphql_find_operation(body, SLICE("")).is_query)
        return rules->graphql;
    /* Read as a form, the same bytes could say something else. */
    if (head_find(&request->head, HEADER_CONTENT_TYPE)
            ? !may_be_document && !has_type(request, "application/json") &&
                  !has_type(request, "application/json-rpc") &&
                  !has_type(request, "application/graphql+json")
            : slice_find(body, "=") < body.len)
        return false;
    json_t *batch = load_batch(body);
    json_t *part = NULL;
    size_t at = 0;
    bool is_safe = json_array_size(batch) > 0;
    json_array_foreach (batch, at, part)
        is_safe &= (rules->graphql && is_graphql_read(part)) ||
                   is_jsonrpc_read(part, slice_of(rules->jsonrpc));
    json_decref(batch);
    return is_safe;
}

/* A persisted query may come with only its name. */
static bool seems_graphql_read(const json_t *part)
{
    struct slice name = text_at(part, "operationName");
    if (text_at(part, "query").len)
        return operation_of(part).is_query;
    return slice_glob(SLICE("*Query"), name) || slice_consume(&name, "get") ||
           slice_consume(&name, "list") || slice_consume(&name, "fetch") ||
           slice_consume(&name, "search");
}

bool post_seems_to_read(struct slice body)
{
    json_t *batch = load_batch(body);
    json_t *part = NULL;
    size_t at = 0;
    bool reads = json_array_size(batch) > 0 || graphql_find_operation(body, SLICE("")).is_query;
    json_array_foreach (batch, at, part)
        reads &= seems_graphql_read(part);
    json_decref(batch);
    return reads;
}

void post_write_operations(struct slice body, struct buffer *out)
{
    json_t *batch = load_batch(body);
    json_t *part = NULL;
    size_t at = 0;
    json_array_foreach (batch, at, part) {
        struct slice name = text_at(part, "operationName");
        name = name.len ? name : operation_of(part).name;
        buffer_add_text(out, out->len && name.len ? " " : "");
        buffer_add_printable(out, name);
    }
    if (at == 0)
        buffer_add(out, graphql_find_operation(body, SLICE("")).name);
    json_decref(batch);
}
