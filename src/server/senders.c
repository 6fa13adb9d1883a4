/* Finds the clients whose last words are still on their way when a wrapped command has ended.
 * Directly, the kernel would deliver those. A process that outlives the command must not keep
 * retryd waiting, so a client that has come since, or has been answered since, does not count. */
#include "client.h"

#include "retryd/os/sockets.h"

static bool has_unread_input(const struct stream *stream)
{
    return stream->in.len ||
           (stream->readable && !stream->at_end && !stream->error && stream_has_news(stream));
}

/* Once a tunnel's end has been passed on, the kernel delivers the rest without us. */
static bool is_relaying_up(const struct stream *upstream)
{
    return upstream && !upstream->shut &&
           (stream_has_queue(upstream) || os_has_unacknowledged(upstream->fd));
}

static bool has_left_a_request(const struct client *client)
{
    const struct stream *stream = &client->stream;
    if (client->http2)
        return client_has_left_a_stream(client);
    return client->transaction && client->transaction->progress.is_going_out &&
           (stream->at_end || stream->hung_up || stream->error || stream->write_failed);
}

/* Leaving cancels a request that has had to wait. A TLS hello alone is worth no wait either. */
static bool is_in_vain(const struct client *client)
{
    return client->transaction &&
           (client->transaction->progress.has_waited ||
            (client->request.is_connect &&
             sniff(buffer_slice(&client->stream.in), &(struct hello){0}) == PROTOCOL_TLS));
}

static bool is_sender(const struct client *client, int64_t ended_ms)
{
    const struct stream *stream = &client->stream;
    bool was_answered = stream->has_written && stream->written_ms > ended_ms;
    return !client->is_late && !is_in_vain(client) &&
           (has_left_a_request(client) ||
            (!was_answered && (has_unread_input(stream) || client->content.len ||
                               is_relaying_up(client->tunnel.upstream))));
}

void worker_count_senders(struct worker *worker)
{
    int64_t ended_ms = worker->shared->command_ended_ms;
    int64_t count = 0;
    for (const struct client *client = LIST_FIRST(&worker->clients); client && ended_ms;
         client = LIST_NEXT(client, link))
        count += is_sender(client, ended_ms);
    worker->senders = count;
}
