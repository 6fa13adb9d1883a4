/* Keys that hold a list. A parser here gets one item at a time. */
#include "types.h"

#include "retryd/base/suggest.h"
#include "retryd/config/access.h"
#include "retryd/http/head.h"

#include <ctype.h>
#include <string.h>

static void separate(struct buffer *out)
{
    if (out->len)
        buffer_add_text(out, ", ");
}

static bool is_usual_status(int status)
{
    return status == 408 || status == 429 || (status >= 502 && status <= 504) ||
           (status >= 520 && status <= 524) || status == 529;
}

static bool parse_statuses(const struct option_info *option, struct slice text, void *field,
                           struct buffer *why)
{
    struct status_set *set = field;
    if ((option->flags & MAY_BE_AUTO) && slice_is_nocase(text, "auto")) {
        for (int status = FIRST_ERROR_STATUS; status <= LAST_STATUS; status++)
            set->has[status - FIRST_ERROR_STATUS] |= is_usual_status(status);
        return set->is_auto = true;
    }
    struct slice low;
    int64_t first = 0;
    int64_t last = 0;
    if (slice_is_nocase(text, "4xx") || slice_is_nocase(text, "5xx"))
        text = text.ptr[0] == '4' ? SLICE("400-499") : SLICE("500-599");
    bool is_range = slice_cut(&text, '-', &low);
    if (!slice_to_number(low, &first) || !slice_to_number(is_range ? text : low, &last) ||
        first < FIRST_ERROR_STATUS || last > LAST_STATUS || first > last)
        return complain(why, "expected a status from 400 to 599, or a range such as 500-504");
    for (int64_t status = first; status <= last; status++)
        set->has[status - FIRST_ERROR_STATUS] = true;
    return true;
}

static void format_statuses(const struct option_info *option, const void *field, struct buffer *out)
{
    (void)option;
    bool is_auto = ((const struct status_set *)field)->is_auto;
    buffer_add_text(out, is_auto ? "auto" : "");
    for (int status = FIRST_ERROR_STATUS; status <= LAST_STATUS; status++) {
        if (!status_set_has(field, status) || (is_auto && is_usual_status(status)))
            continue;
        int last = status;
        while (status_set_has(field, last + 1))
            last++;
        separate(out);
        buffer_printf(out, "%d", status);
        if (last - status >= 3) {
            buffer_printf(out, "-%d", last);
            status = last;
        }
    }
}

static void clear_statuses(void *field)
{
    *(struct status_set *)field = (struct status_set){0};
}

static bool parse_method(const struct option_info *option, struct slice text, void *field,
                         struct buffer *why)
{
    (void)option;
    struct method_set *set = field;
    size_t used = strlen(set->names);
    if (!is_token(text) || slice_find(text, "*|'") < text.len)
        return complain(why, "expected a method such as GET or POST");
    if (used + text.len + 2 > sizeof set->names)
        return complain(why, "the list of methods is longer than %zu characters",
                        sizeof set->names - 2);
    char name[sizeof set->names] = "";
    for (size_t i = 0; i < text.len; i++)
        name[i] = (char)toupper((unsigned char)text.ptr[i]);
    if (!method_set_has(set, slice_of(name))) {
        memcpy(set->names + used, name, text.len);
        set->names[used + text.len] = ' ';
    }
    return true;
}

static void format_methods(const struct option_info *option, const void *field, struct buffer *out)
{
    (void)option;
    struct slice rest = slice_of(((const struct method_set *)field)->names);
    struct slice name;
    while (slice_next_item(&rest, " ", &name)) {
        separate(out);
        buffer_add(out, name);
    }
}

static void clear_methods(void *field)
{
    *(struct method_set *)field = (struct method_set){0};
}

static bool parse_grpc_code(const struct option_info *option, struct slice text, void *field,
                            struct buffer *why)
{
    (void)option;
    int64_t code = 0;
    if (grpc_code_parse(text, &code) && code != GRPC_OK) {
        *(grpc_code_set *)field |= UINT32_C(1) << code;
        return true;
    }
    struct suggestion near = {.typed = text};
    for (code = GRPC_OK + 1; code < GRPC_CODE_COUNT; code++)
        suggestion_offer(&near, grpc_code_names[code]);
    complain(why, "expected a gRPC error status such as unavailable or resource_exhausted");
    return near.best && complain(why, "; did you mean %s?", near.best);
}

