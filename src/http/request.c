#include "retryd/http/request.h"

#include "retryd/http/grpc.h"

static const char *read_connect_target(struct request *request)
{
    struct url *url = &request->url;
    url->authority = request->head.target;
    const char *why = host_port_parse(url->authority, NO_PORT, &url->host_port);
    if (!why && url->host_port.port <= 0)
        return "CONNECT needs HOST:PORT";
    if (!why && framing_has_content(request->framing))
        return "CONNECT has no body";
    return why;
}

static const char *place_in_tunnel(struct request *request, struct slice host, struct slice path)
{
    struct url *url = &request->url;
    struct host_port named;
    struct address address;
    *url = request->scope->url;
    if (host.len == 0) {
        request->made = xstrdup(host_port_format(&url->host_port).text);
        host = slice_of(request->made);
    }
    const char *why = host_port_parse(host, NO_PORT, &named);
    /* An emulator connects to an address, so without TLS only Host has the name. The same holds for
     * localhost over TLS, because Java leaves that name out of its ClientHello. */
    if (!why && host_port_address(&url->host_port, &address) &&
        (!url->tls || (address_is_loopback(&address) && same_text(named.host, "localhost")))) {
        named.port = url->host_port.port;
        url->host_port = named;
    }
    url->authority = host;
    url->path = path;
    /* gRPC puts a channel's target in :authority, and that need not be a valid host. */
    return request->is_grpc && slice_find(host, "@ ") == host.len ? NULL : why;
}

static const char *place_in_scope(struct request *request, const struct scope *scope)
{
    struct slice target = request->head.target;
    struct slice host = head_value(&request->head, HEADER_HOST);
    struct url absolute;
    if (!scope)
        return "this port is a proxy and needs a full URL; point http_proxy at it, or use curl -x";
    request->scope = scope;
    if (slice_is(target, "*") && request_method_is(request, "OPTIONS")) {
        target = SLICE("");
    } else if (target.ptr[0] != '/') {
        const char *why = url_parse_target(target, &absolute);
        if (why)
            return why;
        host = absolute.authority;
        target = absolute.path;
    }
    if (scope->kind == SCOPE_TUNNEL)
        return place_in_tunnel(request, host, target);
    request->url = scope->url;
    if (scope->url.path.len)
        request->made = xformat("%.*s%.*s", SLICE_ARG(scope->url.path), SLICE_ARG(target));
    request->url.path = request->made ? slice_of(request->made) : target;
    return NULL;
}

static const char *read_target(struct request *request, const struct scope *scope)
{
    const struct head *head = &request->head;
    bool in_tunnel = scope && scope->kind == SCOPE_TUNNEL;
    if (request->is_connect)
        return in_tunnel ? "CONNECT can only be a connection's first use"
                         : read_connect_target(request);
    size_t hosts = head_count(head, HEADER_HOST);
    if (hosts > 1 || (hosts == 0 && head->minor_version > 0 && !head->is_http2))
        return "a request needs exactly one Host header"; /* RFC 9112 3.2 */
    if (in_tunnel || slice_find(slice_first(head->target, 1), "/*") == 0)
        return place_in_scope(request, scope);
    return url_parse_target(head->target, &request->url);
}

static const char *read_limits(struct request *request)
{
    const struct head *head = &request->head;
    const struct field *retries = head_find(head, HEADER_RETRYD_MAX_RETRIES);
    if (retries && !slice_to_number(retries->value, &request->max_retries))
        return "Retryd-Max-Retries is not a number such as 0 or 2";
    const struct field *timeout = head_find(head, HEADER_RETRYD_TIMEOUT);
    if (timeout && (!duration_parse(timeout->value, &request->timeout_ms) || !request->timeout_ms))
        return "Retryd-Timeout is not a duration such as 500ms or 2s";
    if (request->is_grpc)
        request->timeout_ms = MIN(request->timeout_ms, grpc_timeout_ms(head));
    const struct field *forwards = head_find(head, HEADER_MAX_FORWARDS);
    if (forwards &&
        (request_method_is(request, "TRACE") || request_method_is(request, "OPTIONS")) &&
        !slice_to_number(forwards->value, &request->max_forwards))
        return "Max-Forwards is not a number";
    return NULL;
}

static bool wants(const struct head *head, const char *option)
{
    return head_lists(head, HEADER_CONNECTION, option) ||
           head_lists(head, HEADER_PROXY_CONNECTION, option);
}

/* Java offers h2c on every request. Ignoring the offer keeps its requests open to retries. */
static bool asks_for_upgrade(const struct request *request)
{
    const struct head *head = &request->head;
    return !request->is_connect && head->minor_version > 0 &&
           head_value(head, HEADER_UPGRADE).len && head_lists(head, HEADER_CONNECTION, "upgrade") &&
           !head_lists(head, HEADER_UPGRADE, "h2c");
}

