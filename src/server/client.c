#include "client.h"

#include "retryd/engine/tunnel.h"
#include "screen.h"

#include <ctype.h>

enum {
    READ_AHEAD_BYTES = 64 * 1024,
    /* Closing with unread input sends a reset, which can destroy a response on its way. So the
     * input is discarded until the client closes, pauses this long, or has had the longer time. */
    LINGER_PAUSE_MS = 2000,
    LINGER_MS = 30000,
};

static void enter(struct client *client, enum client_state state)
{
    client->state = state;
    client->since_ms = clock_now_ms();
}

static void refuse(struct client *client, const struct problem *problem)
{
    reply_init(&client->reply, &client->stream, &client->request, client->engine->pseudonym);
    exchange_refuse(client->engine, &client->reply, problem);
    enter(client, CLIENT_DRAINING);
}

/* After a flaw, nothing says where the next request would start. */
static void refuse_and_close(struct client *client, struct flaw flaw)
{
    struct problem problem = problem_from_flaw(flaw);
    client->request.keep_alive = false;
    refuse(client, &problem);
}

/* ---- Reading a head ---- */

static void begin_request(struct client *client, size_t head_length)
{
    struct request *request = &client->request;
    struct flaw flaw =
        request_parse(request, slice_first(buffer_slice(&client->stream.in), head_length));
    buffer_drop(&client->stream.in, head_length);
    if (flaw.status) {
        refuse_and_close(client, flaw);
        return;
    }
    struct problem problem = screen_request(request, client->engine->pseudonym);
    if (problem.status) {
        refuse(client, &problem);
        return;
    }
    if (!client->pool && request_authenticates_connection(request))
        client->pool = private_pool_new();
    body_decoder_init(&client->decoder, request->framing);
    reply_init(&client->reply, &client->stream, request, client->engine->pseudonym);
    client->exchange = exchange_new(client->engine, &client->reply, client->pool, &client->task);
    client->idle_ms = exchange_timeouts(client->exchange)->idle_ms;
    enter(client, CLIENT_BEING_SERVED);
    client->body_wanted_ms = client->since_ms;
    client->awaits_continue = request->expects_continue;
}

static void skip_blank_lines(struct buffer *in)
{
    struct slice rest = buffer_slice(in);
    while (slice_consume(&rest, "\r\n")) /* RFC 9112 2.2 */
        continue;
    buffer_drop(in, in->len - rest.len);
}

static bool read_head(struct client *client)
{
    const struct config *config = client->engine->config;
    struct stream *stream = &client->stream;
    size_t limit = (size_t)config->limits.max_header_bytes;
    client->idle_ms = config->policy.timeouts.idle_ms;
    stream_fill(stream, limit);
    skip_blank_lines(&stream->in);
    struct slice input = slice_first(buffer_slice(&stream->in), limit);
    if (input.len > 1 && !client->head_has_begun) {
        client->head_has_begun = true;
        client->since_ms = clock_now_ms();
    }
    size_t length = head_measure(input, &client->scanned);
    bool late = !length && task_due(&client->task,
                                    client->since_ms + config->policy.timeouts.client_header_ms);
    if (length)
        begin_request(client, length);
    else if (stream->error || (input.len == 0 && (stream->at_end || late)))
        enter(client, CLIENT_GONE);
    else if (input.len && input.ptr[0] != '\r' && !isgraph((unsigned char)input.ptr[0]))
        refuse_and_close(
            client,
            (struct flaw){
                400,
                "this is not HTTP; the proxy's own URL starts with http://, for HTTPS sites too"});
    else if (input.len == limit)
        refuse_and_close(client,
                         (struct flaw){431, "the head is larger than limits.max_header_size"});
    else if (stream->at_end)
        refuse_and_close(client, (struct flaw){400, "the connection ended within the head"});
    else if (late)
        refuse_and_close(client,
                         (struct flaw){408, "the head took longer than timeouts.client_header"});
    else
        return false;
    return true;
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
    struct buffer content = {0};
    if (!spool_has_room(spool)) {
        client->body_wanted_ms = FOREVER_MS;
        return;
    }
    stream_fill(stream, READ_AHEAD_BYTES);
    client->awaits_continue &=
        stream->in.len == 0 && !client->reply.continued && !client->reply.committed;
    body_decode(decoder, &stream->in, &content);
    if (content.len || client->awaits_continue || client->body_wanted_ms == FOREVER_MS)
        client->body_wanted_ms = clock_now_ms();
    spool_append(spool, &content);

    if (decoder->state == BODY_WHOLE) {
        spool_finish(spool, buffer_slice(&decoder->trailers));
        client->reply.request_is_read = true;
    } else if (decoder->state == BODY_BAD) {
        abort_request(client, (struct flaw){400, decoder->why});
    } else if (stream->at_end) {
        exchange_cancel(client->exchange, "the client left before the end of its body");
    } else if (task_due(&client->task,
                        MAX(client->body_wanted_ms, stream->written_ms) + client->idle_ms)) {
        abort_request(client, (struct flaw){408, "the body was silent for timeouts.idle"});
    }
}

