#include "conditions.h"

#include "retryd/http/cors.h"
#include "retryd/http/path_template.h"
#include "retryd/rig/call_kind.h"
#include "retryd/rig/shards.h"

#include <event2/http.h>

const struct slice *subject_path(const struct subject *subject)
{
    return subject->request->is_connect ? NULL : &subject->request->url.path;
}

static bool has_header(const struct head *head, struct slice pattern)
{
    struct slice name;
    slice_cut(&pattern, ':', &name);
    FOR_EACH_FIELD (field, head)
        if (slice_equal_nocase(field->name, name) && slice_glob(slice_trim(pattern), field->value))
            return true;
    return false;
}

/* ---- Lists of a candidate ---- */

void candidate_fini(struct candidate *candidate)
{
    buffer_clear(&candidate->parameters);
    buffer_clear(&candidate->parameter_names);
    buffer_clear(&candidate->operations);
    free(candidate->endpoint);
    free(candidate->kind);
}

static void add_item(struct buffer *list, struct slice item)
{
    buffer_add(list, SLICE("\0"));
    buffer_add(list, item);
}

static struct slice longest_literal(struct slice pattern)
{
    struct slice longest = SLICE("");
    while (pattern.len) {
        struct slice literal;
        slice_cut(&pattern, '*', &literal);
        longest = literal.len > longest.len ? literal : longest;
    }
    return longest;
}

static bool has_every_literal(struct slice text, struct slice pattern)
{
    while (pattern.len) {
        struct slice literal;
        slice_cut(&pattern, '*', &literal);
        if (literal.len && slice_search(text, literal) == text.len)
            return false;
    }
    return true;
}

/* There may be thousands of items, so only those with the pattern's longest literal are tried. */
static bool list_matches(const struct buffer *list, struct slice pattern)
{
    if (!has_every_literal(buffer_slice(list), pattern))
        return false;
    struct slice literal = longest_literal(pattern);
    for (struct slice rest = buffer_slice(list); rest.len;) {
        size_t at = literal.len ? slice_search(rest, literal) : 1;
        if (at >= rest.len)
            return false;
        while (rest.ptr[at - 1])
            at--;
        rest = slice_skip(rest, at);
        struct slice item = slice_first(rest, strnlen(rest.ptr, rest.len));
        if (slice_glob(pattern, item))
            return true;
        rest = slice_skip(rest, item.len);
    }
    return false;
}

/* A parameter may match either as it was sent or decoded. */
static void add_parameter(struct buffer *list, struct slice item)
{
    add_item(list, item);
    if (slice_find(item, "%+") == item.len)
        return;
    char *sent = slice_dup(item);
    char *decoded = must(evhttp_uridecode(sent, 1, NULL));
    add_item(list, slice_of(decoded));
    free(decoded);
    free(sent);
}

static bool has_parameter(struct candidate *candidate, struct slice pattern)
{
    struct slice rest =
        candidate->parameters.len ? SLICE("") : path_query(candidate->subject->request->url.path);
    for (struct slice item; slice_next_item(&rest, "&", &item);) {
        add_parameter(&candidate->parameters, item);
        add_parameter(&candidate->parameter_names, slice_first(item, slice_find(item, "=")));
    }
    bool has_value = slice_find(pattern, "=") < pattern.len;
    return list_matches(has_value ? &candidate->parameters : &candidate->parameter_names, pattern);
}

static bool has_operation(struct candidate *candidate, const char *pattern)
{
    if (candidate->operations.len == 0) {
        struct buffer names = {0};
        call_write_operations(candidate->subject->request, candidate->subject->facts, &names);
        for (struct slice rest = buffer_slice(&names), name; slice_next_item(&rest, " ", &name);)
            add_item(&candidate->operations, name);
        add_item(&candidate->operations, SLICE("")); /* so that the list counts as made */
        buffer_clear(&names);
    }
    char *parameter = xformat("operationName=%s", pattern);
    bool has = has_parameter(candidate, slice_of(parameter)) ||
               list_matches(&candidate->operations, slice_of(pattern));
    free(parameter);
    return has;
}

/* ---- Conditions ---- */

static bool is_at_endpoint(struct candidate *candidate, const char *endpoint)
{
    const struct request *request = candidate->subject->request;
    if (!candidate->endpoint)
        candidate->endpoint =
            xstrdup(path_template_of(request->head.method, request->url.path).text);
    return same_text(endpoint, candidate->endpoint);
}