struct flaw request_interpret(struct request *request, const struct scope *scope)
{
    const struct head *head = &request->head;
    request->max_forwards = -1;
    request->max_retries = INT64_MAX;
    request->timeout_ms = FOREVER_MS;
    request->is_connect = request_method_is(request, "CONNECT");
    request->keep_alive =
        !wants(head, "close") && (head->minor_version > 0 || wants(head, "keep-alive"));
    request->expects_continue =
        head->minor_version > 0 && head_lists(head, HEADER_EXPECT, "100-continue");
    request->is_grpc = grpc_is_call(head);
    request->is_upgrade = asks_for_upgrade(request);
    const char *why = read_target(request, scope);
    if (why)
        request->url = (struct url){0};
    else
        why = read_limits(request);
    return why ? BAD_MESSAGE(why) : NO_FLAW;
}

void request_fini(struct request *request)
{
    head_fini(&request->head);
    recycle(request->made);
    *request = (struct request){0};
}

int request_count_passes(const struct request *request, const char *pseudonym)
{
    int in_via = 0;
    int in_cdn_loop = 0;
    if (!head_find(&request->head, HEADER_VIA) && !head_find(&request->head, HEADER_CDN_LOOP))
        return 1;
    FOR_EACH_FIELD (field, &request->head) {
        if (field->header != HEADER_VIA && field->header != HEADER_CDN_LOOP)
            continue;
        int *count = field->header == HEADER_VIA ? &in_via : &in_cdn_loop;
        for (struct slice rest = field->value, word; slice_next_item(&rest, ",; \t", &word);)
            *count += slice_is_nocase(word, pseudonym);
    }
    /* One pass may have been marked in both headers. */
    return MAX(in_via, in_cdn_loop) + 1;
}

uint64_t request_proxy_credentials(const struct request *request)
{
    const struct field *field = head_find(&request->head, HEADER_PROXY_AUTHORIZATION);
    return field ? slice_hash(field->value, 0) : 0;
}

bool request_authenticates_connection(const struct request *request)
{
    struct slice credentials = head_value(&request->head, HEADER_AUTHORIZATION);
    return credentials.len &&
           (slice_consume(&credentials, "NTLM ") || slice_consume(&credentials, "Negotiate "));
}

struct slice request_host(const struct request *request, struct marks marks)
{
    bool keeps_host = request->scope ? request->scope->keeps_host : marks.keeps_host;
    return keeps_host && head_value(&request->head, HEADER_HOST).len
               ? head_value(&request->head, HEADER_HOST)
               : request->url.authority;
}

void request_write_target(const struct request *request, struct buffer *out)
{
    struct slice path = request->url.path;
    /* RFC 9112 3.2.4: OPTIONS with no path at all asks about the whole server. */
    if (path.len == 0 && request_method_is(request, "OPTIONS"))
        buffer_add_text(out, "*");
    else if (path.len == 0 || path.ptr[0] != '/')
        buffer_add_text(out, "/");
    buffer_add(out, path);
}

/* In a tunnel they are the server's, unless the client repeats what it has shown the proxy. A full
 * URL is how a client addresses a proxy, so beside one they never are. */
static bool are_servers_credentials(const struct request *request, const struct field *field)
{
    const struct scope *scope = request->scope;
    return scope && scope->kind == SCOPE_TUNNEL && slice_find(request->head.target, "/*") == 0 &&
           slice_hash(field->value, 0) != scope->credentials;
}

bool marks_extend(struct marks marks, const struct field *field)
{
    return (marks.via && field->header == HEADER_VIA) ||
           (marks.cdn_loop && field->header == HEADER_CDN_LOOP);
}

void request_write_mark(const struct request *request, enum header header, const char *pseudonym,
                        struct buffer *out)
{
    if (head_find(&request->head, header))
        FOR_EACH_FIELD (field, &request->head)
            if (field->header == header && field->value.len && request_passes_on(request, field))
                buffer_printf(out, "%.*s, ", SLICE_ARG(field->value));
    if (header == HEADER_VIA)
        head_write_via_value(&request->head, pseudonym, out);
    else
        buffer_add_text(out, pseudonym);
}

bool request_passes_on(const struct request *request, const struct field *field)
{
    if (field->header == HEADER_PROXY_AUTHORIZATION)
        return are_servers_credentials(request, field);
    if (field->header == HEADER_CONTENT_LENGTH)
        return field == head_find(&request->head, HEADER_CONTENT_LENGTH);
    return !field->hop_by_hop && field->header != HEADER_HOST &&
           field->header != HEADER_RETRYD_MAX_RETRIES && field->header != HEADER_RETRYD_SHARD &&
           field->header != HEADER_RETRYD_TIMEOUT;
}
