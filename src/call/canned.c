#include "retryd/call/call.h"

struct canned_call {
    struct call call;
    struct response *response;
    struct buffer body, trailers;
    bool is_whole, is_abrupt, has_begun, has_ended;
};

static struct call_event next(struct call *call, struct demand demand)
{
    static const struct breakdown cut = {FAILURE_CUT, .sent = true};
    struct canned_call *canned = CONTAINER_OF(call, struct canned_call, call);
    if (!canned->has_begun) {
        canned->has_begun = true;
        return (struct call_event){EVENT_HEAD, .response = canned->response};
    }
    if (canned->body.len)
        return demand.paused ? NO_EVENT : (struct call_event){EVENT_DATA, .data = &canned->body};
    if (!canned->is_whole)
        return (struct call_event){EVENT_FAILURE, .breakdown = &cut};
    if (canned->has_ended)
        return (struct call_event){EVENT_CLOSED};
    canned->has_ended = true;
    return (struct call_event){EVENT_END, .trailers = &canned->trailers,
                               .is_abrupt = canned->is_abrupt};
}

static void free_canned(struct call *call, enum disposal disposal)
{
    (void)disposal;
    struct canned_call *canned = CONTAINER_OF(call, struct canned_call, call);
    response_release(canned->response);
    buffer_clear(&canned->body);
    buffer_clear(&canned->trailers);
    free(canned);
}

struct call *canned_call_new(struct response *response, struct buffer *body,
                             struct buffer *trailers, bool is_abrupt)
{
    struct canned_call *canned = xmalloc(sizeof *canned);
    *canned = (struct canned_call){
        {next, free_canned}, response, .is_whole = trailers, .is_abrupt = is_abrupt};
    buffer_move(&canned->body, body, body->len);
    if (trailers)
        buffer_move(&canned->trailers, trailers, trailers->len);
    /* In an outage, thousands of requests wait with one of these. */
    buffer_shrink(&canned->body);
    head_shrink(&response->head);
    return &canned->call;
}
