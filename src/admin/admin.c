#include "retryd/admin/admin.h"

#include <event2/buffer.h>
#include <event2/http.h>
#include <string.h>

enum { MAX_REQUEST_BYTES = 64 * 1024, TIMEOUT_SECONDS = 30 };

struct admin {
    struct engine *engine;
    struct evhttp *http;
};

static void respond(struct evhttp_request *request, int status, const char *type, struct slice body)
{
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", type);
    evbuffer_add(evhttp_request_get_output_buffer(request), body.ptr, body.len);
    evhttp_send_reply(request, status, NULL, NULL);
}

static void on_request(struct evhttp_request *request, void *context)
{
    struct admin *admin = context;
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    if (path && strcmp(path, "/healthz") == 0) {
        respond(request, 200, "text/plain", SLICE("ok\n"));
    } else if (path && strcmp(path, "/metrics") == 0) {
        struct buffer text = {0};
        engine_write_metrics(admin->engine, &text);
        respond(request, 200, "text/plain; version=0.0.4; charset=utf-8", buffer_slice(&text));
        buffer_clear(&text);
    } else {
        respond(request, 404, "application/json",
                SLICE("{\"error\":\"no such path; there are /metrics and /healthz\"}\n"));
    }
}

struct admin *admin_new(struct engine *engine)
{
    struct admin *admin = xcalloc(sizeof *admin);
    admin->engine = engine;
    admin->http = must(evhttp_new(loop_base(engine->loop)));
    evhttp_set_allowed_methods(admin->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_max_headers_size(admin->http, MAX_REQUEST_BYTES);
    evhttp_set_max_body_size(admin->http, MAX_REQUEST_BYTES);
    evhttp_set_timeout(admin->http, TIMEOUT_SECONDS);
    evhttp_set_gencb(admin->http, on_request, admin);
    return admin;
}

void admin_free(struct admin *admin)
{
    if (admin)
        evhttp_free(admin->http);
    free(admin);
}

void admin_accept_from(struct admin *admin, int fd)
{
    must(evhttp_accept_socket_with_handle(admin->http, fd));
}
