/* Looks over the clients once a wrapped command has ended. A sender is one whose last words are
 * still on their way, which directly the kernel would deliver. A process that outlives the command
 * must not keep retryd waiting, so a client that has come since, or has been answered since, is no
 * sender. */
#include "client.h"

#include "retryd/io/owners.h"

static bool has_unread_input(const struct stream *stream)
{
    return stream->in.len || (stream_may_read(stream) && stream_has_news(stream));
}

static bool has_words_for_upstream(const struct client *client)
{
    const struct stream *stream = &client->stream;
    const struct stream *upstream = client->tunnel.upstream;
    if (client->state != CLIENT_RELAYING && !client->http2)
        return has_unread_input(stream) || client->content.len;
    /* A trickle that is passed on as it comes is that of a process that lives on. */
    return (upstream && !upstream->shut && stream_is_full(upstream)) ||
           ((stream->hung_up || stream->is_gushing) && has_unread_input(stream));
}

static bool has_left_a_request(const struct client *client)
{
    if (client->http2)
        return client_has_left_a_stream(client);
    return client->transaction && transaction_is_being_delivered(client->transaction) &&
           stream_peer_has_left(&client->stream);
}

/* Leaving cancels a request that has had to wait and has no answer. A TLS hello alone is worth no
 * wait either. */
static bool is_in_vain(const struct client *client)
{
    const struct transaction *transaction = client->transaction;
    return transaction &&
           ((transaction->progress.has_waited && !transaction->is_on_record) ||
            (client->request.is_connect &&
             sniff(buffer_slice(&client->stream.in), &(struct hello){0}) == PROTOCOL_TLS));
}

static bool works_off_a_pipeline(const struct client *client)
{
    return client->state == CLIENT_BEING_SERVED && client_has_left_a_pipeline(client);
}

static bool is_sender(const struct client *client, int64_t ended_ms)
{
    bool was_answered = client->stream.has_written && client->stream.written_ms > ended_ms;
    if (client->is_late)
        return false;
    if (works_off_a_pipeline(client))
        return true;
    return !is_in_vain(client) &&
           (has_left_a_request(client) || (!was_answered && has_words_for_upstream(client)));
}

/* When a sender last got further. A pipeline's wait for an answer has a limit of its own. */
static int64_t last_move_ms(const struct client *client)
{
    if (works_off_a_pipeline(client) && !client->transaction->progress.is_going_out)
        return clock_now_ms();
    if (client->http2)
        return client_streams_moved_ms(client);
    if (client->state == CLIENT_RELAYING)
        return client->tunnel.upstream->written_ms;
    return MAX(client->since_ms,
               client->transaction ? client->transaction->progress.upload_moved_ms : 0);
}

/* The end of a client's bytes shows only once we have read them all. */
static bool may_have_left(const struct client *client)
{
    return stream_peer_has_left(&client->stream) || !owners_peer_is_open(client->stream.fd);
}

/* Whether a process that lives on would lose a request or a tunnel by our end. */
static bool is_in_use(const struct client *client)
{
    return !stream_peer_has_left(&client->stream) &&
           (client->transaction || client->state == CLIENT_RELAYING ||
            (client->http2 && client_has_streams(client)));
}

void worker_take_census(struct worker *worker)
{
    int64_t ended_ms = worker->shared->command_ended_ms;
    int64_t senders = 0;
    int64_t unfinished = 0;
    for (const struct client *client = LIST_FIRST(&worker->clients); client && ended_ms;
         client = LIST_NEXT(client, link)) {
        bool sends = is_sender(client, ended_ms);
        int64_t moved_ms = sends ? last_move_ms(client) : 0;
        if (moved_ms > worker->moved_ms && may_have_left(client))
            worker->moved_ms = moved_ms;
        senders += sends;
        unfinished += sends || is_in_use(client);
    }
    worker->senders = senders;
    worker->unfinished = unfinished;
}
