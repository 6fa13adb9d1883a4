#include "inspection.h"

#include "retryd/http/safe_posts.h"

enum { PAUSE_MS = 1000 };

struct inspection {
    struct call call;
    struct service *next;
    struct order *order;
    const struct buffer *content;
    size_t seen;
    int64_t grown_ms;
    struct response *invitation; /* to a client that expects a 100 */
    struct call *inner;
};

static bool is_over(struct inspection *inspection)
{
    struct order *order = inspection->order;
    const struct buffer *content = inspection->content;
    if (content->len > MAX_INSPECTED_BYTES)
        return true;
    if (spool_is_whole(order->body)) {
        order->content = content;
        order->traits.is_safe_post =
            post_is_safe(order->request, &order->policy->retry.safe_posts, buffer_slice(content));
        order->traits.repeatable |= order->traits.is_safe_post;
        return true;
    }
    if (content->len > inspection->seen)
        inspection->grown_ms = clock_now_ms();
    inspection->seen = content->len;
    return task_timed_out(order->owner, inspection->grown_ms, PAUSE_MS);
}

static struct call_event next(struct call *call, struct demand demand)
{
    struct inspection *inspection = CONTAINER_OF(call, struct inspection, call);
    if (!inspection->inner && is_over(inspection))
        inspection->inner = call_start(inspection->next, inspection->order);
    if (inspection->inner)
        return call_next(inspection->inner, demand);
    if (!inspection->order->request->expects_continue || inspection->invitation)
        return NO_EVENT;
    inspection->invitation = response_new(100);
    return (struct call_event){EVENT_INTERIM, .response = inspection->invitation};
}

bool inspection_is_over(const struct call *call)
{
    return CONTAINER_OF(call, struct inspection, call)->inner != NULL;
}

static void free_inspection(struct call *call, enum disposal disposal)
{
    struct inspection *inspection = CONTAINER_OF(call, struct inspection, call);
    call_free(inspection->inner, disposal);
    response_release(inspection->invitation);
    free(inspection);
}

struct call *inspection_start(struct service *service, struct order *order,
                              const struct buffer *content)
{
    struct inspection *inspection = xmalloc(sizeof *inspection);
    *inspection = (struct inspection){
        {next, free_inspection}, service, order, content, .grown_ms = clock_now_ms()};
    return &inspection->call;
}
