/* Serving a request: its body goes into the order, and the call's events go to the client. */
#include "client.h"

#include "retryd/call/problem.h"
#include "retryd/classify/traits.h"

enum { RESET_CHECK_MS = 1000 };

static void drop_request(struct client *client, const char *why)
{
    transaction_stop(client->transaction, OUTCOME_CANCELLED, why);
    client_end_transaction(client, DISPOSAL_CLOSE);
    client_enter(client, CLIENT_DRAINING);
}

static void cancel(struct client *client, const char *why)
{
    if (!client->transaction->is_on_record)
        reply_cut(&client->reply);
    drop_request(client, why);
}

/* Returns false if the client has ended its input within the body. */
static bool read_body(struct client *client)
{
    struct transaction *transaction = client->transaction;
    struct stream *stream = &client->stream;
    struct body_decoder *decoder = &client->decoder;
    struct buffer *content = &client->content;
    client_clear_way_for_next_request(client);
    bool has_room = spool_has_room(transaction->order.body);
    if (has_room)
        stream_fill(stream, content->len ? 1 : READ_AHEAD_BYTES);
    if (has_room && content->len == 0)
        body_decode(decoder, &stream->in, content);
    bool had_content = content->len > 0;
    bool has_ended = stream->at_end || stream->error; /* which is no silence */
    transaction_upload(transaction, content,
                       decoder->state == BODY_WHOLE ? &decoder->trailers : NULL,
                       has_ended ? clock_now_ms() : stream->written_ms);
    client->reply.request_is_read = spool_is_whole(transaction->order.body);
    if (content->len || !has_room || client->reply.request_is_read)
        return true;
    if (decoder->state == BODY_BAD)
        transaction_abort(transaction, problem_from_flaw((struct flaw){400, decoder->why}));
    else if (had_content)
        task_wake(&client->task);
    else
        return !has_ended;
    return true;
}

/* Looking for a reset right behind the request takes a system call. Most requests are answered
 * before that is due. */
static bool is_worth_watching(struct client *client)
{
    const struct stream *stream = &client->stream;
    return !stream->drained || task_due(&client->task, stream->read_ms + RESET_CHECK_MS);
}

/* Returns why the request is not worth going on with, or NULL. */
static const char *why_abandoned(struct client *client)
{
    struct stream *stream = &client->stream;
    /* The client has its answer, and the rest of the upload goes on from the spool. */
    if (client->transaction->is_on_record)
        return NULL;
    if (stream->write_failed || (is_worth_watching(client) && stream_is_broken(stream)))
        return "the client's connection broke";
    if ((stream->at_end || stream->hung_up) && client_means_to_leave(client))
        return "the client closed its side; see proxy.half_close";
    if (stream_is_full(stream) &&
        task_timed_out(&client->task, stream->written_ms, client->idle_ms))
        return "the client read nothing for timeouts.idle";
    return NULL;
}

/* Whether the connection has been reset before the end of the answer. Directly, that destroys what
 * the client's kernel has yet to send. */
static bool has_aborted(struct client *client)
{
    return !client->transaction->is_on_record && stream_is_broken(&client->stream);
}

/* Whether the request has had to wait, and is not at its server now. */
static bool is_held_up(const struct progress *progress)
{
    return progress->has_waited && (progress->attempts_begun == progress->attempts_ended ||
                                    !delivery_may_have_left(&progress->delivery));
}

/* The client has left, with a write behind this request. Writes take effect in order, so that one
 * waits for the answer to another. If this request cannot reach its server, none would have
 * directly, and the client may send them all again. */
static void make_way(struct client *client, const char *why)
{
    const struct progress *progress = &client->transaction->progress;
    bool is_answered = progress->was_answered || client->reply.committed;
    if (is_answered || (!is_held_up(progress) && method_is_safe(client->request.head.method))) {
        stream_mute(&client->stream);
        client->reply.end = REPLY_KEEP_OPEN;
        drop_request(client, why);
    } else if (is_held_up(progress) ||
               task_timed_out(&client->task, client->since_ms, client->idle_ms)) {
        cancel(client, why);
    }
}

