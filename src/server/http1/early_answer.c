/* An upload that has had its answer, and whether the client's next request waits behind it. */
#include "client.h"

#include "retryd/classify/traits.h"

enum {
    /* The most that Linux has yet to send of an upload that its client takes for sent. */
    SEND_BUFFER_BYTES = 4 * MIB,
    UPLOAD_LEAD_BYTES = 16 * MIB, /* enough for that, and for what our own socket holds */
};

/* Whether the client has its answer, and may go on to another server while the upload lasts. A
 * login binds it to this one. */
static bool may_turn_elsewhere(const struct client *client)
{
    return client->transaction->is_on_record && client->reply.end == REPLY_KEEP_OPEN &&
           !client->scope && !client->caller.has_logged_in;
}

/* A lead frees a client that the server's pace would still hold. So it is given no sooner than the
 * client may have finished, which in chunks is at any time. */
void client_clear_way_for_next_request(struct client *client)
{
    if (may_turn_elsewhere(client) &&
        client->decoder.remaining <= SEND_BUFFER_BYTES + stream_unread_bytes(&client->stream))
        spool_allow_lead(client->transaction->order.body, UPLOAD_LEAD_BYTES);
}

/* Whether the client's connection would still be busy with the upload, but for our lead. */
static bool was_freed_early(const struct client *client)
{
    return client->request.framing.kind == FRAMING_CHUNKED &&
           spool_unread_bytes(client->transaction->order.body) > SEND_BUFFER_BYTES;
}

/* Whether it would have had another connection than the upload's. A proxy gives one connection to
 * many clients in turn. */
static bool is_independent(const struct client *client, const struct request *next)
{
    return !host_port_equal(&next->url.host_port, &client->request.url.host_port) ||
           head_find(&next->head, HEADER_VIA) ||
           (method_is_safe(next->head.method) && was_freed_early(client));
}

static bool has_room_for_client(const struct client *client)
{
    return room_clients() <
           MIN(client->config->limits.max_connections, client->worker->shared->most_clients);
}

bool client_has_turned_elsewhere(struct client *client)
{
    const struct stream *stream = &client->stream;
    if (!stream->in.len || !may_turn_elsewhere(client) || !client_may_pipeline(client) ||
        stream_has_queue(stream) || stream->overflow || !has_room_for_client(client))
        return false;
    struct request next;
    bool is_elsewhere = client_peek_request(client, &next) && is_independent(client, &next);
    request_fini(&next);
    return is_elsewhere;
}
