#include "retryd/http/cors.h"

bool request_is_preflight(const struct request *request)
{
    return request_method_is(request, "OPTIONS") &&
           head_value_named(&request->head, "access-control-request-method").len;
}

static void echo(const struct request *request, const char *asked, const char *allowed,
                 struct fields *fields)
{
    struct slice value = head_value_named(&request->head, asked);
    if (value.len)
        fields_add(fields, slice_of(allowed), value);
}

void cors_add(const struct request *request, struct fields *fields)
{
    if (head_value_named(&request->head, "origin").len == 0 ||
        fields_find(fields_packed(fields), SLICE("access-control-allow-origin")).ptr)
        return;
    /* With credentials, CORS takes no "*" as a wildcard, so each header is exposed by name. */
    struct buffer names = {0};
    struct field field;
    for (struct slice rest = fields_packed(fields); fields_next(&rest, &field);)
        buffer_printf(&names, "%.*s, ", SLICE_ARG(field.name));
    echo(request, "origin", "Access-Control-Allow-Origin", fields);
    echo(request, "access-control-request-method", "Access-Control-Allow-Methods", fields);
    echo(request, "access-control-request-headers", "Access-Control-Allow-Headers", fields);
    fields_printf(fields, "Access-Control-Allow-Credentials", "true");
    fields_printf(fields, "Access-Control-Expose-Headers", "%sRetryd-Attempts",
                  buffer_text(&names));
    fields_printf(fields, "Vary", "Origin");
    buffer_clear(&names);
}
