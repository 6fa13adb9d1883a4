/* The life of a client connection, and how it ends. */
#include "client.h"

#include "retryd/call/canned.h"
#include "retryd/io/tls.h"
#include "retryd/os/sockets.h"

enum {
    /* Closing with unread input sends a reset, which can destroy a response on its way. So the
     * input is discarded until the client closes, pauses this long, or has had the longer time. */
    LINGER_PAUSE_MS = 2000,
    LINGER_MS = 30000,
};

/* The connection goes on as a new client, and this one is left with its upload. */
static void part_with_connection(struct client *client)
{
    struct stream *stream = &client->stream;
    const struct caller *caller = &client->caller;
    bool is_broken = stream->write_failed || stream->error;
    ++*client->counted_in;
    room_count_clients(+1);
    struct client *heir = client_new(
        client->worker,
        &(struct arrival){stream_give_up_socket(stream), caller->address, caller->listener,
                          .shard = caller->port_shard ? xstrdup(caller->port_shard) : NULL,
                          .is_anonymous = caller->is_anonymous, .is_late = client->is_late},
        client->counted_in);
    heir->caller.is_reused = true;
    buffer_move(&heir->stream.in, &stream->in, stream->in.len);
    (is_broken ? stream_mute : stream_suspect_input)(&heir->stream);
}

static bool serve(struct client *client)
{
    if (client_serve(client))
        return true;
    if (client_has_turned_elsewhere(client))
        part_with_connection(client);
    return false;
}

/* ---- Afterwards ---- */

static void discard_input(struct stream *stream)
{
    stream_fill(stream, SIZE_MAX);
    buffer_clear(&stream->in);
}

/* Whether there is no more input that is worth waiting for, just to discard it. */
static bool has_discarded_enough(struct client *client)
{
    const struct stream *stream = &client->stream;
    int64_t pause_ms = client->worker->shared->draining ? DRAIN_IDLE_MS : LINGER_PAUSE_MS;
    int64_t until_ms =
        MIN(MAX(client->since_ms, stream->read_ms) + pause_ms, client->since_ms + LINGER_MS);
    return stream->at_end || stream->error || task_due(&client->task, until_ms);
}

/* Discards the rest of a body that the server has not wanted. Returns false until the next request
 * has been reached, or the connection is to close. */
static bool skip_body(struct client *client)
{
    struct body_decoder *decoder = &client->decoder;
    stream_flush(&client->stream);
    stream_fill(&client->stream, READ_AHEAD_BYTES);
    body_decode(decoder, &client->stream.in, &client->content);
    if (client->content.len)
        task_wake(&client->task);
    buffer_clear(&client->content);
    client->reply.request_is_read = decoder->state == BODY_WHOLE;
    if (client->reply.request_is_read)
        return true;
    if (decoder->state == BODY_BAD || has_discarded_enough(client))
        client->reply.end = REPLY_CLOSE;
    return client->reply.end == REPLY_CLOSE;
}

static bool drain(struct client *client)
{
    struct stream *stream = &client->stream;
    if (client->reply.end == REPLY_KEEP_OPEN && !client->reply.request_is_read &&
        !skip_body(client))
        return false;
    enum reply_end end = client->reply.end;
    /* A client that is stuck sending would never get round to reading. */
    if (end != REPLY_KEEP_OPEN) {
        client_report_dropped_pipeline(client);
        client->request.keep_alive = false;
        discard_input(stream);
    }
    /* A reset must not overtake what has come before it, which may be a whole answer. */
    bool drained = stream_flush(stream) && (end != REPLY_RESET || stream_has_sent_all(stream));
    if (!drained && !task_timed_out(&client->task, stream->written_ms, client->idle_ms))
        return false;
    bool is_gone = stream->write_failed && !client_skip_to_next_write(client);
    stream_drop_pipe(stream);
    task_set_lane(&client->task, LANE_PROMPT);
    claim_release(&client->claim);
    body_decoder_fini(&client->decoder);
    request_fini(&client->request);
    client->head_has_begun = false;
    client->caller.is_reused = true;
    client->reset = !drained || end == REPLY_RESET;
    if (end != REPLY_KEEP_OPEN)
        affinity_fini(&client->affinity);
    if (client->reset || is_gone)
        client_enter(client, CLIENT_GONE);
    else
        client_enter(client, end == REPLY_KEEP_OPEN ? CLIENT_READING_HEAD : CLIENT_LINGERING);
    return true;
}

static bool linger(struct client *client)
{
    struct stream *stream = &client->stream;
    (client->reply.end == REPLY_CLOSE_ABRUPTLY ? stream_shut_socket : stream_shut)(stream);
    discard_input(stream);
    if (!has_discarded_enough(client))
        return false;
    client_enter(client, CLIENT_GONE);
    return true;
}

/* ---- Its life ---- */

static void client_free(struct client *client)
{
    client_end_transaction(client, DISPOSAL_CLOSE);
    stream_free(client->tunnel.upstream, client->reset);
    stream_fini(&client->stream, client->reset);
    body_decoder_fini(&client->decoder);
    request_fini(&client->request);
    free(client->scope);
    caller_fini(&client->caller);
    affinity_fini(&client->affinity);
    claim_release(&client->claim);
    idler_rise(&client->idler, client->task.loop);
    task_fini(&client->task);
    LIST_REMOVE(client, link);
    config_release(client->config);
    --*client->counted_in;
    room_count_clients(-1);
    free(client);
}

