#include "retryd/http/target.h"

#include "retryd/http/credential.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

enum { MAX_LOGGED_PATH = 2048, MAX_LABEL_LENGTH = 63 };

static const char *parse_name(struct slice text, struct host_port *host_port)
{
    if (text.len > MAX_HOST_LENGTH)
        return "the host name is longer than 253 characters";
    size_t label = 0;
    for (size_t i = 0; i < text.len; i++) {
        unsigned char c = (unsigned char)text.ptr[i];
        if (!isalnum(c) && c != '-' && c != '_' && c != '.')
            return "the host name has a character other than a letter, a digit, - _ or a dot";
        if (c == '.' ? label == 0 || i + 1 == text.len : label == MAX_LABEL_LENGTH)
            return "a part of the host name is empty or longer than 63 characters";
        label = c == '.' ? 0 : label + 1;
        host_port->host[i] = (char)tolower(c);
    }
    /* libcurl or a parent reads this as an address, so as a name it would evade address rules. */
    if (inet_aton(host_port->host, &(struct in_addr){0}))
        return "the host is an address with too many leading zeros";
    return text.len ? NULL : "the host is missing";
}

static const char *parse_host(struct slice text, bool bracketed, struct host_port *host_port)
{
    host_port->rooted = !bracketed && text.len > 1 && text.ptr[text.len - 1] == '.';
    text.len -= host_port->rooted;
    if (bracketed == (slice_find(text, ":") < text.len) &&
        address_parse_ip(text, &host_port->literal)) {
        memcpy(host_port->host, address_format_host(&host_port->literal).text,
               sizeof(struct short_text));
        return NULL;
    }
    return bracketed ? "what is in brackets is not an IPv6 address" : parse_name(text, host_port);
}

NEVER_INLINE static const char *parse_host_port(struct slice text, int default_port,
                                                struct host_port *host_port)
{
    *host_port = (struct host_port){.port = default_port};
    if (slice_find(text, "@") < text.len)
        return "a user name or password in the URL is not allowed; send an Authorization header";
    struct slice host;
    bool bracketed = slice_consume(&text, "[");
    if (!bracketed)
        slice_cut(&text, ':', &host);
    else if (!slice_cut(&text, ']', &host) || (text.len && !slice_consume(&text, ":")))
        return "an IPv6 address is written as [::1] or [::1]:8080";
    if (slice_find(text, ":") < text.len)
        return "an IPv6 address is written as [::1] or [::1]:8080";
    int64_t port = default_port;
    if (text.len && (!slice_to_number(text, &port) || port > UINT16_MAX))
        return "the port is not a number up to 65535";
    host_port->port = (int)port;
    return parse_host(host, bracketed, host_port);
}

/* Requests name the same few hosts again and again, so each thread remembers what it has parsed. */
const char *host_port_parse(struct slice text, int default_port, struct host_port *host_port)
{
    static _Thread_local struct parsed {
        char text[64];
        size_t length;
        int default_port;
        struct host_port host_port;
    } remembered[16];
    struct parsed *parsed = &remembered[slice_table_hash(text, 0) % COUNT_OF(remembered)];
    if (text.len && parsed->default_port == default_port &&
        slice_equal((struct slice){parsed->text, parsed->length}, text)) {
        *host_port = parsed->host_port;
        return NULL;
    }
    const char *why = parse_host_port(text, default_port, host_port);
    if (!why && text.len <= sizeof parsed->text) {
        *parsed = (struct parsed){"", text.len, default_port, *host_port};
        memcpy(parsed->text, text.ptr, text.len);
    }
    return why;
}

/* Browsers end the authority at a backslash, so one with a backslash is kept, to be refused. */
static struct slice without_userinfo(struct slice authority)
{
    const char *at =
        slice_find(authority, "@") < authority.len ? slice_find_last(authority, '@') : NULL;
    return at && slice_find(authority, "\\") == authority.len
               ? slice_skip(authority, (size_t)(at + 1 - authority.ptr))
               : authority;
}

static const char *parse_url(struct slice text, bool drops_userinfo, struct url *url)
{
    bool is_http = slice_consume(&text, "http");
    url->tls = is_http && slice_consume(&text, "s://");
    if (!is_http || (!url->tls && !slice_consume(&text, "://"))) {
        *url = (struct url){0};
        return "the URL does not start with http:// or https://";
    }
    /* It is every byte but /, ? and #. */
    static const byte_set in_authority = {
        [0 ... '"'] = 1, ['$' ... '.'] = 1, ['0' ... '>'] = 1, ['@' ... 0xff] = 1};
    struct slice authority = slice_first(text, slice_span(text, in_authority));
    url->authority = drops_userinfo ? without_userinfo(authority) : authority;
    url->path = slice_skip(text, authority.len);
    const char *why = host_port_parse(url->authority, url->tls ? 443 : 80, &url->host_port);
    return !why && url->host_port.port == 0 ? "port 0 cannot be dialled" : why;
}

