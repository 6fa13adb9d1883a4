#include "retryd/call/problem.h"

#include "retryd/http/cors.h"
#include "retryd/http/grpc.h"

#include <inttypes.h>

struct problem problem_from_flaw(struct flaw flaw)
{
    struct problem problem = {flaw.status,
                              "Bad Request",
                              "http_request_error",
                              flaw.why,
                              flaw.status == 414 || flaw.status == 431 ? ADVICE_HEAD_SIZE
                                                                       : ADVICE_REQUEST,
                              .closes = true};
    if (flaw.status == 408)
        problem.phrase = "Request Timeout";
    else if (flaw.status == 414)
        problem.phrase = "URI Too Long";
    else if (flaw.status == 431)
        problem.phrase = "Request Header Fields Too Large";
    else if (flaw.status == 505)
        problem.phrase = "HTTP Version Not Supported";
    if (flaw.status >= 500) /* RFC 9209 2.3.16 keeps http_request_error for a 4xx */
        problem.proxy_error = "proxy_internal_response";
    return problem;
}

struct problem problem_without_invitation(struct problem problem)
{
    if (problem.status == 503) {
        problem.status = 502;
        problem.retry_after_ms = 0;
        problem.reason = REASON_UNSAFE_METHOD;
    }
    return problem;
}

enum grpc_code problem_grpc_code(const struct problem *problem)
{
    if (problem->is_past_deadline)
        return GRPC_DEADLINE_EXCEEDED;
    switch (problem->status) {
    case 400:
    case 508:
        return GRPC_INTERNAL;
    case 403:
        return GRPC_PERMISSION_DENIED;
    case 407:
        return GRPC_UNAUTHENTICATED;
    case 431:
        return GRPC_RESOURCE_EXHAUSTED;
    default:
        /* UNAVAILABLE invites a repeat, and a server that is only slow may still be working. */
        return problem->status == 408 || same_text(problem->proxy_error, "http_response_timeout")
                   ? GRPC_DEADLINE_EXCEEDED
                   : GRPC_UNAVAILABLE;
    }
}

static void add_plain_fields(const struct problem *problem, size_t length, struct fields *fields)
{
    fields_printf(fields, "Content-Type", "text/plain; charset=utf-8");
    fields_printf(fields, "Content-Length", "%zu", length);
    fields_printf(fields, "Cache-Control", "no-store");
    fields_printf(fields, "X-Content-Type-Options", "nosniff");
    if (problem->status == 407)
        fields_printf(fields, "Proxy-Authenticate", "Basic realm=\"retryd\", charset=\"UTF-8\"");
    if (problem->retry_after_ms)
        fields_printf(fields, "Retry-After", "%" PRId64, (problem->retry_after_ms + 999) / 1000);
}

static void add_grpc_fields(const struct problem *problem, struct fields *fields)
{
    char *message = xformat("retryd: %s", problem->explanation);
    for (char *newline = message; (newline = strchr(newline, '\n'));)
        *newline = ' ';
    fields_printf(fields, "content-type", "application/grpc");
    grpc_add_status(fields, problem_grpc_code(problem), slice_of(message),
                    problem->retry_after_ms ? problem->retry_after_ms : FOREVER_MS);
    free(message);
}

struct response *problem_to_response(const struct problem *problem, const struct request *request,
                                     struct buffer *body)
{
    struct fields fields = {0};
    if (request->is_grpc) {
        add_grpc_fields(problem, &fields);
    } else {
        buffer_printf(body, "retryd: %s\n", problem->explanation);
        add_plain_fields(problem, body->len, &fields);
    }
    if (problem->allows_origin)
        cors_add(request, &fields);
    fields_printf(&fields, "Proxy-Status", "retryd; error=%s", problem->proxy_error);
    struct response *response = response_from_fields(request->is_grpc ? 200 : problem->status,
                                                     slice_of(problem->phrase), &fields);
    response->framing = (struct framing){FRAMING_LENGTH, (int64_t)body->len};
    if (request_method_is(request, "HEAD"))
        buffer_clear(body);
    return response;
}
