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

/* Whether a query parameter matches the pattern, either as it was sent or decoded. */
static bool has_parameter(struct slice path, struct slice pattern)
{
    struct slice rest = path_query(path);
    bool has = false;
    for (struct slice item; !has && slice_next_item(&rest, "&", &item);) {
        item = slice_find(pattern, "=") < pattern.len ? item
                                                      : slice_first(item, slice_find(item, "="));
        char *sent = slice_dup(item);
        char *decoded = must(evhttp_uridecode(sent, 1, NULL));
        has = slice_glob(pattern, item) || slice_glob(pattern, slice_of(decoded));
        free(decoded);
        free(sent);
    }
    return has;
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

bool fault_fits_head(const struct fault *fault, const struct subject *subject)
{
    const struct request *request = subject->request;
    struct slice method = request->head.method;
    return (!fault->listener || same_text(fault->listener, subject->listener)) &&
           shard_is_among(subject->shard, fault->shard) &&
           (fault->methods.names[0] ? method_set_has(&fault->methods, method)
                                    : !request_is_preflight(request)) &&
           fits_url(&fault->match, subject) &&
           (!fault->endpoint ||
            same_text(fault->endpoint, path_template_of(method, request->url.path).text)) &&
           (!fault->when_header || has_header(&request->head, slice_of(fault->when_header))) &&
           (!fault->when_query || has_parameter(request->url.path, slice_of(fault->when_query)));
}

static bool has_operation(const struct subject *subject, const char *pattern)
{
    struct buffer operations = {0};
    char *parameter = xformat("operationName=%s", pattern);
    bool has = has_parameter(subject->request->url.path, slice_of(parameter));
    call_write_operations(subject->request, subject->facts, &operations);
    for (struct slice rest = buffer_slice(&operations), name;
         !has && slice_next_item(&rest, " ", &name);)
        has = slice_glob(slice_of(pattern), name);
    buffer_clear(&operations);
    free(parameter);
    return has;
}

static bool is_of_kind(const struct subject *subject, const char *pattern)
{
    char *kind = call_kind_of(subject->request, subject->facts);
    bool matches = call_kind_matches(pattern, kind);
    free(kind);
    return matches;
}

bool fault_fits_content(const struct fault *fault, const struct subject *subject)
{
    const json_t *texts = subject->facts ? subject->facts->texts : NULL;
    return (!fault->when_body || json_is_true(json_object_get(texts, fault->when_body))) &&
           (!fault->operation || has_operation(subject, fault->operation)) &&
           (!fault->call || is_of_kind(subject, fault->call));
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
