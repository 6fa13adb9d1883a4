/* The admin port's routes, and the serving of the dashboard's files. */
#include "api_call.h"

#include "retryd/io/offload.h"
#include "retryd/os/process.h"
#include "retryd/server/capacity.h"

#include <event2/buffer.h>
#include <event2/listener.h>
#include <string.h>

enum { MAX_HEAD_BYTES = 64 * 1024, MAX_BODY_BYTES = 1024 * 1024, TIMEOUT_SECONDS = 30 };

struct api_route {
    const char *method;
    const char *path; /* with at most one star */
    void (*serve)(struct api_call *call);
    bool needs_records; /* of all requests that have been answered */
    bool needs_caller;  /* since with the rig on, some of it is for our own user alone */
};

static const struct api_route routes[] = {
    {"GET", "/healthz", serve_health},
    {"GET", "/metrics", serve_metrics},
    {"GET", "/api/v1/status", serve_status, true},
    {"GET", "/api/v1/upstreams", serve_upstreams},
    {"PUT", "/api/v1/upstreams/*/breaker", serve_forced_breaker},
    {"GET", "/api/v1/requests", serve_requests, true, true},
    {"GET", "/api/v1/requests/*", serve_request, true, true},
    {"GET", "/api/v1/events", serve_events},
    {"GET", "/api/v1/faults", serve_faults},
    {"POST", "/api/v1/faults", serve_new_fault, false, true},
    {"DELETE", "/api/v1/faults/*", serve_fault_removal},
    {"DELETE", "/api/v1/faults", serve_fault_removal},
    {"GET", "/api/v1/network", serve_network},
    {"PUT", "/api/v1/network", serve_new_network},
    {"GET", "/api/v1/audit", serve_audit, true},
    {"GET", "/api/v1/har", serve_har, true, true},
    {"PUT", "/api/v1/emulator", serve_emulator},
    {"DELETE", "/api/v1/emulator", serve_emulator},
    {"POST", "/api/v1/shards", serve_new_shard},
    {"DELETE", "/api/v1/shards/*", serve_shard_removal, true},
    {"POST", "/api/v1/reset", serve_reset, true},
    {"POST", "/api/v1/reload", serve_reload},
};

static const char *method_of(const struct api_call *call)
{
    switch (evhttp_request_get_command(call->request)) {
    case EVHTTP_REQ_GET:
    case EVHTTP_REQ_HEAD:
        return "GET";
    case EVHTTP_REQ_POST:
        return "POST";
    case EVHTTP_REQ_PUT:
        return "PUT";
    case EVHTTP_REQ_DELETE:
        return "DELETE";
    default:
        return "other";
    }
}

static bool read_body(struct api_call *call)
{
    struct slice rest = api_header(call, "Content-Type");
    struct slice type;
    slice_cut(&rest, ';', &type);
    /* A web form cannot send this type, and a script may only after a CORS preflight. */
    if (!slice_is_nocase(slice_trim(type), "application/json"))
        return api_fail(call, 415, "a write needs Content-Type: application/json");
    struct evbuffer *input = evhttp_request_get_input_buffer(call->request);
    size_t length = evbuffer_get_length(input);
    json_error_t error = {0};
    call->body = length ? json_loadb((const char *)evbuffer_pullup(input, -1), length,
                                     JSON_REJECT_DUPLICATES, &error)
                        : json_object();
    return json_is_object(call->body) || api_fail(call, 400, "the body is not a JSON object%s%s",
                                                  call->body ? "" : ": ", error.text);
}

static void dispatch(struct api_call *call, const struct api_route *route, struct slice path)
{
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(call->request));
    const char *star = strchr(route->path, '*');
    if (star) {
        struct slice name = slice_skip(path, (size_t)(star - route->path));
        char *encoded = slice_dup(slice_first(name, name.len - strlen(star + 1)));
        call->name = must(evhttp_uridecode(encoded, 0, NULL));
        free(encoded);
    }
    if (evhttp_parse_query_str(query ? query : "", &call->query) != 0)
        api_fail(call, 400, "the query is not a list of name=value");
    else if (strcmp(route->method, "GET") == 0 || read_body(call))
        route->serve(call);
    evhttp_clear_headers(&call->query);
    json_decref(call->body);
    free(call->name);
}

