/* What becomes of a connection after CONNECT or an upgrade. */
#include "client.h"

#include "retryd/io/owners.h"
#include "retryd/io/tls.h"

enum {
    /* A protocol that starts like HTTP and then waits for an answer is held this long. So is a
     * silent close by the upstream, since requests that follow can take another connection. */
    UNDECIDED_PAUSE_MS = 500,
    /* A lazy CONNECT is dialled after this much silence, since the server may speak first. */
    LAZY_DIAL_MS = 100,
    /* After a failed dial or an HTTP/2 server's SETTINGS, the client has this long to begin. */
    FIRST_REQUEST_PATIENCE_MS = 2000,
};

static void follow_dial(struct client *client, bool is_wanted)
{
    struct transaction *transaction = client->transaction;
    if (transaction->is_on_record)
        return;
    struct call_event event = transaction_next(transaction, (struct demand){.paused = !is_wanted});
    if (event.kind == EVENT_TUNNEL)
        client->tunnel.upstream = event.stream;
    if (event.kind)
        transaction_record(transaction);
}

/* Judges as much of a request's head as has come. */
static bool would_be_refused(const struct client *client)
{
    struct slice bytes = buffer_slice(&client->stream.in);
    if (slice_find(bytes, "\n") < slice_find(bytes, "\r"))
        return true;
    struct request request = {0};
    struct scope scope = {SCOPE_TUNNEL, .url.host_port = client->request.url.host_port};
    size_t length = head_measure(bytes, &(size_t){0});
    bool has_flaw = length && request_parse(&request, slice_first(bytes, length), &scope).status;
    request_fini(&request);
    return has_flaw;
}

static enum protocol tell_protocol(const struct client *client, struct hello *hello)
{
    const struct stream *upstream = client->tunnel.upstream;
    struct slice greeting = upstream && !stream_is_shaking_hands(&client->stream)
                                ? buffer_slice(&upstream->in)
                                : SLICE("");
    bool allows_http2 = client->worker->config->tls.http2;
    /* Of the protocols that are looked into, only in HTTP/2 may the server speak first. */
    if (greeting.len && !(allows_http2 && sniff_http2_server(greeting)))
        return PROTOCOL_OTHER;
    enum protocol protocol = sniff(buffer_slice(&client->stream.in), hello);
    /* A program that has never asked for a proxy gets no 400 for what its server may take. */
    if (protocol == PROTOCOL_HTTP && client->caller.is_captured && would_be_refused(client))
        return PROTOCOL_OTHER;
    bool fits =
        protocol == PROTOCOL_HTTP2 ? allows_http2 : !greeting.len || protocol == PROTOCOL_UNDECIDED;
    return fits ? protocol : PROTOCOL_OTHER;
}

static bool has_ended(const struct stream *stream)
{
    return stream && (stream->at_end || stream->error);
}

static bool is_torn(const struct client *client)
{
    return link_is_torn(client->caller.link, SIDE_CLIENT) ||
           (client->tunnel.upstream && link_is_torn(client->caller.link, SIDE_UPSTREAM));
}

static int64_t sniffing_patience_ms(const struct client *client, enum protocol protocol)
{
    if (protocol == PROTOCOL_PARTIAL_HELLO)
        return client->worker->config->policy.timeouts.client_header_ms;
    const struct stream *upstream = client->tunnel.upstream;
    if (client->stream.in.len || has_ended(upstream))
        return UNDECIDED_PAUSE_MS;
    return client->transaction->has_failed || (upstream && upstream->in.len)
               ? FIRST_REQUEST_PATIENCE_MS
               : client->tunnel.idle_ms;
}

bool client_sniff(struct client *client)
{
    struct stream *stream = &client->stream;
    struct hello hello;
    stream_flush(stream);
    stream_fill(stream, MAX_SNIFFED_BYTES);
    follow_dial(client, !stream->in.len && !has_ended(stream) &&
                            task_due(&client->task, client->since_ms + LAZY_DIAL_MS));
    struct stream *upstream = client->tunnel.upstream;
    if (upstream)
        stream_fill(upstream, 1);
    enum protocol protocol = tell_protocol(client, &hello);
    bool has_refused_us = client->owes_first_request && !stream->in.len && has_ended(stream);
    if (protocol == PROTOCOL_HTTP || protocol == PROTOCOL_HTTP2 || has_refused_us)
        client_look_inside(client, &client->request.url.host_port, false);
    else if (protocol == PROTOCOL_TLS)
        client_take_hello(client, &hello);
    else if (protocol == PROTOCOL_OTHER || has_ended(stream) || is_torn(client) ||
             task_due(&client->task, MAX(client->since_ms, stream->read_ms) +
                                         sniffing_patience_ms(client, protocol)))
        client_enter(client, CLIENT_DIALLING);
    return client->state != CLIENT_SNIFFING;
}

static bool has_left(struct client *client)
{
    struct stream *stream = &client->stream;
    return stream_is_broken(stream) || is_torn(client) ||
           (stream->at_end && !stream->in.len && client_means_to_leave(client));
}

bool client_await_dial(struct client *client)
{
    struct tunnel *tunnel = &client->tunnel;
    bool gives_up = !tunnel->upstream && has_left(client);
    follow_dial(client, !gives_up);
    if (gives_up && client->transaction->progress.attempts_begun)
        transaction_stop(client->transaction, OUTCOME_CANCELLED,
                         "the client left before a connection was made");
    if (!tunnel->upstream && !gives_up && !client->transaction->is_on_record)
        return false;
    tunnel->link = client->caller.link;
    if (tunnel->upstream && tunnel->link)
        tunnel->link->begin_relay(tunnel->link, &client->transaction->order);
    /* A tunnel in which nothing is said tells the breaker nothing. */
    bool is_used = tunnel->upstream && (client->stream.in.len || tunnel->upstream->in.len);
    client_drop_connect(client, is_used ? DISPOSAL_KEEP : DISPOSAL_CLOSE);
    client->reset = !tunnel->upstream;
    client->stream.may_hold_pipe = false; /* a tunnel would never give the pipe back */
    client_enter(client, tunnel->upstream ? CLIENT_RELAYING : CLIENT_GONE);
    return true;
}

bool client_relay(struct client *client)
{
    enum tunnel_state state = tunnel_run(&client->tunnel);
    /* All that a captured program has said is passed on, and it will not read an answer. */
    if (state == TUNNEL_OPEN && !(client->caller.is_captured && client->tunnel.upstream->shut &&
                                  owners_peer_has_closed(client->stream.fd)))
        return false;
    client->reset = state == TUNNEL_BROKEN;
    client_enter(client, CLIENT_GONE);
    return true;
}
