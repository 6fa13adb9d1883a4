#include "retryd/http/redact.h"

#include <ctype.h>

bool is_secret_name(struct slice name)
{
    static const char *const endings[] = {"token",     "secret",        "password", "passwd",
                                          "signature", "credential",    "apikey",   "accesskey",
                                          "sessionid", "authorization", "assertion"};
    char plain[64] = "";
    size_t length = 0;
    for (size_t i = 0; i < name.len && length + 1 < sizeof plain; i++)
        if (isalnum((unsigned char)name.ptr[i]))
            plain[length++] = (char)tolower((unsigned char)name.ptr[i]);
    /* These two say where a list goes on, and a replay must tell them apart. */
    if (strstr(plain, "page") || strstr(plain, "next"))
        return false;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (length >= strlen(endings[i]) &&
            same_text(plain + length - strlen(endings[i]), endings[i]))
            return true;
    return is_one_of(plain, "key sig auth session pwd jwt");
}

static void redact_parameters(struct buffer *out, struct slice rest)
{
    for (bool has_more = true; has_more;) {
        struct slice item;
        has_more = slice_cut(&rest, '&', &item);
        struct slice name = slice_first(item, slice_find(item, "="));
        bool is_secret = name.len < item.len && is_secret_name(name);
        buffer_add(out, is_secret ? name : item);
        buffer_printf(out, "%s%s", is_secret ? "=REDACTED" : "", has_more ? "&" : "");
    }
}

void redact_url(struct buffer *out, struct slice url)
{
    for (struct slice part; url.len; url = slice_skip(url, part.len + 1)) {
        part = slice_first(url, slice_find(url, "?#;"));
        redact_parameters(out, part);
        buffer_add(out, slice_first(slice_skip(url, part.len), 1));
    }
}

void redact_field(struct buffer *out, struct slice name, struct slice value)
{
    bool is_public = slice_is_nocase(name, "www-authenticate") ||
                     slice_consume(&(struct slice){name.ptr, name.len}, "access-control-");
    if (slice_is_nocase(name, "set-cookie")) {
        buffer_printf(out, "%.*s=REDACTED",
                      SLICE_ARG(slice_first(value, slice_find(value, "=") < slice_find(value, ";")
                                                       ? slice_find(value, "=")
                                                       : 0)));
        buffer_add(out, slice_skip(value, slice_find(value, ";")));
    } else if (slice_is_nocase(name, "location") || slice_is_nocase(name, "referer")) {
        redact_url(out, value);
    } else {
        buffer_add(out, !is_public && (is_credential(name) || is_secret_name(name))
                            ? SLICE("REDACTED")
                            : value);
    }
}

/* With its quotes, from the start of `rest`. */
static struct slice json_string_at(struct slice rest)
{
    size_t at = 1;
    while (at < rest.len && rest.ptr[at] != '"')
        at += rest.ptr[at] == '\\' ? 2 : 1;
    return slice_first(rest, at + 1);
}

static void redact_json(struct buffer *out, struct slice rest)
{
    static const byte_set colon = {[':'] = 1, [' '] = 1, ['\t'] = 1, ['\r'] = 1, ['\n'] = 1};
    for (struct slice previous = SLICE(""); rest.len;) {
        struct slice between = slice_first(rest, slice_find(rest, "\""));
        struct slice string = json_string_at(slice_skip(rest, between.len));
        bool is_secret = string.len && between.len && slice_span(between, colon) == between.len &&
                         is_secret_name(previous) && !slice_is(previous, "\"key\"");
        buffer_add(out, between);
        buffer_add(out, is_secret ? SLICE("\"REDACTED\"") : string);
        rest = slice_skip(rest, between.len + string.len);
        previous = string;
    }
}

void redact_body(struct buffer *out, struct slice content_type, struct slice body)
{
    if (body.len && slice_find(body, "{[") == 0)
        redact_json(out, body);
    else if (slice_consume(&content_type, "application/x-www-form-urlencoded"))
        redact_parameters(out, body);
    else
        buffer_add(out, body);
}