static void format_grpc_codes(const struct option_info *option, const void *field,
                              struct buffer *out)
{
    (void)option;
    for (int code = 0; code < GRPC_CODE_COUNT; code++) {
        if (grpc_code_set_has(*(const grpc_code_set *)field, code)) {
            separate(out);
            buffer_add_text(out, grpc_code_names[code]);
        }
    }
}

static void clear_grpc_codes(void *field)
{
    *(grpc_code_set *)field = 0;
}

static bool parse_safe_post(const struct option_info *option, struct slice text, void *field,
                            struct buffer *why)
{
    (void)option;
    struct safe_posts *posts = field;
    size_t used = strlen(posts->jsonrpc);
    bool is_none = slice_is_nocase(text, "none") || slice_is_nocase(text, "off");
    posts->ignores_protocols |= is_none;
    posts->graphql |= slice_is_nocase(text, "graphql");
    if (is_none || slice_is_nocase(text, "graphql"))
        return true;
    if (!slice_consume(&text, "jsonrpc:") || text.len == 0)
        return complain(
            why, "expected none, graphql, or jsonrpc: before each method, as in jsonrpc:eth_get*");
    if (used + text.len + 2 > sizeof posts->jsonrpc)
        return complain(why, "the methods have more than %zu characters; `*` stands for any run",
                        sizeof posts->jsonrpc - 2);
    memcpy(posts->jsonrpc + used, text.ptr, text.len);
    posts->jsonrpc[used + text.len] = ' ';
    return true;
}

static void format_safe_posts(const struct option_info *option, const void *field,
                              struct buffer *out)
{
    (void)option;
    const struct safe_posts *posts = field;
    struct slice rest = slice_of(posts->jsonrpc);
    buffer_add_text(out, posts->ignores_protocols ? "none" : "");
    if (posts->graphql) {
        separate(out);
        buffer_add_text(out, "graphql");
    }
    for (struct slice method; slice_next_item(&rest, " ", &method);) {
        separate(out);
        buffer_printf(out, "jsonrpc:%.*s", SLICE_ARG(method));
    }
}

static void clear_safe_posts(void *field)
{
    *(struct safe_posts *)field = (struct safe_posts){0};
}

static bool add_address(struct address_list *list, const struct address *address,
                        struct buffer *why)
{
    if (list->count == MAX_ADDRESSES)
        return complain(why, "the list has more than %d addresses", MAX_ADDRESSES);
    list->items[list->count++] = *address;
    return true;
}

static bool parse_listen(const struct option_info *option, struct slice text, void *field,
                         struct buffer *why)
{
    struct host_port host_port;
    struct address address;
    int64_t port = 0;
    if ((option->flags & MAY_BE_OFF) && slice_is_nocase(text, "off"))
        return true;
    if (slice_to_number(slice_skip(text, text.ptr[0] == ':'), &port))
        return complain(why, "the address is missing; write 127.0.0.1:%d", (int)MIN(port, 65535));
    const char *flaw = host_port_parse(text, NO_PORT, &host_port);
    if (!flaw && strcmp(host_port.host, "localhost") == 0)
        host_port_parse(SLICE("127.0.0.1"), host_port.port, &host_port);
    if (flaw || host_port.port == NO_PORT || !host_port_address(&host_port, &address))
        return complain(why, "%s; expected ADDRESS:PORT, such as 127.0.0.1:7387",
                        flaw ? flaw : "not an IP address with a port");
    return add_address(field, &address, why);
}

static void verify_listen(const struct config *config, const void *field, struct buffer *why)
{
    const struct address_list *list = field;
    for (size_t i = 0; i < list->count && why->len == 0; i++) {
        const char *exposure =
            access_why_exposed(config, &list->items[i], list == &config->admin.listen);
        if (exposure)
            complain(why, "%s %s", address_format(&list->items[i]).text, exposure);
    }
}

static bool parse_server(const struct option_info *option, struct slice text, void *field,
                         struct buffer *why)
{
    (void)option;
    enum { DNS_PORT = 53 };
    struct host_port host_port;
    struct address address;
    if (address_parse_ip(text, &address))
        address_set_port(&address, DNS_PORT);
    else if (host_port_parse(text, DNS_PORT, &host_port) ||
             !host_port_address(&host_port, &address) || host_port.port == 0)
        return complain(why, "expected an IP address with an optional port, such as 192.0.2.1:53");
    return add_address(field, &address, why);
}

