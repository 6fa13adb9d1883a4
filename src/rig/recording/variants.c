/* Which of the answers for one URL suits a request's Range, and the headers that Vary names. */
#include "recording_private.h"

#include "retryd/http/fields.h"

/* A browser may list none of a request's headers. Content-Range then says what was asked for. */
static void add_range(struct slice request, struct slice response, struct fields *asked)
{
    struct slice range = fields_find(request, SLICE("range"));
    struct slice given = fields_find(response, SLICE("content-range"));
    if (range.len || !slice_consume(&given, "bytes "))
        fields_add(asked, SLICE("range"), range.len ? range : SLICE("unknown"));
    else
        fields_printf(asked, "range", "bytes=%.*s",
                      SLICE_ARG(slice_first(given, slice_find(given, "/"))));
}

struct blob *variant_of(struct slice request, int status, struct slice response)
{
    struct fields asked = {0};
    struct slice rest = response;
    if (status == 206 || status == 416)
        add_range(request, response, &asked);
    if (status == 304 && fields_find(request, SLICE("if-none-match")).len)
        fields_add(&asked, SLICE("if-none-match"), fields_find(request, SLICE("if-none-match")));
    for (struct slice names = SLICE("x-amz-target soapaction"), name;
         slice_next_item(&names, " ", &name);)
        if (fields_find(request, name).len)
            fields_add(&asked, name, fields_find(request, name));
    /* Without a request's headers, it is not known what the answer has varied by. */
    for (struct field field; request.len && fields_next(&rest, &field);)
        for (struct slice name;
             slice_is_nocase(field.name, "vary") && slice_next_item(&field.value, ",", &name);)
            /* Bodies are kept decoded, and a whole one answers any Range. */
            if (!slice_is_nocase(name, "accept-encoding") && !slice_is_nocase(name, "range"))
                fields_add(&asked, name, fields_find(request, name));
    struct blob *packed = blob_new(fields_packed(&asked));
    fields_clear(&asked);
    return packed;
}

/* These say who asks, and so differ between the browser that has recorded and the test that
 * replays. An entry with the same value is preferred, but any other serves. */
static bool is_about_asker(struct slice name)
{
    return slice_is_nocase(name, "user-agent") || slice_is_nocase(name, "origin") ||
           slice_is_nocase(name, "referer") || header_is_secret(NULL, name) ||
           slice_consume(&name, "sec-");
}

static bool takes_any(struct slice name, struct slice value)
{
    return slice_consume(&name, "accept") &&
           (value.len == 0 || slice_is(value, "*/*") || slice_is(value, "*"));
}

static bool is_same(const struct recorded_answer *answer, struct field recorded, struct slice value)
{
    if (slice_search(recorded.value, SLICE(REDACTED)) == recorded.value.len)
        return slice_equal(recorded.value, value);
    return digests_have(&answer->digests, digest_of(value));
}

size_t variant_fit(const struct recorded_answer *answer, struct slice request)
{
    size_t fit = 1;
    struct slice rest = blob_slice(answer->asked);
    for (struct field recorded; fields_next(&rest, &recorded);) {
        struct slice value = fields_find(request, recorded.name);
        if (is_same(answer, recorded, value))
            fit += value.len ? 2 : 1;
        else if (!is_about_asker(recorded.name) && !takes_any(recorded.name, value) &&
                 !takes_any(recorded.name, recorded.value) &&
                 slice_search(recorded.value, SLICE(REDACTED)) == recorded.value.len)
            return 0;
    }
    return fit;
}