const char *url_parse(struct slice text, struct url *url)
{
    return parse_url(text, false, url);
}

const char *url_parse_target(struct slice text, struct url *url)
{
    return parse_url(text, true, url);
}

bool host_port_address(const struct host_port *host_port, struct address *address)
{
    if (host_port->literal.any.sa_family == AF_UNSPEC)
        return false;
    *address = host_port->literal;
    address_set_port(address, MAX(host_port->port, 0));
    return true;
}

static bool is_localhost(struct slice host)
{
    return slice_is(host, "localhost") || slice_glob(SLICE("*.localhost"), host);
}

bool host_port_known_addresses(const struct host_port *host_port, struct address_list *list)
{
    list->count = host_port_address(host_port, &list->items[0]);
    if (list->count == 0 && is_localhost(slice_of(host_port->host))) {
        list->items[0] = address_loopback(AF_INET);
        list->items[1] = address_loopback(AF_INET6);
        for (list->count = 0; list->count < 2; list->count++)
            address_set_port(&list->items[list->count], MAX(host_port->port, 0));
    }
    return list->count > 0;
}

bool host_header_is_local(struct slice value)
{
    struct host_port host_port;
    return !host_port_parse(value, NO_PORT, &host_port) &&
           (address_is_set(&host_port.literal) || strcmp(host_port.host, "localhost") == 0);
}

bool host_port_equal(const struct host_port *a, const struct host_port *b)
{
    return a->port == b->port && strcmp(a->host, b->host) == 0;
}

struct host_port_text host_port_format(const struct host_port *host_port)
{
    struct host_port_text out;
    size_t length = strlen(host_port->host);
    memcpy(out.text, host_port->host, length);
    out.text[length] = ':';
    digits_write(out.text + length + 1, (uint16_t)host_port->port);
    return out;
}

struct slice path_query(struct slice path)
{
    return slice_skip(path, slice_find(path, "?") + 1);
}

static int hex_value(char digit)
{
    return digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

struct slice url_unescape(struct slice text, char *room)
{
    size_t length = 0;
    for (size_t i = 0; i < text.len; i++) {
        const char *at = text.ptr + i;
        bool is_escape = *at == '%' && i + 2 < text.len && isxdigit((unsigned char)at[1]) &&
                         isxdigit((unsigned char)at[2]);
        room[length++] = (char)(is_escape ? hex_value(at[1]) << 4 | hex_value(at[2]) : *at);
        i += is_escape ? 2 : 0;
    }
    return (struct slice){room, length};
}

void path_write_redacted(struct buffer *out, struct slice path)
{
    struct slice rest = slice_first(path, MAX_LOGGED_PATH);
    /* Parameters can also follow a semicolon in the path, as session ids do. */
    size_t plain = slice_find(rest, "?#;");
    /* What the cut leaves of a credential may be too short to pass for one. */
    const char *slash =
        plain == MAX_LOGGED_PATH && path.len > plain ? slice_find_last(rest, '/') : NULL;
    if (slash && slash > rest.ptr)
        rest.len = plain = (size_t)(slash + 1 - rest.ptr);
    path_write_without_credentials(out, slice_first(rest, plain));
    buffer_add(out, slice_first(slice_skip(rest, plain), 1));
    rest = slice_skip(rest, plain + 1);
    while (rest.len) {
        struct slice value;
        struct slice name;
        bool more = slice_cut(&rest, '&', &value);
        size_t length = value.len;
        /* A bare word may be a token, and so may base64 that ends in padding. */
        if (slice_cut(&value, '=', &name) && value.len && value.ptr[0] != '=') {
            path_write_without_credentials(out, name);
            buffer_add_text(out, "=");
        }
        buffer_printf(out, "%s%s", length ? REDACTED : "", more ? "&" : "");
    }
    if (path.len > MAX_LOGGED_PATH)
        buffer_add_text(out, "...");
}

struct host_port url_named_host(const struct url *url)
{
    struct host_port named;
    return host_port_parse(url->authority, url->tls ? 443 : 80, &named) ? url->host_port : named;
}
