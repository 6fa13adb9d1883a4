#include "retryd/http/cors.h"

bool request_is_preflight(const struct request *request)
{
    return request_method_is(request, "OPTIONS") &&
           head_value_named(&request->head, "access-control-request-method").len;
}

static void echo(const struct request *request, const char *asked, const char *allowed,
                 struct buffer *out)
{
    struct slice value = head_value_named(&request->head, asked);
    if (value.len)
        buffer_printf(out, "Access-Control-Allow-%s: %.*s\r\n", allowed, SLICE_ARG(value));
}

void cors_write(const struct request *request, struct buffer *head)
{
    if (head_value_named(&request->head, "origin").len == 0 ||
        strcasestr(buffer_text(head), "\nAccess-Control-Allow-Origin:"))
        return;
    /* With credentials a star is no wildcard, so each is named. */
    struct buffer names = {0};
    struct slice rest = slice_skip(buffer_slice(head), slice_find(buffer_slice(head), "\n"));
    for (struct slice line; slice_next_item(&rest, "\r\n", &line);)
        buffer_printf(&names, "%.*s, ", SLICE_ARG(slice_first(line, slice_find(line, ":"))));
    echo(request, "origin", "Origin", head);
    echo(request, "access-control-request-method", "Methods", head);
    echo(request, "access-control-request-headers", "Headers", head);
    buffer_printf(head,
                  "Access-Control-Allow-Credentials: true\r\nAccess-Control-Expose-Headers: "
                  "%sRetryd-Attempts\r\nVary: Origin\r\n",
                  buffer_text(&names));
    buffer_clear(&names);
}
