/* Picks the carrier for each transfer. */
#include "native_pool.h"

struct transport {
    struct pool *native;
    struct multi *curl;
};

struct transport *transport_new(struct loop *loop, const struct transport_options *options,
                                _Atomic int64_t *connections)
{
    struct transport *transport = xcalloc(sizeof *transport);
    transport->native = pool_new(loop, options->max_idle, connections);
    transport->curl = multi_new(loop, options, connections);
    return transport;
}

void transport_free(struct transport *transport)
{
    pool_free(transport->native);
    multi_free(transport->curl);
    free(transport);
}

struct private_pool *private_pool_new(void)
{
    struct private_pool *pool = xcalloc(sizeof *pool);
    *pool = (struct private_pool){shelf_new(), multi_share_new()};
    return pool;
}

void private_pool_free(struct private_pool *pool)
{
    if (!pool)
        return;
    shelf_free(pool->shelf);
    multi_share_free(pool->curl_share);
    free(pool);
}

struct transfer *transfer_start(struct transport *transport, const struct transfer_order *order,
                                struct task *owner)
{
    if (order->body)
        spool_start_reading(order->body);
    if (order->tls || order->parent || order->only_curl)
        return multi_start(transport->curl, order, owner);
    return native_start(transport->native, order, owner);
}

void transfer_run(struct transfer *transfer, bool wants_input)
{
    transfer->methods->run(transfer, wants_input);
}

void transfer_stop_upload(struct transfer *transfer)
{
    transfer->methods->stop_upload(transfer);
}

void transfer_end_answer(struct transfer *transfer)
{
    transfer->methods->end_answer(transfer);
}

struct stream *transfer_take_stream(struct transfer *transfer)
{
    return transfer->methods->take_stream(transfer);
}

void transfer_free(struct transfer *transfer, enum disposal disposal)
{
    transfer->methods->free(transfer, disposal);
}
