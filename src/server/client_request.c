/* Reading a request from a client, and serving it. */
#include "client.h"

#include "screen.h"

#include <ctype.h>

enum { READ_AHEAD_BYTES = 64 * 1024, RESET_CHECK_MS = 1000 };

void client_refuse(struct client *client, const struct problem *problem)
{
    reply_init(&client->reply, &client->stream, &client->request,
               client->engine->shared->pseudonym);
    exchange_refuse(client->engine, &client->reply, &client->session, problem);
    client_enter(client, CLIENT_DRAINING);
}

/* After a flaw, nothing says where the next request would start. */
static void refuse_and_close(struct client *client, struct flaw flaw)
{
    struct problem problem = problem_from_flaw(flaw);
    client->request.keep_alive = false;
    client_refuse(client, &problem);
}

/* ---- Reading a head ---- */

static bool is_in_tunnel(const struct client *client)
{
    return client->scope && client->scope->kind == SCOPE_TUNNEL;
}

/* A listener's base URL may change with a reload. */
static void follow_config(struct client *client)
{
    if (client->config == client->engine->config)
        return;
    config_release(client->config);
    client->config = config_hold(client->engine->config);
    if (!client->session.listener || is_in_tunnel(client))
        return;
    const struct base_url *base =
        &config_listener(client->config, client->session.listener)->upstream;
    client_set_scope(client, base->text ? &(struct scope){SCOPE_BASE_URL, base->url} : NULL);
}

static void begin_request(struct client *client, size_t head_length)
{
    struct request *request = &client->request;
    struct short_text words;
    follow_config(client);
    struct flaw flaw = request_parse(
        request, slice_first(buffer_slice(&client->stream.in), head_length), client->scope);
    buffer_drop(&client->stream.in, head_length);
    if (flaw.status) {
        refuse_and_close(client, flaw);
        return;
    }
    struct problem problem = screen_client(client->config, &client->session.peer, &words);
    if (problem.status) {
        request->keep_alive = false;
        client_refuse(client, &problem);
        return;
    }
    client->pass.state = PASS_GRANTED;
    /* Within a tunnel, the CONNECT has shown the credentials. */
    if (client->config->secrets.users && !is_in_tunnel(client))
        pass_ask(&client->pass, client->doorman, &client->config->secrets,
                 head_value(&request->head, HEADER_PROXY_AUTHORIZATION), &client->task);
    client_enter(client, CLIENT_AT_THE_DOOR);
}

bool client_await_pass(struct client *client)
{
    struct request *request = &client->request;
    if (client->pass.state == PASS_PENDING)
        return false;
    struct problem problem = screen_pass(request, client->pass.state);
    if (!problem.status)
        problem = screen_request(request, client->engine->shared->pseudonym);
    if (problem.status) {
        client_refuse(client, &problem);
        return true;
    }
    body_decoder_init(&client->decoder, &request->head, request->framing);
    reply_init(&client->reply, &client->stream, request, client->engine->shared->pseudonym);
    client->exchange =
        exchange_new(client->engine, &client->reply, &client->session, &client->task);
    client->idle_ms = idle_timeout_ms(exchange_timeouts(client->exchange));
    client_enter(client, CLIENT_BEING_SERVED);
    client->body_wanted_ms = client->since_ms;
    client->awaits_continue = request->expects_continue;
    return true;
}

static void skip_blank_lines(struct buffer *in)
{
    struct slice rest = buffer_slice(in);
    while (slice_consume(&rest, "\r\n")) /* RFC 9112 2.2 */
        continue;
    buffer_drop(in, in->len - rest.len);
}

static void end_between_requests(struct client *client)
{
    struct stream *stream = &client->stream;
    struct shared *shared = client->engine->shared;
    if (client->owes_first_request && !shared->draining) {
        interceptor_explain_leaving(shared->interceptor, stream, client->scope->url.endpoint.host);
        shared->refused_handshakes += stream->error || stream->at_end;
    }
    if (!stream->error)
        stream_shut(stream);
    client_enter(client, CLIENT_GONE);
}