static void format_addresses(const struct option_info *option, const void *field,
                             struct buffer *out)
{
    const struct address_list *list = field;
    if (list->count == 0 && (option->flags & MAY_BE_OFF))
        buffer_add_text(out, "off");
    for (size_t i = 0; i < list->count; i++) {
        separate(out);
        buffer_add_text(out, address_format(&list->items[i]).text);
    }
}

static void clear_addresses(void *field)
{
    ((struct address_list *)field)->count = 0;
}

static bool parse_range(const struct option_info *option, struct slice text, void *field,
                        struct buffer *why)
{
    if ((option->flags & MAY_BE_OFF) &&
        (slice_is_nocase(text, "off") || slice_is_nocase(text, "none")))
        return true;
    const char *flaw = range_list_add(field, text);
    return !flaw || complain(why, "%s", flaw);
}

static void format_ranges(const struct option_info *option, const void *field, struct buffer *out)
{
    (void)option;
    range_list_write(field, out);
}

static void clear_ranges(void *field)
{
    range_list_clear(field);
}

static bool parse_pattern(const struct option_info *option, struct slice text, void *field,
                          struct buffer *why)
{
    (void)option;
    const char *flaw = pattern_list_add(field, text);
    return !flaw || complain(why, "%s", flaw);
}

static bool parse_pasted_pattern(const struct option_info *option, struct slice text, void *field,
                                 struct buffer *why)
{
    (void)option;
    const char *flaw = pattern_list_add_pasted(field, text);
    return !flaw || complain(why, "%s", flaw);
}

static bool parse_host_pattern(const struct option_info *option, struct slice text, void *field,
                               struct buffer *why)
{
    if (slice_find(text, "/") < text.len || text.ptr[0] == '.')
        return complain(why, "expected a host with an optional port, such as api.example.com:443, "
                             "*.example.com or 10.*; no scheme, path or prefix length");
    return parse_pattern(option, text, field, why);
}

static bool parse_host_or_exception(const struct option_info *option, struct slice text,
                                    void *field, struct buffer *why)
{
    struct pattern_list *list = field;
    bool is_exception = text.len > 1 && slice_consume(&text, "!");
    if (!parse_host_pattern(option, text, field, why))
        return false;
    list->items[list->count - 1].is_exception = is_exception;
    list->exceptions += is_exception;
    return true;
}

static void format_patterns(const struct option_info *option, const void *field, struct buffer *out)
{
    (void)option;
    const struct pattern_list *list = field;
    for (size_t i = 0; i < list->count; i++) {
        separate(out);
        pattern_write(&list->items[i], out);
    }
}

static void clear_patterns(void *field)
{
    pattern_list_clear(field);
}

const struct value_type type_statuses = {"a list of statuses and ranges", parse_statuses,
                                         format_statuses, clear_statuses, true};
const struct value_type type_methods = {"a list of methods", parse_method, format_methods,
                                        clear_methods, true};
const struct value_type type_grpc_codes = {"a list of gRPC statuses", parse_grpc_code,
                                           format_grpc_codes, clear_grpc_codes, true};
const struct value_type type_safe_posts = {"a list of graphql, jsonrpc:METHOD and none",
                                           parse_safe_post, format_safe_posts, clear_safe_posts,
                                           true};
const struct value_type type_listen = {"a list of ADDRESS:PORT", parse_listen, format_addresses,
                                       clear_addresses,          true,         verify_listen};
const struct value_type type_ranges = {"a list of CIDR prefixes, loopback, link-local and private",
                                       parse_range, format_ranges, clear_ranges, true};
const struct value_type type_servers = {"a list of ADDRESS[:PORT]", parse_server, format_addresses,
                                        clear_addresses, true};
const struct value_type type_host_patterns = {"a list of HOST[:PORT]", parse_host_pattern,
                                              format_patterns, clear_patterns, true};
const struct value_type type_hosts_and_exceptions = {
    "a list of [!]HOST[:PORT]", parse_host_or_exception, format_patterns, clear_patterns, true};
const struct value_type type_patterns = {"a list of HOST[:PORT][/PATH]", parse_pattern,
                                         format_patterns, clear_patterns, true};
const struct value_type type_pasted_patterns = {"a list of URLs or HOST[:PORT][/PATH]",
                                                parse_pasted_pattern,
                                                format_patterns,
                                                clear_patterns,
                                                true,
                                                .next_item = pattern_next_pasted};
