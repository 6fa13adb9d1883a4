#include "outer_proxy.h"

#include "child_env.h"

static bool is_own_port(const struct config *config, struct slice authority)
{
    struct host_port host_port;
    struct address_list addresses = {0};
    if (!host_port_parse(slice_first(authority, slice_find(authority, "/")), NO_PORT, &host_port))
        host_port_known_addresses(&host_port, &addresses);
    for (size_t i = 0; i < config->proxy.listen.count; i++) {
        struct address own = address_to_dial(&config->proxy.listen.items[i]);
        if (address_port(&own) == host_port.port && address_list_has_ip(&addresses, &own))
            return true;
    }
    return false;
}

/* Returns whether it has written one with a password. */
static bool write_url(const struct config *config, const char *key, const char *url,
                      struct buffer *out)
{
    struct slice rest =
        slice_trim(slice_of(url ? url : env_or("all_proxy", env_or("ALL_PROXY", ""))));
    const char *scheme = "http://"; /* which curl too takes for granted */
    if (slice_consume(&rest, "socks5://") || slice_consume(&rest, "socks5h://"))
        scheme = "socks5h://";
    else if (!slice_consume(&rest, "http://") && slice_glob(SLICE("*://*"), rest))
        scheme = "";
    const char *at = slice_find_last(rest, '@');
    if (!rest.len || is_own_port(config, slice_skip(rest, at ? (size_t)(at + 1 - rest.ptr) : 0)))
        return false;
    buffer_printf(out, "parent.%s=%s%.*s\n", key, scheme, SLICE_ARG(rest));
    return at != NULL;
}

static void write_pattern(struct slice prefix, struct slice text, struct buffer *out)
{
    struct pattern_list trial = {0};
    char *pattern = xformat("%.*s%.*s", SLICE_ARG(prefix), SLICE_ARG(text));
    if (!strchr(pattern, '/') && !pattern_list_add(&trial, slice_of(pattern)))
        buffer_printf(out, ", %s", pattern);
    pattern_list_clear(&trial);
    free(pattern);
}

/* An IPv4 prefix becomes one pattern for each value of its last, partial byte. */
static void write_prefix(const struct address *address, int64_t bits, struct buffer *out)
{
    const uint8_t *bytes = (const uint8_t *)&address->v4.sin_addr;
    int64_t last = (bits - 1) / 8;
    int span = 1 << (8 * (last + 1) - bits);
    for (int offset = 0; offset < span; offset++) {
        buffer_add_text(out, ", ");
        for (int64_t i = 0; i < last; i++)
            buffer_printf(out, "%d.", bytes[i]);
        buffer_printf(out, "%d%s", bytes[last] / span * span + offset, last < 3 ? ".*" : "");
    }
}

/* Reads an item of no_proxy as curl does: a name stands for its subdomains too. */
static void write_exception(struct slice item, struct buffer *out)
{
    struct slice host;
    struct address address;
    int64_t bits = 0;
    bool has_length = slice_cut(&item, '/', &host) && slice_to_number(item, &bits);
    if (!address_parse_ip(host, &address)) {
        if (!slice_consume(&host, "*."))
            slice_consume(&host, ".");
        write_pattern(SLICE(""), host, out);
        write_pattern(SLICE("*."), host, out);
    } else if (has_length && address.any.sa_family == AF_INET && bits >= 1 && bits <= 32) {
        write_prefix(&address, bits, out);
    } else {
        write_pattern(SLICE(""), slice_of(address_format_host(&address).text), out);
    }
}

void outer_proxy_write_settings(const struct config *config, struct buffer *out)
{
    size_t before = out->len;
    if (config_is_written(config, &config->parent.url))
        return;
    bool has_password =
        !config_is_written(config, &config->parent.http_url) &&
        write_url(config, "http_url", env_or("http_proxy", env_or("HTTP_PROXY", NULL)), out);
    if (has_password && !child_env_java_has_proxy())
        buffer_add_text(out, "proxy.listen=127.0.0.1:0,127.0.0.1:0\n");
    if (!config_is_written(config, &config->parent.https_url))
        write_url(config, "https_url", env_or("https_proxy", env_or("HTTPS_PROXY", NULL)), out);
    if (out->len == before)
        return;
    buffer_add_text(out, "parent.bypass=localhost, *.localhost, 127.*, [::1]");
    for (size_t i = 0; i < config->parent.bypass.count; i++) {
        buffer_add_text(out, ", ");
        pattern_write(&config->parent.bypass.items[i], out);
    }
    struct slice rest = slice_of(env_or("no_proxy", env_or("NO_PROXY", "")));
    for (struct slice item; slice_next_item(&rest, ", \t\n", &item);)
        write_exception(item, out);
    buffer_add_text(out, "\n");
}