bool client_read_head(struct client *client)
{
    const struct config *config = client->engine->config;
    struct stream *stream = &client->stream;
    size_t limit = (size_t)config->limits.max_header_bytes;
    client->idle_ms = idle_timeout_ms(&config->policy.timeouts);
    stream_read(stream, limit);
    skip_blank_lines(&stream->in);
    struct slice input = slice_first(buffer_slice(&stream->in), limit);
    if (input.len > 1 && !client->head_has_begun) {
        client->head_has_begun = true;
        client->owes_first_request = false;
        client->since_ms = clock_now_ms();
    }
    size_t length = head_measure(input, &client->scanned);
    int64_t patience_ms = client->engine->shared->draining && input.len == 0
                              ? DRAIN_IDLE_MS
                              : config->policy.timeouts.client_header_ms;
    bool late = !length && task_due(&client->task, client->since_ms + patience_ms);
    client->reset = !length && client->session.tether.torn[SIDE_CLIENT];
    if (length)
        begin_request(client, length);
    else if (client->reset)
        client_enter(client, CLIENT_GONE);
    else if (stream->error || (input.len == 0 && (stream->at_end || late)))
        end_between_requests(client);
    else if (input.len && input.ptr[0] != '\r' && !isgraph((unsigned char)input.ptr[0]))
        refuse_and_close(
            client,
            (struct flaw){
                400,
                "this is not HTTP; the proxy's own URL starts with http://, for HTTPS sites too"});
    else if (input.len == limit && client->scanned == 0)
        refuse_and_close(client,
                         (struct flaw){414, "the URL is longer than limits.max_header_size"});
    else if (input.len == limit)
        refuse_and_close(client,
                         (struct flaw){431, "the head is larger than limits.max_header_size"});
    else if (stream->at_end)
        refuse_and_close(client, (struct flaw){400, "the connection ended within the head"});
    else if (late)
        refuse_and_close(client,
                         (struct flaw){408, "the head took longer than timeouts.client_header"});
    else if (stream->drained)
        task_wake(&client->task);
    return client->state != CLIENT_READING_HEAD;
}

/* ---- Serving a request ---- */

static void abort_request(struct client *client, struct flaw flaw)
{
    struct problem problem = problem_from_flaw(flaw);
    exchange_abort(client->exchange, &problem);
}

static void read_body(struct client *client, struct spool *spool)
{
    struct stream *stream = &client->stream;
    struct body_decoder *decoder = &client->decoder;
    struct buffer *content = &client->content;
    if (!spool_has_room(spool)) {
        client->body_wanted_ms = FOREVER_MS;
        return;
    }
    stream_fill(stream, READ_AHEAD_BYTES);
    client->awaits_continue &=
        stream->in.len == 0 && !client->reply.continued && !client->reply.committed;
    if (content->len == 0)
        body_decode(decoder, &stream->in, content);
    if (content->len || client->awaits_continue || client->body_wanted_ms == FOREVER_MS)
        client->body_wanted_ms = clock_now_ms();
    bool had_content = content->len > 0;
    exchange_add_body(client->exchange, content);
    if (content->len)
        return;

    if (decoder->state == BODY_WHOLE) {
        spool_finish(spool, buffer_slice(&decoder->trailers));
        client->reply.request_is_read = true;
    } else if (decoder->state == BODY_BAD) {
        abort_request(client, (struct flaw){400, decoder->why});
    } else if (had_content) {
        task_wake(&client->task);
    } else if (stream->at_end || stream->error) {
        exchange_cancel(client->exchange, "the client left before the end of its body");
    } else if (task_due(&client->task,
                        MAX(client->body_wanted_ms, stream->written_ms) + client->idle_ms)) {
        abort_request(client, (struct flaw){408, "the body was silent for timeouts.idle"});
    }
}

/* Looking for a reset right behind the request takes a system call. Most requests are answered
 * before that is due. */
static bool is_worth_watching(struct client *client)
{
    const struct stream *stream = &client->stream;
    return !stream->drained || task_due(&client->task, stream->read_ms + RESET_CHECK_MS);
}

/* Why the request is not worth going on with, or NULL. */
static const char *why_abandoned(struct client *client)
{
    struct stream *stream = &client->stream;
    if (exchange_is_finishing_upload(client->exchange))
        return NULL;
    if (stream->write_failed || (is_worth_watching(client) && stream_is_broken(stream)))
        return "the client's connection broke";
    if ((stream->at_end || stream->hung_up) &&
        client->engine->config->proxy.half_close == HALF_CLOSE_CANCEL)
        return "the client closed its side; see proxy.half_close";
    if (stream->out.len && task_due(&client->task, stream->written_ms + client->idle_ms))
        return "the client read nothing for timeouts.idle";
    return NULL;
}

static void end_exchange(struct client *client)
{
    struct stream *upstream = exchange_take_stream(client->exchange);
    body_decoder_fini(&client->decoder);
    buffer_clear(&client->content);
    if (upstream) {
        client_begin_tunnel(client, upstream);
        return;
    }
    exchange_free(client->exchange);
    client->exchange = NULL;
    client_enter(client, CLIENT_DRAINING);
}

bool client_serve(struct client *client)
{
    struct spool *spool = exchange_body(client->exchange);
    client->request.keep_alive &= !client->engine->shared->draining;
    stream_flush(&client->stream);
    if (spool && !spool_is_whole(spool))
        read_body(client, spool);
    else if (is_worth_watching(client))
        stream_fill(&client->stream, READ_AHEAD_BYTES);
    if (!exchange_run(client->exchange)) {
        const char *why = why_abandoned(client);
        if (!why)
            return false;
        exchange_cancel(client->exchange, why);
    }
    end_exchange(client);
    return true;
}
