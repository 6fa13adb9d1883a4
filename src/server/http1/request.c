/* Reading a request's head from a client. */
#include "client.h"

#include "limits/admission.h"
#include "retryd/base/account.h"
#include "retryd/call/problem.h"
#include "retryd/http1/sniff.h"
#include "retryd/io/tls.h"

#include <ctype.h>

static void refuse(struct client *client, struct flaw flaw)
{
    struct problem problem = problem_from_flaw(flaw);
    client_refuse(client, &problem);
}

static void refuse_for_memory(struct client *client)
{
    struct problem problem = admission_refuse_for_memory(client->worker->shared);
    buffer_clear(&client->stream.in);
    client_refuse(client, &problem);
}

static void begin_request(struct client *client, size_t head_length)
{
    struct slice head = slice_first(buffer_slice(&client->stream.in), head_length);
    client_follow_config(client);
    /* Prior knowledge (RFC 9113 3.3) is taken only where a path is enough to route a request. */
    if (slice_is(head, HTTP2_PREFACE_HEAD) && client->scope && !client->stream.layer &&
        client->config->tls.http2) {
        client_enter(client, CLIENT_SPEAKING_HTTP2);
        return;
    }
    struct flaw flaw = request_parse(&client->request, head, client->scope);
    buffer_drop(&client->stream.in, head_length);
    transaction_let_in(client_begin_transaction(client), flaw);
}

static void end_between_requests(struct client *client)
{
    struct stream *stream = &client->stream;
    if (client->owes_first_request && !client->worker->shared->draining)
        client_explain_leaving(client);
    if (!stream->error)
        stream_shut(stream);
    client_enter(client, CLIENT_GONE);
}

/* Does to the client what its own server has done to us. Returns false if that has done nothing. */
static bool follow_server(struct client *client)
{
    if (stream_is_shaking_hands(&client->stream))
        return false;
    if (client->owes_first_request && affinity_server_speaks_first(&client->affinity)) {
        client_sniff_decrypted(client);
        return true;
    }
    struct rupture ending = client_server_ending(client);
    /* A request that is just coming in is served on a new connection. */
    if (!ending.kind || stream_has_news(&client->stream))
        return false;
    client->reply.end = ending.kind == RUPTURE_RESET ? REPLY_RESET : REPLY_CLOSE;
    client_enter(client, CLIENT_DRAINING);
    return true;
}

/* TLS that names no protocol can carry any. */
static bool may_speak_other_protocol(const struct client *client)
{
    if (!client->stream.in.len || client->scope->offer.protocols_length)
        return false;
    struct slice input = buffer_slice(&client->stream.in);
    slice_consume(&input, "\r\n");
    enum protocol protocol = sniff(input, &(struct hello){0});
    return protocol != PROTOCOL_HTTP && protocol != PROTOCOL_HTTP2 &&
           !slice_glob(SLICE("* https://* HTTP/1.*"), slice_first(input, slice_find(input, "\r")));
}

/* A connection that stands for the server's is as patient between requests as that is. */
static int64_t head_patience_ms(const struct client *client, bool has_input)
{
    if (client->worker->shared->draining && !has_input)
        return DRAIN_IDLE_MS;
    return client->affinity.is_exclusive && !has_input && !stream_is_shaking_hands(&client->stream)
               ? FOREVER_MS
               : client->worker->config->policy.timeouts.client_header_ms;
}

static bool is_late(struct client *client, int64_t patience_ms)
{
    if (client->owes_first_request)
        return task_timed_out(&client->task, client->since_ms,
                              patience_ms + stream_tls_held_ms(&client->stream));
    /* An idle connection needs no allowance for lost time, which would cost it wake-ups. */
    return client->head_has_begun ? task_timed_out(&client->task, client->since_ms, patience_ms)
                                  : task_due(&client->task, client->since_ms + patience_ms);
}

bool client_read_head(struct client *client)
{
    const struct config *config = client->worker->config;
    struct stream *stream = &client->stream;
    size_t limit = (size_t)config->limits.max_header_bytes;
    client->idle_ms = idle_timeout_ms(&config->policy.timeouts);
    stream_read(stream, limit);
    if (client->owes_first_request && stream->in.len && stream_speaks_http2(stream)) {
        client_follow_config(client);
        client_enter(client, CLIENT_SPEAKING_HTTP2);
        return true;
    }
    if (client->owes_first_request && may_speak_other_protocol(client)) {
        client_sniff_decrypted(client);
        return true;
    }
    request_skip_blank_lines(&stream->in);
    struct slice input = slice_first(buffer_slice(&stream->in), limit);
    if (input.len > 1 && !client->head_has_begun) {
        client->head_has_begun = true;
        client->owes_first_request = false;
        client->since_ms = clock_now_ms();
    }
    size_t length = head_measure(input, &client->scanned);
    bool late = !length && is_late(client, head_patience_ms(client, input.len));
    client->reset = !length && link_is_torn(client->caller.link, SIDE_CLIENT);
    if (length)
        begin_request(client, length);
    else if (client->reset)
        client_enter(client, CLIENT_GONE);
    else if (stream->error || (input.len == 0 && (stream->at_end || late)))
        end_between_requests(client);
    else if (input.len && input.ptr[0] != '\r' && !isgraph((unsigned char)input.ptr[0]))
        refuse(
            client,
            (struct flaw){
                400,
                "this is not HTTP; the proxy's own URL starts with http://, for HTTPS sites too"});
    else if (input.len == limit && client->scanned == 0)
        refuse(client, (struct flaw){414, "the URL is longer than limits.max_header_size"});
    else if (input.len == limit)
        refuse(client, (struct flaw){431, "the head is larger than limits.max_header_size"});
    else if (stream->at_end)
        refuse(client, (struct flaw){400, "the connection ended within the head"});
    else if (late)
        refuse(client, (struct flaw){408, "the head took longer than timeouts.client_header"});
    else if (input.len > SMALL_BLOCK_BYTES && memory_is_full())
        refuse_for_memory(client);
    else if ((input.len || !follow_server(client)) && stream->drained)
        task_wake(&client->task);
    return client->state != CLIENT_READING_HEAD;
}