static bool serve_asset(struct api_call *call, struct slice path)
{
    static const char *const types[][2] = {
        {"*.html", "text/html; charset=utf-8"},
        {"*.css", "text/css; charset=utf-8"},
        {"*.js", "text/javascript; charset=utf-8"},
        {"*.svg", "image/svg+xml"},
    };
    struct slice name = slice_is(path, "/") ? SLICE("index.html") : slice_skip(path, 1);
    for (const struct asset *asset = assets; asset->name; asset++) {
        for (size_t i = 0; slice_is(name, asset->name) && i < COUNT_OF(types); i++) {
            if (!slice_glob(slice_of(types[i][0]), name))
                continue;
            api_respond(call, 200, types[i][1],
                        (struct slice){(const char *)asset->bytes, asset->size});
            return true;
        }
    }
    return false;
}

static void route_call(struct api_call *call, struct slice path, bool has_waited)
{
    struct buffer allowed = {0};
    const struct api_route *found = NULL;
    for (const struct api_route *route = routes; route < routes + COUNT_OF(routes); route++) {
        if (!slice_glob(slice_of(route->path), path))
            continue;
        buffer_printf(&allowed, "%s%s", allowed.len ? ", " : "", route->method);
        if (strcmp(route->method, method_of(call)) == 0)
            found = route;
    }
    bool needs_caller = found && found->needs_caller && call->shared->rig;
    bool needs_records = found && found->needs_records && call->shared->active_requests;
    if ((needs_caller || needs_records) && !has_waited) {
        queries_add(call->admin->queries, call->request, needs_caller);
    } else if (found) {
        /* A health probe has no token, and learns nothing. */
        if (found->serve == serve_health || api_is_authorized(call))
            dispatch(call, found, path);
    } else if (allowed.len) {
        api_add_header(call, "Allow", buffer_text(&allowed));
        api_fail(call, 405, "this path takes %s", buffer_text(&allowed));
    } else {
        api_fail(call, 404, "no such path");
    }
    buffer_clear(&allowed);
}

static struct slice path_of(struct evhttp_request *request)
{
    const char *text = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    return slice_of(text ? text : "");
}

static void serve_query(struct api_call *call)
{
    route_call(call, path_of(call->request), true);
}

static void on_request(struct evhttp_request *request, void *context)
{
    struct admin *admin = context;
    struct api_call call = {admin, admin->shared, admin->shared->config, request};
    struct slice path = path_of(request);
    connections_note_request(admin->connections, request);
    api_add_header(&call, "Cache-Control", "no-store");
    api_add_header(&call, "X-Content-Type-Options", "nosniff");
    api_add_header(&call, "Content-Security-Policy",
                   "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'");
    if (!api_is_from_no_foreign_page(&call) ||
        (strcmp(method_of(&call), "GET") == 0 && serve_asset(&call, path)))
        return;
    route_call(&call, path, false);
}

struct admin *admin_new(struct shared *shared, struct server *server, struct loop *loop,
                        const struct admin_hooks *hooks)
{
    struct admin *admin =
        xmemdup(&(struct admin){shared, server, *hooks, .loop = loop}, sizeof *admin);
    admin->viewers = viewers_new(shared->recent, loop);
    admin->queries = queries_new(admin, serve_query);
    STAILQ_INIT(&admin->waiting);
    admin->http = must(evhttp_new(loop_base(loop)));
    evhttp_set_allowed_methods(admin->http, UINT16_MAX);
    evhttp_set_max_headers_size(admin->http, MAX_HEAD_BYTES);
    evhttp_set_max_body_size(admin->http, MAX_BODY_BYTES);
    evhttp_set_timeout(admin->http, TIMEOUT_SECONDS);
    admin->connections =
        connections_new(admin->http, loop, capacity_of_admin_port(os_descriptor_limit()));
    evhttp_set_gencb(admin->http, on_request, admin);
    return admin;
}

void admin_free(struct admin *admin)
{
    queries_free(admin->queries);
    offload_free(admin->searcher);
    viewers_free(admin->viewers);
    evhttp_free(admin->http);
    connections_free(admin->connections);
    json_decref(admin->delays_at_reset);
    free(admin);
}

void admin_accept_from(struct admin *admin, int fd)
{
    struct evconnlistener *listener = must(evconnlistener_new(
        loop_base(admin->loop), NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd));
    connections_come_from(admin->connections, listener);
    must(evhttp_bind_listener(admin->http, listener));
}
