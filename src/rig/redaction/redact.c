/* Which scanner reads a URL, a header or a body. */
#include "redactor.h"

struct blob *redact_url(struct redaction how, struct slice url)
{
    struct redactor redactor = {how, scan_nested, .copied = url.ptr};
    scan_url(&redactor, url);
    return redactor_finish(&redactor, url);
}

bool url_is_of_secret_store(const struct secret_names *names, struct slice url)
{
    struct slice rest = slice_first(url, slice_find(url, "?#"));
    take_until(&rest, "//");
    rest = slice_skip(rest, 2);
    take_until(&rest, "/");
    for (struct slice segment; slice_next_item(&rest, "/", &segment);)
        if ((slice_is_nocase(segment, "secret") || slice_is_nocase(segment, "secrets")) &&
            secrecy_of_name(names, segment) != SECRECY_NEVER)
            return true;
    return false;
}

static void scan_cookie(struct redactor *redactor, struct slice cookie)
{
    struct slice value = cookie;
    struct slice name;
    /* A cookie with no name may be base64 that ends in padding. */
    if (!slice_cut(&value, '=', &name) || first_of(value) == '=' ||
        (value.len == 0 && value_is_credential(name)))
        redactor_hide(redactor, cookie);
    else if (cookie_is_secret(redactor->how.names, name))
        redactor_hide(redactor, value);
}

struct blob *redact_field(struct redaction how, struct slice name, struct slice value)
{
    struct redactor redactor = {how, scan_nested, .copied = value.ptr};
    enum secrecy secrecy = secrecy_of_header(how.names, name);
    struct slice rest = value;
    if (secrecy == SECRECY_ALWAYS && slice_is_nocase(name, "cookie")) {
        for (struct slice cookie; slice_next_item(&rest, ";", &cookie);)
            scan_cookie(&redactor, cookie);
    } else if (secrecy == SECRECY_ALWAYS && slice_is_nocase(name, "set-cookie")) {
        scan_cookie(&redactor, slice_first(value, slice_find(value, ";")));
    } else if (secrecy == SECRECY_ALWAYS) {
        redactor_hide(&redactor, value);
    } else if (slice_is_nocase(name, "location") || slice_is_nocase(name, "content-location") ||
               slice_is_nocase(name, "referer")) {
        scan_url(&redactor, value);
    } else if (slice_is_nocase(name, "sec-websocket-protocol")) {
        /* It is the only header in which a page's script can give a WebSocket a token. */
        for (struct slice item; slice_next_item(&rest, ",", &item);)
            scan_value(&redactor, SECRECY_DOUBTFUL, item);
    } else if (secrecy == SECRECY_UNKNOWN &&
               slice_is_nocase(slice_skip(name, name.len - MIN(name.len, 4)), "-bin")) {
        for (struct slice item; slice_next_item(&rest, ",", &item);)
            scan_binary_metadata(&redactor, item);
    } else {
        scan_value(&redactor, secrecy, value);
    }
    return redactor_finish(&redactor, value);
}

struct blob *redact_body(struct redaction how, struct slice content_type, struct slice body)
{
    struct redactor redactor = {how, scan_nested, .copied = body.ptr};
    scan_body(&redactor, content_type, body);
    return redactor_finish(&redactor, body);
}
