/* The requests that a client has sent ahead of their turn (RFC 9112 9.3.2). */
#include "client.h"

#include "retryd/base/account.h"
#include "retryd/classify/traits.h"
#include "retryd/io/overflow.h"

enum { MOST_SKIPPED_AT_ONCE = 256, PIPELINES_IN_MEMORY = 16 };

static bool lets_another_follow(const struct request *request)
{
    return request->keep_alive && !request->is_connect && !request->is_upgrade;
}

size_t client_peek_request(struct client *client, struct request *request)
{
    struct buffer *in = &client->stream.in;
    request_skip_blank_lines(in);
    struct slice input =
        slice_first(buffer_slice(in), (size_t)client->config->limits.max_header_bytes);
    size_t length = head_measure(input, &(size_t){0});
    *request = (struct request){0};
    return length && !request_parse(request, slice_first(input, length), client->scope).status
               ? length
               : 0;
}

/* Returns whether it has removed any. */
static bool remove_leading_reads(struct client *client)
{
    for (int count = 0; count < MOST_SKIPPED_AT_ONCE; count++) {
        struct request request;
        size_t length = client_peek_request(client, &request);
        bool is_read = length && method_is_safe(request.head.method) &&
                       !framing_has_content(request.framing) && lets_another_follow(&request);
        request_fini(&request);
        if (!is_read)
            return count > 0;
        buffer_drop(&client->stream.in, length);
    }
    return true;
}

bool client_may_pipeline(const struct client *client)
{
    return client->reply.request_is_read && lets_another_follow(&client->request);
}

/* How much of what follows the request may be in memory. */
static size_t room_ahead(const struct client *client)
{
    if (memory_is_tight())
        return 1;
    /* Pipelines must not make memory tight, since other clients would lose retries by it. */
    if (!client_may_pipeline(client) || !memory_is_ample())
        return READ_AHEAD_BYTES;
    return (size_t)MAX(memory_limit() / PIPELINES_IN_MEMORY, READ_AHEAD_BYTES);
}

/* Our answer to a client that has closed draws a reset, which destroys what its kernel has yet to
 * send. So a pipeline is taken as fast as it comes. */
void client_read_ahead(struct client *client)
{
    struct stream *stream = &client->stream;
    size_t room = room_ahead(client);
    if (stream->in.len >= room && !stream->overflow && stream_may_read(stream) &&
        client_may_pipeline(client) && !client->transaction->is_on_record)
        stream->overflow =
            overflow_new(&client->worker->spools, client->config, &client->claim, &client->task);
    stream_fill(stream, room);
}

bool client_has_left_a_pipeline(const struct client *client)
{
    const struct reply *reply = &client->reply;
    const struct stream *stream = &client->stream;
    return client_may_pipeline(client) && (!reply->committed || reply->end == REPLY_KEEP_OPEN) &&
           stream_peer_has_left(stream) && (stream->in.len || stream_may_read(stream));
}

bool client_skip_to_next_write(struct client *client)
{
    if (client_has_left_a_pipeline(client) && remove_leading_reads(client))
        stream_mute(&client->stream);
    if (!client_has_left_a_pipeline(client))
        return false;
    struct request request;
    bool leads_on = client_peek_request(client, &request) &&
                    (!method_is_safe(request.head.method) || lets_another_follow(&request));
    request_fini(&request);
    return leads_on || stream_may_read(&client->stream);
}

void client_report_dropped_pipeline(struct client *client)
{
    struct request request;
    if (!client_may_pipeline(client))
        return;
    stream_fill(&client->stream, 1);
    remove_leading_reads(client);
    if (client_peek_request(client, &request) && !method_is_safe(request.head.method)) {
        struct transaction *transaction = transaction_new(client->worker, client->config, &request,
                                                          &client->caller, &client->task);
        transaction_stop(transaction, OUTCOME_REJECTED,
                         "it was pipelined behind a request that ended the connection, so neither "
                         "it nor any after it was sent");
        transaction_free(transaction, DISPOSAL_CLOSE);
    }
    request_fini(&request);
}
