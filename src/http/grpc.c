#include "retryd/http/grpc.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_TIMEOUT_DIGITS = 8, MAX_TIMEOUT_VALUE = 99999999 };

bool grpc_is_call(const struct head *request)
{
    if (!request->is_http2 || !slice_is(request->method, "POST"))
        return false;
    struct slice type = head_value(request, HEADER_CONTENT_TYPE);
    return slice_consume(&type, "application/grpc") && slice_find(type, "+;") == 0;
}

int64_t grpc_timeout_ms(const struct head *request)
{
    static const struct {
        char letter;
        int64_t times, over;
    } units[] = {{'H', HOUR_MS, 1}, {'M', MINUTE_MS, 1}, {'S', SECOND_MS, 1},
                 {'m', 1, 1},       {'u', 1, 1000},      {'n', 1, 1000000}};
    struct slice text = head_value(request, HEADER_GRPC_TIMEOUT);
    int64_t value = 0;
    if (text.len < 2 || text.len > MAX_TIMEOUT_DIGITS + 1 ||
        !slice_to_number(slice_first(text, text.len - 1), &value))
        return FOREVER_MS;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (units[i].letter == text.ptr[text.len - 1])
            return MAX(1, (value * units[i].times + units[i].over - 1) / units[i].over);
    return FOREVER_MS;
}

struct short_text grpc_timeout_format(int64_t ms)
{
    struct short_text out;
    if (ms <= MAX_TIMEOUT_VALUE)
        snprintf(out.text, sizeof out.text, "%" PRId64 "m", MAX(1, ms));
    else if (ms / SECOND_MS <= MAX_TIMEOUT_VALUE)
        snprintf(out.text, sizeof out.text, "%" PRId64 "S", ms / SECOND_MS);
    else
        snprintf(out.text, sizeof out.text, "%" PRId64 "H", ms / HOUR_MS);
    return out;
}

static enum grpc_code code_of(struct slice value)
{
    int64_t number = 0;
    return slice_to_number(value, &number) && number < GRPC_CODE_COUNT ? (enum grpc_code)number
                                                                       : GRPC_UNKNOWN;
}

bool grpc_code_in_head(const struct head *response, enum grpc_code *code)
{
    const struct field *status = head_find(response, HEADER_GRPC_STATUS);
    if (status)
        *code = code_of(status->value);
    return status != NULL;
}

bool grpc_code_in_trailers(const struct fields *trailers, enum grpc_code *code)
{
    struct slice status = fields_find(fields_packed(trailers), SLICE("grpc-status"));
    if (status.ptr)
        *code = code_of(status);
    return status.ptr != NULL;
}

void grpc_read_result(const struct head *response, struct result *result)
{
    const struct field *pushback = head_find(response, HEADER_GRPC_RETRY_PUSHBACK_MS);
    int64_t wait_ms = 0;
    if (!grpc_code_in_head(response, &result->grpc_code) || !pushback)
        return;
    result->forbids_retry = !slice_to_number(pushback->value, &wait_ms);
    result->retry_after_ms = MIN(wait_ms, FOREVER_MS);
}

void grpc_add_status(struct fields *fields, enum grpc_code code, struct slice message,
                     int64_t pushback_ms)
{
    struct buffer escaped = {0};
    for (bool has_more = true; has_more;) {
        struct slice piece;
        has_more = slice_cut(&message, '%', &piece);
        buffer_add_printable(&escaped, piece);
        buffer_add_text(&escaped, has_more ? "%25" : "");
    }
    fields_printf(fields, "grpc-status", "%d", code);
    fields_add(fields, SLICE("grpc-message"), slice_trim(buffer_slice(&escaped)));
    if (pushback_ms != FOREVER_MS)
        fields_printf(fields, "grpc-retry-pushback-ms", "%" PRId64, pushback_ms);
    buffer_clear(&escaped);
}
