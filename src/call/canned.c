#include "retryd/call/canned.h"

#include "retryd/base/account.h"
#include "retryd/io/stream.h"

enum { BLOB_PIECE_BYTES = 64 * 1024 };

struct canned_call {
    struct call call;
    struct response *response;
    struct buffer body;
    struct fields trailers;
    struct blob *blob; /* `body` is filled from this, a piece at a time */
    size_t offset;
    struct stream *tunnel; /* a CONNECT's, until it is given */
    bool owes_connected, is_whole, is_abrupt, has_begun, has_ended;
};

static struct call_event next(struct call *call, struct demand demand)
{
    static const struct breakdown cut = {FAILURE_CUT};
    struct canned_call *canned = CONTAINER_OF(call, struct canned_call, call);
    if (canned->owes_connected) {
        canned->owes_connected = false;
        return (struct call_event){EVENT_CONNECTED};
    }
    if (!canned->has_begun) {
        canned->has_begun = true;
        return (struct call_event){EVENT_HEAD, .response = canned->response};
    }
    struct slice rest = slice_skip(blob_slice(canned->blob), canned->offset);
    if (rest.len && !demand.paused) {
        buffer_add(&canned->body, slice_first(rest, memory_fit(BLOB_PIECE_BYTES)));
        canned->offset += canned->body.len;
    }
    if (canned->body.len || rest.len)
        return demand.paused ? NO_EVENT : (struct call_event){EVENT_DATA, .data = &canned->body};
    if (!canned->is_whole)
        return (struct call_event){EVENT_FAILURE, .breakdown = &cut};
    if (canned->has_ended) {
        struct stream *tunnel = canned->tunnel;
        canned->tunnel = NULL;
        return (struct call_event){tunnel ? EVENT_TUNNEL : EVENT_CLOSED, .stream = tunnel};
    }
    canned->has_ended = true;
    return (struct call_event){EVENT_END, .trailers = &canned->trailers,
                               .is_abrupt = canned->is_abrupt};
}

static void free_canned(struct call *call, struct parting parting)
{
    (void)parting;
    struct canned_call *canned = CONTAINER_OF(call, struct canned_call, call);
    response_release(canned->response);
    buffer_clear(&canned->body);
    fields_clear(&canned->trailers);
    blob_release(canned->blob);
    stream_free(canned->tunnel, false);
    free(canned);
}

struct call *canned_call_new(struct response *response, struct buffer *body,
                             struct fields *trailers, bool is_abrupt)
{
    struct canned_call *canned = xmalloc(sizeof *canned);
    *canned = (struct canned_call){
        {next, free_canned}, response, .is_whole = trailers, .is_abrupt = is_abrupt};
    buffer_move(&canned->body, body, body->len);
    if (trailers)
        buffer_move(&canned->trailers.packed, &trailers->packed, trailers->packed.len);
    /* Save memory: in an outage, thousands of requests each wait with a canned call. */
    buffer_shrink(&canned->body);
    head_shrink(&response->head);
    return &canned->call;
}

struct call *canned_call_empty(int status)
{
    return canned_call_new(response_new(status), &(struct buffer){0}, &(struct fields){0}, false);
}

struct call *canned_call_for_cut_stream(struct response *response, struct blob *body)
{
    response->framing = (struct framing){FRAMING_CHUNKED};
    struct call *call = canned_call_new(response, &(struct buffer){0}, NULL, false);
    CONTAINER_OF(call, struct canned_call, call)->blob = blob_hold(body);
    return call;
}

struct call *canned_call_for_tunnel(struct stream *stream)
{
    struct canned_call *canned = CONTAINER_OF(canned_call_empty(200), struct canned_call, call);
    canned->tunnel = stream;
    canned->owes_connected = true;
    return &canned->call;
}

struct call *canned_call_from_fields(const struct request *request, int status, struct slice phrase,
                                     struct fields *fields, struct blob *body)
{
    size_t length = blob_slice(body).len;
    bool answers_head = request_method_is(request, "HEAD");
    /* A recorded answer to HEAD has its own length, or none. */
    if (!answers_head ||
        (length && !fields_find(fields_packed(fields), SLICE("content-length")).ptr))
        fields_printf(fields, "Content-Length", "%zu", length);
    struct response *response = response_from_fields(status, phrase, fields);
    response->is_head_only = length == 0;
    struct call *call = canned_call_new(response, &(struct buffer){0}, &(struct fields){0}, false);
    if (!answers_head && status >= 200 && status != 204 && status != 304) {
        response->framing = (struct framing){FRAMING_LENGTH, (int64_t)length};
        CONTAINER_OF(call, struct canned_call, call)->blob = blob_hold(body);
    }
    return call;
}