static bool is_of_kind(struct candidate *candidate, const char *pattern)
{
    if (!candidate->kind)
        candidate->kind = call_kind_of(candidate->subject->request, candidate->subject->facts);
    return call_kind_matches(pattern, candidate->kind);
}

/* At a base URL, the app has sent another URL than the server gets. A pasted one may be either. */
static bool fits_url(const struct pattern_list *patterns, const struct subject *subject)
{
    const struct request *request = subject->request;
    struct host_port sent;
    bool fits = pattern_list_matches(patterns, &request->url.host_port, subject_path(subject));
    if (fits || !request->scope || request->scope->kind != SCOPE_BASE_URL ||
        host_port_parse(head_value(&request->head, HEADER_HOST), 80, &sent))
        return fits;
    for (size_t i = 0; i < patterns->count; i++)
        fits |=
            patterns->items[i].scheme &&
            pattern_list_matches(&(struct pattern_list){.items = &patterns->items[i], .count = 1},
                                 &sent, &request->head.target);
    return fits;
}

bool fault_fits_head(const struct fault *fault, struct candidate *candidate)
{
    const struct subject *subject = candidate->subject;
    const struct request *request = subject->request;
    struct slice method = request->head.method;
    return (!fault->listener || same_text(fault->listener, subject->listener)) &&
           shard_is_among(subject->shard, fault->shard) &&
           (fault->methods.names[0] ? method_set_has(&fault->methods, method)
                                    : !request_is_preflight(request)) &&
           fits_url(&fault->match, subject) &&
           (!fault->endpoint || is_at_endpoint(candidate, fault->endpoint)) &&
           (!fault->when_header || has_header(&request->head, slice_of(fault->when_header))) &&
           (!fault->when_query || has_parameter(candidate, slice_of(fault->when_query)));
}

bool fault_fits_content(const struct fault *fault, struct candidate *candidate)
{
    const struct body_facts *facts = candidate->subject->facts;
    const json_t *texts = facts ? facts->texts : NULL;
    return (!fault->when_body || json_is_true(json_object_get(texts, fault->when_body))) &&
           (!fault->operation || has_operation(candidate, fault->operation)) &&
           (!fault->call || is_of_kind(candidate, fault->call));
}

/* ---- One fault before another ---- */

static bool asks_no_more(const char *condition, const char *other)
{
    return !condition || same_text(condition, other);
}

static bool has_all_methods(const struct method_set *methods, const struct method_set *other)
{
    if (!methods->names[0])
        return !method_set_has(other, SLICE("OPTIONS"));
    bool has_all = other->names[0];
    for (struct slice rest = slice_of(other->names), name; slice_next_item(&rest, " ", &name);)
        has_all &= method_set_has(methods, name);
    return has_all;
}

/* A request meets one fault on each side, and gets to the upstream side only if it is sent on. */
static bool always_takes_place(const struct fault *fault, enum side other_side)
{
    unsigned kinds = fault->side == other_side ? ~(KIND(FAULT_PASS) | KIND(FAULT_CUT_UPLOAD))
                                               : STAND_IN_KINDS | DIAL_KINDS;
    bool always = fault->first == SETTING_OFF && fault->for_ms == FOREVER_MS && !fault->after &&
                  fault->rate_per_mille == 1000 &&
                  (kinds & KIND(fault->action.kind) || fault->sequence.count);
    for (size_t i = 0; always && i < fault->sequence.count; i++)
        always = kinds & KIND(fault->sequence.steps[i].kind);
    return always;
}

bool fault_hides(const struct fault *fault, const struct fault *other)
{
    return asks_no_more(fault->shard, other->shard) &&
           asks_no_more(fault->listener, other->listener) &&
           asks_no_more(fault->endpoint, other->endpoint) &&
           asks_no_more(fault->call, other->call) &&
           asks_no_more(fault->when_header, other->when_header) &&
           asks_no_more(fault->when_query, other->when_query) &&
           asks_no_more(fault->when_body, other->when_body) &&
           asks_no_more(fault->operation, other->operation) &&
           has_all_methods(&fault->methods, &other->methods) &&
           pattern_list_includes(&fault->match, &other->match) &&
           always_takes_place(fault, other->side);
}
