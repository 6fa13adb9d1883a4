#include "exchange.h"

bool exchange_is_due(struct exchange *exchange, int64_t when_ms)
{
    return task_due(exchange->order->owner, when_ms);
}

int64_t exchange_age_ms(const struct exchange *exchange)
{
    return clock_now_ms() - exchange->order->started_ms;
}

int64_t exchange_cutoff_ms(const struct exchange *exchange)
{
    const struct traits *traits = &exchange->order->traits;
    return exchange->deadline_ms + traits->cutoff_ms - traits->total_ms;
}

bool client_set_the_deadline(const struct exchange *exchange)
{
    return exchange->order->traits.cutoff_ms < cutoff_ms(&exchange->order->policy->timeouts);
}

uint64_t exchange_app(const struct exchange *exchange)
{
    const struct order *order = exchange->order;
    if (order->policy->retry.strategy != STRATEGY_AUTO || order->traits.grpc ||
        !exchange->engine->apps)
        return 0;
    return app_of(order->request, order->caller->listener, &order->caller->address);
}

bool app_is_about_to_leave(struct exchange *exchange)
{
    return exchange->answer_by_ms && exchange->kept && !exchange->committed &&
           traits_allow_repeat(&exchange->order->traits) &&
           exchange_is_due(exchange, exchange->order->started_ms + exchange->answer_by_ms);
}