static bool evict(struct idler *idler)
{
    struct problem no_room = problem_of_no_room("retryd needs the room for other connections");
    struct client *client = CONTAINER_OF(idler, struct client, idler);
    struct stream *stream = &client->stream;
    bool is_leaving = client->state == CLIENT_LINGERING;
    /* An HTTP/2 client goes on sending as it reads. That would draw a reset, which destroys the
     * rest of its answer. */
    if (client->affinity.is_multiplexed &&
        (stream_has_queue(stream) || os_has_unacknowledged(stream->fd)))
        return false;
    if (client->claim.parts || stream_tls_is_queued(stream) ||
        (!is_leaving && (client->task.queued || stream_has_news(stream))))
        return false;
    if (client->state == CLIENT_READING_HEAD && client->head_has_begun)
        client_refuse(client, &no_room);
    else if (client->state == CLIENT_READING_HEAD)
        stream_shut(stream);
    client_close(client, &no_room);
    return true;
}

static void note_whether_idle(struct client *client)
{
    bool has_all = client->state == CLIENT_LINGERING && client->reply.request_is_read;
    if (client->claim.parts)
        idler_rise(&client->idler, client->task.loop);
    else
        idler_rest(&client->idler, client->task.loop, has_all ? IDLER_LEAVING : IDLER_CLIENT,
                   evict);
}

static void client_run(struct task *task)
{
    static bool (*const steps[CLIENT_GONE])(struct client *) = {
        [CLIENT_READING_HEAD] = client_read_head,
        [CLIENT_BEING_SERVED] = serve,
        [CLIENT_SPEAKING_HTTP2] = client_speak_http2,
        [CLIENT_DRAINING] = drain,
        [CLIENT_LINGERING] = linger,
        [CLIENT_SNIFFING] = client_sniff,
        [CLIENT_GREETING] = client_greet,
        [CLIENT_DIALLING] = client_await_dial,
        [CLIENT_RELAYING] = client_relay,
    };
    /* A pipeline of requests that need no upstream could otherwise keep the loop for ever. */
    enum { STEPS_PER_RUN = 16 };
    struct client *client = CONTAINER_OF(task, struct client, task);
    worker_follow_config(client->worker);
    worker_note_activity(client->worker);
    for (int count = 0; client->state != CLIENT_GONE; count++) {
        if (count == STEPS_PER_RUN)
            task_wake(task);
        if (count == STEPS_PER_RUN || !steps[client->state](client)) {
            note_whether_idle(client);
            return;
        }
    }
    /* Closing is costly, above all with TLS, so a crowd that leaves at once takes turns. A request
     * that is still under way cannot wait, since it would go on meanwhile. */
    if (task->lane == LANE_CLOSING || client->transaction) {
        client_free(client);
        return;
    }
    task_set_lane(task, LANE_CLOSING);
    task_wake(task);
}

/* A captured client has gone directly. So would Java have, which is therefore the way for one that
 * cannot be lent the parent's password. */
static bool skips_parent(const struct arrival *arrival, const struct wrapping *wrapping)
{
    if (!arrival->is_anonymous)
        return address_is_set(&arrival->target);
    struct address ours = address_of_socket(arrival->fd);
    return address_port(&ours) == wrapping->java_port;
}

struct client *client_new(struct worker *worker, const struct arrival *arrival,
                          _Atomic int64_t *count)
{
    struct client *client = xcalloc(sizeof *client);
    client->caller =
        (struct caller){arrival->listener, arrival->peer, address_is_set(&arrival->target),
                        .affinity = &client->affinity, .claim = &client->claim};
    client->caller.port_shard = arrival->shard;
    client->caller.is_anonymous = arrival->is_anonymous;
    client->caller.skips_parent = skips_parent(arrival, worker->shared->wrapping);
    client->is_late = arrival->is_late;
    client->worker = worker;
    task_init(&client->task, worker->task.loop, client_run);
    stream_init(&client->stream, arrival->fd, &client->task);
    client->affinity =
        (struct affinity){&client->task, client->caller.is_captured || worker->shared->wrapping,
                          .source = arrival->source};
    client->stream.may_hold_pipe = true;
    client_enter(client, CLIENT_READING_HEAD);
    LIST_INSERT_HEAD(&worker->clients, client, link);
    client->counted_in = count;
    if (client->caller.is_captured && arrival->upstream >= 0)
        affinity_keep_spare(&client->affinity, stream_new(arrival->upstream, &client->task));
    if (client->caller.is_captured)
        client_imply_connect(client, address_format(&arrival->target).text, IMPLIED_PLAIN);
    task_wake(&client->task);
    return client;
}

void client_close(struct client *client, const struct problem *problem)
{
    if (client->state == CLIENT_GONE) {
        client_free(client);
        return;
    }
    client->request.keep_alive = false;
    bool is_tunnel = client->state >= CLIENT_SNIFFING;
    /* A reset would destroy what the kernel has yet to deliver of a finished upload. */
    if (client->tunnel.upstream && client->tunnel.upstream->shut) {
        stream_free(client->tunnel.upstream, false);
        client->tunnel.upstream = NULL;
    }
    if (client->http2)
        client_abort_http2(client, problem);
    else if (client->transaction)
        client_abort_http1(client, problem);
    stream_suspect_input(&client->stream);
    discard_input(&client->stream);
    client->reset = !stream_flush(&client->stream) || client->reply.end == REPLY_RESET || is_tunnel;
    client_free(client);
}
