/* Cleartext HTTP/1.1, tunnels and upgrades on streams of our own. */
#include "native_pool.h"

#include "retryd/io/dial.h"

#include <unistd.h>

struct native_transfer {
    struct transfer public;
    enum transfer_purpose purpose;
    struct pool *pool;
    struct pool_place place;
    struct dial *dial;                /* until there is a stream */
    struct conversation conversation; /* its stream is its own, unless it is... */
    struct connection *connection;    /* ...this one's */
};

static struct native_transfer *native_of(struct transfer *transfer)
{
    return CONTAINER_OF(transfer, struct native_transfer, public);
}

static void use_new_stream(struct native_transfer *transfer, struct stream *stream)
{
    transfer->conversation.stream = stream;
    transfer->public.peer = transfer->place.address;
    if (transfer->purpose == TRANSFER_REQUEST)
        transfer->connection = pool_adopt(transfer->pool, &transfer->place, stream);
    transfer->public.ended = transfer->purpose == TRANSFER_TUNNEL;
}

static void follow_dial(struct native_transfer *transfer)
{
    int error = 0;
    struct stream *stream = dial_run(transfer->dial, &transfer->place.address, &error);
    if (!stream && !error)
        return;
    dial_free(transfer->dial);
    transfer->dial = NULL;
    if (stream)
        use_new_stream(transfer, stream);
    else
        transfer_fail_to_connect(&transfer->public, error);
}

static void run(struct transfer *public, bool wants_input)
{
    struct native_transfer *transfer = native_of(public);
    if (transfer->dial)
        follow_dial(transfer);
    conversation_run(&transfer->conversation, public, wants_input);
}

static void stop_upload(struct transfer *public)
{
    conversation_stop_upload(&native_of(public)->conversation);
}

static void end_answer(struct transfer *public)
{
    conversation_end_answer(&native_of(public)->conversation, public);
}

static struct stream *take_stream(struct transfer *public)
{
    return conversation_take_stream(&native_of(public)->conversation, public);
}

static void free_transfer(struct transfer *public, enum disposal disposal)
{
    struct native_transfer *transfer = native_of(public);
    struct conversation *conversation = &transfer->conversation;
    if (transfer->connection)
        connection_release(transfer->connection,
                           conversation_has_sent_all(conversation) ? disposal : DISPOSAL_CLOSE);
    else
        stream_free(conversation->stream, false);
    dial_free(transfer->dial);
    conversation_fini(conversation);
    buffer_clear(&public->inbox);
    recycle(transfer);
}

static bool take_pooled(struct native_transfer *transfer, const struct transfer_order *order,
                        struct task *owner)
{
    for (size_t i = 0; i < order->preferred && !transfer->connection; i++) {
        transfer->place.address = order->addresses->items[i];
        transfer->connection = pool_take(transfer->pool, &transfer->place, order->freshness, owner);
    }
    if (!transfer->connection)
        return false;
    transfer->conversation.stream = connection_stream(transfer->connection);
    transfer->public.peer = transfer->place.address;
    transfer->public.reused = true;
    return true;
}

struct transfer *native_start(struct pool *pool, const struct transfer_order *order,
                              struct task *owner)
{
    static const struct transfer_methods methods = {run, stop_upload, end_answer, take_stream,
                                                    free_transfer};
    struct native_transfer *transfer = xmalloc(sizeof *transfer);
    *transfer = (struct native_transfer){
        .public.methods = &methods,
        .purpose = order->purpose,
        .pool = pool,
        .place.pool_group = order->pool ? order->pool->pool_group : NULL,
        .place.name = slice_hash(slice_of(order->endpoint->host), 0),
    };
    conversation_init(&transfer->conversation, order);
    if (order->purpose == TRANSFER_REQUEST && take_pooled(transfer, order, owner)) {
        if (order->spare_socket >= 0)
            close(order->spare_socket);
    } else if (order->spare_socket >= 0) {
        transfer->place.address = address_of_peer(order->spare_socket);
        use_new_stream(transfer, stream_new(order->spare_socket, owner));
    } else {
        transfer->dial = dial_new(order->addresses, order->connect_ms, owner);
    }
    return &transfer->public;
}