/* Why the request is not worth going on with, or NULL. */
static const char *why_abandoned(struct client *client)
{
    struct stream *stream = &client->stream;
    if (stream_is_broken(stream))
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
    int socket = exchange_take_socket(client->exchange);
    if (socket >= 0) {
        client->upstream = xcalloc(sizeof *client->upstream);
        stream_init(client->upstream, socket, &client->task);
        client->idle_ms = exchange_timeouts(client->exchange)->tunnel_idle_ms;
        request_fini(&client->request);
    }
    exchange_free(client->exchange);
    client->exchange = NULL;
    body_decoder_fini(&client->decoder);
    enter(client, socket >= 0 ? CLIENT_TUNNELLING : CLIENT_DRAINING);
}

static bool serve(struct client *client)
{
    struct spool *spool = exchange_body(client->exchange);
    stream_flush(&client->stream);
    if (spool && !spool_is_whole(spool))
        read_body(client, spool);
    else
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

/* ---- Afterwards ---- */

static void discard_input(struct stream *stream)
{
    stream_fill(stream, SIZE_MAX);
    buffer_clear(&stream->in);
}

static bool drain(struct client *client)
{
    struct stream *stream = &client->stream;
    enum reply_end end = client->reply.end;
    /* A client that is stuck sending would never get round to reading. */
    if (end != REPLY_KEEP_OPEN)
        discard_input(stream);
    bool drained = stream_flush(stream);
    if (!drained && !task_due(&client->task, stream->written_ms + client->idle_ms))
        return false;
    request_fini(&client->request);
    client->head_has_begun = false;
    client->reset = !drained || end == REPLY_RESET;
    if (client->reset || stream->write_failed)
        enter(client, CLIENT_GONE);
    else
        enter(client, end == REPLY_KEEP_OPEN ? CLIENT_READING_HEAD : CLIENT_LINGERING);
    return true;
}

static bool linger(struct client *client)
{
    struct stream *stream = &client->stream;
    stream_shut(stream);
    discard_input(stream);
    int64_t until_ms =
        MIN(MAX(client->since_ms, stream->read_ms) + LINGER_PAUSE_MS, client->since_ms + LINGER_MS);
    if (!stream->at_end && !stream->error && !task_due(&client->task, until_ms))
        return false;
    enter(client, CLIENT_GONE);
    return true;
}

static bool relay_tunnel(struct client *client)
{
    enum tunnel_state state = tunnel_run(&client->stream, client->upstream, client->idle_ms);
    if (state == TUNNEL_OPEN)
        return false;
    client->reset = state == TUNNEL_BROKEN;
    enter(client, CLIENT_GONE);
    return true;
}

/* ---- Its life ---- */

static void client_free(struct client *client)
{
    if (client->upstream)
        stream_fini(client->upstream, client->reset);
    free(client->upstream);
    stream_fini(&client->stream, client->reset);
    request_fini(&client->request);
    private_pool_free(client->pool);
    task_fini(&client->task);
    LIST_REMOVE(client, link);
    client->list->count--;
    client->engine->connections--;
    free(client);
}

static void client_run(struct task *task)
{
    static bool (*const steps[CLIENT_GONE])(struct client *) = {
        [CLIENT_READING_HEAD] = read_head,  [CLIENT_BEING_SERVED] = serve,
        [CLIENT_DRAINING] = drain,          [CLIENT_LINGERING] = linger,
        [CLIENT_TUNNELLING] = relay_tunnel,
    };
    /* A pipeline of requests that need no upstream could otherwise keep the loop for ever. */
    enum { STEPS_PER_RUN = 16 };
    struct client *client = CONTAINER_OF(task, struct client, task);
    for (int count = 0; client->state != CLIENT_GONE; count++) {
        if (count == STEPS_PER_RUN)
            task_wake(task);
        if (count == STEPS_PER_RUN || !steps[client->state](client))
            return;
    }
    client_free(client);
}

struct client *client_new(struct engine *engine, struct client_list *list, int fd)
{
    struct client *client = xcalloc(sizeof *client);
    client->engine = engine;
    task_init(&client->task, engine->loop, client_run);
    stream_init(&client->stream, fd, &client->task);
    enter(client, CLIENT_READING_HEAD);
    client->list = list;
    LIST_INSERT_HEAD(&list->members, client, link);
    list->count++;
    engine->connections++;
    task_wake(&client->task);
    return client;
}

void client_turn_away(struct client *client, const struct problem *problem)
{
    refuse(client, problem);
}

void client_close(struct client *client, const struct problem *problem)
{
    if (client->exchange) {
        client->request.keep_alive = false;
        exchange_abort(client->exchange, problem);
        end_exchange(client);
    }
    client->stream.readable = true;
    discard_input(&client->stream);
    client->reset = !stream_flush(&client->stream) || client->reply.end == REPLY_RESET ||
                    client->state == CLIENT_TUNNELLING;
    client_free(client);
}