/* `upstream` is NULL after a CONNECT. */
static void begin_tunnel(struct client *client, struct stream *upstream)
{
    client->tunnel = (struct tunnel){&client->stream, upstream,
                                     client->transaction->order.policy->timeouts.tunnel_idle_ms};
    client->head_has_begun = false;
    affinity_let_go(&client->affinity);
    client_enter(client, upstream || client->transaction->order.is_left_alone ? CLIENT_DIALLING
                                                                              : CLIENT_SNIFFING);
}

static void take_last_event(struct client *client, struct call_event event)
{
    if (event.kind == EVENT_TUNNEL) {
        begin_tunnel(client, event.stream);
        return;
    }
    /* Directly, a failure would have ended what the client has left behind it too. */
    if (event.kind == EVENT_FAILURE && client->reply.end == REPLY_KEEP_OPEN &&
        why_abandoned(client))
        client->reply.end = REPLY_CLOSE;
    transaction_record(client->transaction);
    client_end_transaction(client, DISPOSAL_KEEP);
    client_enter(client, CLIENT_DRAINING);
}

/* Whether an answer that came now would leave no place for another request. A client that still
 * awaits its 100 may send the body or not (RFC 9110 10.1.1). */
static bool is_last_request(struct client *client)
{
    if (!client->reply.request_is_read)
        return client->transaction->awaits_continue || client->worker->shared->draining;
    return client->worker->shared->draining && !client_has_left_a_pipeline(client);
}

/* Returns whether the client has moved on. */
static bool pass_events(struct client *client)
{
    struct transaction *transaction = client->transaction;
    /* It takes two pieces a turn, so that a fast download holds nobody up. */
    for (int pieces = 0; pieces < 2;) {
        bool is_last = is_last_request(client);
        struct call_event event = transaction_next(transaction, reply_demand(&client->reply));
        client->reply.must_close |= is_last && event.kind >= EVENT_HEAD;
        reply_write(&client->reply, event, &transaction->record);
        pieces += event.kind == EVENT_DATA;
        if (event.kind == EVENT_END && client->request.is_connect)
            begin_tunnel(client, NULL);
        else if (event.kind == EVENT_END)
            transaction_record(transaction);
        else if (event.kind > EVENT_END)
            take_last_event(client, event);
        /* The upload may now run ahead. */
        if (event.kind == EVENT_END && !client->reply.request_is_read)
            task_wake(&client->task);
        if (!event.kind || client->state != CLIENT_BEING_SERVED)
            return event.kind != EVENT_NONE;
    }
    task_wake(&client->task);
    return false;
}

bool client_serve(struct client *client)
{
    if (!transaction_start(client->transaction))
        return false;
    idler_rise(&client->idler, client->task.loop);
    client->idle_ms = client->transaction->idle_ms;
    stream_flush(&client->stream);
    bool is_unfinished = false;
    if (transaction_awaits_body(client->transaction))
        is_unfinished = !read_body(client);
    else if (is_worth_watching(client))
        client_read_ahead(client);
    if (pass_events(client))
        return true;
    if (is_unfinished) {
        if (has_aborted(client) || !transaction_has_more_to_send(client->transaction))
            cancel(client, "the client left before the end of its body");
        return client->state != CLIENT_BEING_SERVED;
    }
    const char *why = why_abandoned(client);
    if (!why || (!(client->reply.committed && has_aborted(client)) &&
                 transaction_outlives_client(client->transaction)))
        return false;
    (client_skip_to_next_write(client) ? make_way : cancel)(client, why);
    return client->state != CLIENT_BEING_SERVED;
}

void client_abort_http1(struct client *client, const struct problem *problem)
{
    transaction_abort(client->transaction, *problem);
    pass_events(client);
}
