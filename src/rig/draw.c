#include "draw.h"

struct subject subject_of(const struct order *order)
{
    const struct request *request = order->request;
    return (struct subject){&request->url.endpoint, request->is_connect ? NULL : &request->url.path,
                            request->head.method, order->caller->listener};
}

void count_injection(struct rig *rig, const struct order *order, const char *action)
{
    struct endpoint_text upstream = endpoint_format(&order->request->url.endpoint);
    metrics_add(rig->metrics, METRIC_INJECTED, (struct labels){upstream.text, .value = action}, 1);
}

struct injection draw_fault(struct rig *rig, enum side side, const struct order *order,
                            unsigned kinds)
{
    struct subject subject = subject_of(order);
    struct injection injection = faults_draw(&rig->faults, side, &subject, kinds);
    if (injection.action.kind)
        count_injection(rig, order, fault_kind_name(injection.action.kind));
    return injection;
}
