/* Keys that name other machines: the parent proxy, and aliases for hosts. */
#include "types.h"

#include "retryd/http/credential.h"

#include <openssl/evp.h>
#include <string.h>
#include <uthash.h>

struct alias {
    char *host;
    struct address *addresses;
    size_t count;
    UT_hash_handle hh;
};

static char *percent_decode(struct slice text)
{
    char *copy = slice_dup(text);
    copy[url_unescape(text, copy).len] = '\0';
    return copy;
}

/* Returns the value of a Basic authorization header (RFC 7617 2). */
static char *basic_credentials(const char *user, const char *password)
{
    char *pair = xformat("%s:%s", user, password);
    char *value = xmalloc(sizeof "Basic " + 4 * (strlen(pair) / 3 + 1));
    EVP_EncodeBlock((unsigned char *)stpcpy(value, "Basic "), (const unsigned char *)pair,
                    (int)strlen(pair));
    free(pair);
    return value;
}

static bool parse_parent(const struct option_info *option, struct slice text, void *field,
                         struct buffer *why)
{
    (void)option;
    static const struct {
        const char *name;
        int port;
    } schemes[] = {{"http", 80}, {"https", 443}, {"socks5h", 1080}};
    struct parent_url *parent = field;
    struct slice scheme;
    int port = 0;
    if (text.len == 0)
        return true;
    slice_cut(&text, ':', &scheme);
    for (size_t i = 0; i < COUNT_OF(schemes); i++) {
        if (slice_is_nocase(scheme, schemes[i].name)) {
            parent->scheme = schemes[i].name;
            port = schemes[i].port;
        }
    }
    if (!port || !slice_consume(&text, "//"))
        return complain(
            why, "expected http://, https:// or socks5h:// and then [USER:PASSWORD@]HOST[:PORT]");
    parent->speaks_http = parent->scheme[0] == 'h';
    parent->tls = same_text(parent->scheme, "https");

    const char *at = slice_find_last(text, '@');
    struct slice password = slice_first(text, at ? (size_t)(at - text.ptr) : 0);
    struct slice user = SLICE("");
    if (at) {
        text = slice_skip(text, password.len + 1);
        slice_cut(&password, ':', &user);
        parent->user = percent_decode(user);
        parent->password = percent_decode(password);
        parent->authorization = basic_credentials(parent->user, parent->password);
    }
    text.len -= text.len && text.ptr[text.len - 1] == '/';
    const char *flaw = host_port_parse(text, port, &parent->host_port);
    if (flaw || parent->host_port.port == 0)
        return complain(why, "%s", flaw ? flaw : "port 0 cannot be dialled");
    parent->text = xformat("%s://%.*s%s%s", parent->scheme, SLICE_ARG(user),
                           at ? ":" REDACTED "@" : "", host_port_format(&parent->host_port).text);
    return true;
}

static void format_parent(const struct option_info *option, const void *field, struct buffer *out)
{
    (void)option;
    const struct parent_url *parent = field;
    buffer_add_text(out, parent->text ? parent->text : "");
}

static void clear_parent(void *field)
{
    struct parent_url *parent = field;
    free(parent->text);
    free(parent->user);
    free(parent->password);
    free(parent->authorization);
    *parent = (struct parent_url){0};
}

bool parent_password_is_placeholder(const struct parent_url *parent)
{
    return same_text(parent->password, REDACTED);
}

/* Parses a host without a port. An IPv6 address may lack its brackets. */
static bool parse_bare_host(struct slice text, struct host_port *host_port)
{
    struct address address;
    struct short_text spelled;
    if (address_parse_ip(text, &address)) {
        spelled = address_format_host(&address);
        text = slice_of(spelled.text);
    }
    return !host_port_parse(text, NO_PORT, host_port) && host_port->port == NO_PORT;
}

static struct alias *find_alias(const struct alias_list *list, const char *host)
{
    struct alias *alias = NULL;
    HASH_FIND_STR(list->by_host, host, alias);
    return alias;
}

static bool parse_alias(const struct option_info *option, struct slice text, void *field,
                        struct buffer *why)
{
    (void)option;
    struct alias_list *list = field;
    struct slice name;
    struct host_port from;
    struct host_port to;
    struct address address;
    if (!slice_cut(&text, '=', &name) || !parse_bare_host(name, &from) ||
        !parse_bare_host(text, &to) || !host_port_address(&to, &address))
        return complain(why,
                        "expected HOST=ADDRESS without spaces or ports, as in api.test=127.0.0.1");
    struct alias *alias = find_alias(list, from.host);
    if (!alias) {
        alias = xcalloc(sizeof *alias);
        alias->host = xstrdup(from.host);
        HASH_ADD_STR(list->by_host, host, alias);
    }
    alias->addresses = array_extend(alias->addresses, alias->count, sizeof address);
    alias->addresses[alias->count++] = address;
    return true;
}

static void format_aliases(const struct option_info *option, const void *field, struct buffer *out)
{
    (void)option;
    const struct alias_list *list = field;
    for (const struct alias *alias = list->by_host; alias; alias = alias->hh.next)
        for (size_t i = 0; i < alias->count; i++)
            buffer_printf(out, "%s%s=%s", out->len ? ", " : "", alias->host,
                          address_format_host(&alias->addresses[i]).text);
}

static void clear_aliases(void *field)
{
    struct alias_list *list = field;
    FOR_EACH_TAKEN (alias, list->by_host) {
        free(alias->host);
        free(alias->addresses);
        free(alias);
    }
}

static _Atomic bool includes_emulator;

void aliases_include_emulator(bool includes)
{
    includes_emulator = includes;
}

bool alias_list_find(const struct alias_list *list, const char *host,
                     struct address_list *addresses)
{
    const struct alias *alias = find_alias(list, host);
    if (!alias && includes_emulator && same_text(host, "10.0.2.2")) {
        if (addresses)
            *addresses = (struct address_list){1, {address_loopback(AF_INET)}};
        return true;
    }
    if (alias && addresses) {
        addresses->count = MIN(alias->count, MAX_ADDRESSES);
        memcpy(addresses->items, alias->addresses, addresses->count * sizeof *alias->addresses);
    }
    return alias != NULL;
}

const struct value_type type_parent = {"a URL", parse_parent, format_parent, clear_parent};
const struct value_type type_aliases = {"a list of HOST=ADDRESS", parse_alias, format_aliases,
                                        clear_aliases, true};
