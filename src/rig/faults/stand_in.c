#include "stand_in.h"

#include "retryd/call/canned.h"
#include "retryd/http/cors.h"
#include "retryd/http/grpc.h"

#include <inttypes.h>

bool stand_in_swallow_body(const struct order *order)
{
    struct spool *body = order->body;
    for (struct slice bytes; body && (bytes = spool_peek(body)).len;)
        spool_advance(body, bytes.len);
    /* A client with Expect sends nothing until it hears from us; a gRPC stream may never end. */
    return !body || spool_reading(body) >= SPOOL_ALL_READ || order->request->is_grpc ||
           (order->request->expects_continue && spool_read_offset(body) == 0);
}

struct call *stand_in_answer(const struct injection *injection, const struct request *request)
{
    const struct fault *fault = injection->fault;
    bool is_grpc = injection->action.kind == FAULT_GRPC;
    int code = (int)injection->action.amount;
    struct fields head = {0};
    char *notice =
        xformat("retryd: injected by the fault %s%s", fault->named.name, is_grpc ? "" : "\n");
    struct blob *body = fault->body || fault->file_body
                            ? blob_hold(fault->body ? fault->body : fault->file_body)
                            : blob_new(slice_of(notice));
    if (is_grpc)
        grpc_add_status(&head, code, slice_shorten(blob_slice(body), 1000), fault->retry_after_ms);
    else if (fault->retry_after_ms != FOREVER_MS)
        fields_printf(&head, "Retry-After", "%" PRId64, (fault->retry_after_ms + 999) / 1000);
    for (size_t i = 0; i < fault->headers.count; i++) {
        struct slice value = slice_of(fault->headers.items[i]);
        struct slice name;
        slice_cut(&value, ':', &name);
        fields_add(&head, slice_trim(name), slice_trim(value));
    }
    if (!fields_find(fields_packed(&head), SLICE("content-type")).ptr)
        fields_printf(&head, "Content-Type", "%s", is_grpc ? "application/grpc" : "text/plain");
    fields_printf(&head, "Retryd-Injected", "%s", fault->named.name);
    cors_add(request, &head);
    struct call *call =
        is_grpc ? canned_call_from_fields(request, 200, SLICE("OK"), &head, NULL)
                : canned_call_from_fields(request, code, SLICE("Injected"), &head, body);
    blob_release(body);
    free(notice);
    return call;
}
