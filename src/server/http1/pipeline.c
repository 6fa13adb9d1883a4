/* The requests that a client has sent ahead of their turn (RFC 9112 9.3.2). */
#include "client.h"

#include "retryd/classify/traits.h"

enum { MOST_SKIPPED_AT_ONCE = 256 };

static bool lets_another_follow(const struct request *request)
{
    return request->keep_alive && !request->is_connect && !request->is_upgrade;
}

/* Parses the head that is next in the input, and returns its length. That is 0 if it is not whole
 * or not sound. Call request_fini() either way. */
static size_t peek(struct client *client, struct request *request)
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
        size_t length = peek(client, &request);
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
    bool leads_on = peek(client, &request) &&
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
    if (peek(client, &request) && !method_is_safe(request.head.method)) {
        struct transaction *transaction = transaction_new(client->worker, client->config, &request,
                                                          &client->caller, &client->task);
        transaction_stop(transaction, OUTCOME_REJECTED,
                         "it was pipelined behind a request that ended the connection, so neither "
                         "it nor any after it was sent");
        transaction_free(transaction, DISPOSAL_CLOSE);
    }
    request_fini(&request);
}
