#include "private.h"

#include "retryd/call/problem.h"

/* A reset would be CANCELLED to a gRPC client, so its own timer is to come first. */
enum { DEADLINE_GRACE_MS = 250 };

/* ---- Endings ---- */

/* A malformed stream gets a transaction too, so that it has a record. */
static struct transaction *transaction_of(struct http2_stream *stream)
{
    if (!stream->transaction)
        stream->transaction = transaction_new(stream->connection->client->worker, stream->config,
                                              &stream->request, &stream->caller, &stream->task);
    return stream->transaction;
}

static void end_transaction(struct http2_stream *stream, enum disposal disposal)
{
    transaction_free(stream->transaction, disposal);
    stream->transaction = NULL;
    stream->state = STREAM_CLOSING;
}

static void stop(struct http2_stream *stream, enum outcome outcome, const char *why)
{
    transaction_stop(transaction_of(stream), outcome, why);
    end_transaction(stream, DISPOSAL_CLOSE);
}

/* ---- Letting it in ---- */

static void read_head(struct http2_stream *stream)
{
    struct client *client = stream->connection->client;
    struct request *request = &stream->request;
    bool has_no_body =
        stream->has_ended && !stream->received && !fields_packed(&stream->trailers).len;
    struct flaw flaw = http2_read_request(request, &stream->fields, has_no_body);
    if (flaw.status == 400 && !stream->head_is_too_large) {
        stream->why_malformed = flaw.why;
        http2_reply_reset(stream, NGHTTP2_PROTOCOL_ERROR);
        return;
    }
    if (!flaw.status && request->head.target.len) /* Too large a head may have lost it. */
        flaw = request_interpret(request, client->scope);
    if (stream->head_is_too_large)
        flaw = (struct flaw){
            431, "the head is larger than limits.max_header_size, or has more than 1000 headers"};
    transaction_let_in(transaction_of(stream), flaw);
    client->caller.has_logged_in |= stream->caller.has_logged_in;
    stream->state = STREAM_SERVED;
}

/* A request with a length of 0 waits for END_STREAM, since an HTTP/1 hop would take it as whole. */
static bool awaits_end(struct http2_stream *stream)
{
    struct transaction *transaction = stream->transaction;
    if (stream->has_ended || framing_has_content(stream->request.framing))
        return false;
    if (task_timed_out(&stream->task, transaction->order.started_ms, transaction->idle_ms))
        transaction_abort(transaction, problem_from_flaw(SILENT_BODY));
    return !transaction->is_aborted;
}

/* ---- Serving it ---- */

static void reopen_window(struct http2_stream *stream)
{
    struct http2_connection *connection = stream->connection;
    size_t count = stream->owed;
    stream->owed = 0;
    if (count && !stream->has_ended && !stream->is_closed &&
        flow_window_reopen(&stream->window, connection->library, stream->id, count))
        task_wake(&connection->client->task);
}

static void take_body(struct http2_stream *stream)
{
    struct framing framing = stream->request.framing;
    size_t before = stream->content.len;
    /* An HTTP/1 hop would go by the length, so the last bytes wait for END_STREAM. */
    bool holds_back =
        !stream->has_ended && framing.kind == FRAMING_LENGTH && stream->received >= framing.length;
    bool has_room =
        transaction_upload(stream->transaction, holds_back ? &(struct buffer){0} : &stream->content,
                           stream->has_ended ? &stream->trailers : NULL, stream->reply.moved_ms);
    stream->owed += before - stream->content.len;
    if (has_room)
        reopen_window(stream);
}

static void pass_events(struct http2_stream *stream)
{
    struct transaction *transaction = stream->transaction;
    struct call_event event = NO_EVENT;
    do {
        bool follows_data = event.kind == EVENT_DATA;
        event = transaction_next(transaction, http2_reply_demand(stream));
        /* Directly, an answer that streams on would meet a reset. */
        if (stream->is_orphan && follows_data && event.kind < EVENT_END) {
            stop(stream, OUTCOME_CANCELLED, stream->why_left);
            return;
        }
        if (stream->is_orphan && event.kind == EVENT_DATA)
            buffer_clear(event.data);
        http2_reply_write(stream, event);
        if (event.kind == EVENT_END && event.is_abrupt)
            record_set_detail(
                &transaction->record,
                "its body ended with the connection and no close_notify, so the stream was reset");
        if (event.kind >= EVENT_END)
            transaction_record(transaction);
    } while (event.kind && event.kind <= EVENT_END);
    if (event.kind)
        end_transaction(stream, DISPOSAL_KEEP);
}

void http2_stream_abort(struct http2_stream *stream, const struct problem *problem)
{
    if (stream->state <= STREAM_ARRIVED) {
        http2_reply_reset(stream, NGHTTP2_REFUSED_STREAM);
    } else if (stream->state == STREAM_SERVED) {
        transaction_abort(stream->transaction, *problem);
        pass_events(stream);
    }
}

static bool is_unread_for_too_long(struct http2_stream *stream)
{
    return task_timed_out(&stream->task, stream->reply.moved_ms, stream->idle_ms);
}

static void serve(struct http2_stream *stream)
{
    static const struct problem too_late = {504,
                                            "Deadline Exceeded",
                                            "http_response_timeout",
                                            "the call has outlasted grpc-timeout or Retryd-Timeout",
                                            ADVICE_TIME,
                                            .reason = REASON_DEADLINE,
                                            .is_past_deadline = true};
    const struct order *order = &stream->transaction->order;
    if (awaits_end(stream) || !transaction_start(stream->transaction))
        return;
    stream->idle_ms = stream->transaction->idle_ms;
    if (stream->is_orphan)
        buffer_clear(&stream->reply.body); /* or it would pause the call */
    if (transaction_awaits_body(stream->transaction))
        take_body(stream);
    pass_events(stream);
    if (!stream->transaction)
        return;
    if (stream->reply.body.len && is_unread_for_too_long(stream)) {
        http2_reply_reset(stream, NGHTTP2_INTERNAL_ERROR);
        stop(stream, OUTCOME_CANCELLED, "the client read nothing for timeouts.idle");
    } else if (order->traits.grpc &&
               task_due(&stream->task, order->started_ms + order->request->timeout_ms +
                                           (stream->reply.committed ? DEADLINE_GRACE_MS : 0))) {
        http2_stream_abort(stream, &too_late);
    }
}

/* The call is over, and what it has given is on its way. */
static void close_when_sent(struct http2_stream *stream)
{
    const struct http2_reply *reply = &stream->reply;
    stream->owed += stream->content.len;
    reopen_window(stream);
    buffer_clear(&stream->content);
    if (reply->end_is_sent) /* RFC 9113 8.1: the rest of the request is not needed */
        http2_reply_reset(stream, NGHTTP2_NO_ERROR);
    else if (reply->is_cut && reply->head_is_sent && reply->body.len == 0)
        http2_reply_reset(stream, reply->cut_code);
    else if (is_unread_for_too_long(stream))
        http2_reply_reset(stream, NGHTTP2_INTERNAL_ERROR);
}

/* ---- Its life ---- */

static void stop_if_abandoned(struct http2_stream *stream)
{
    /* The client has its answer, and the rest of the upload goes on from the spool. */
    bool is_lingering =
        stream->transaction && stream->transaction->is_on_record && stream->has_ended;
    if (stream->why_malformed && stream->state <= STREAM_ARRIVED && !stream->request.head.bytes)
        http2_read_request(&stream->request, &stream->fields, false); /* for the record */
    if (stream->why_malformed)
        stop(stream, OUTCOME_REJECTED, stream->why_malformed);
    else if (stream->is_closed && stream->state <= STREAM_ARRIVED)
        stream->state = STREAM_CLOSING;
    else if (stream->is_closed && !is_lingering &&
             !(stream->is_orphan && transaction_outlives_client(stream->transaction)))
        stop(stream, OUTCOME_CANCELLED, stream->why_left);
}

static void run(struct task *task)
{
    struct http2_stream *stream = CONTAINER_OF(task, struct http2_stream, task);
    bool is_wanted = (!stream->is_closed || stream->is_orphan) && !stream->why_malformed;
    if (stream->state == STREAM_ARRIVED && is_wanted)
        read_head(stream);
    /* An orphan is served first, since whether it goes on depends on how far it has come. */
    if (stream->state == STREAM_SERVED && stream->is_orphan && !stream->why_malformed)
        serve(stream);
    if (stream->state != STREAM_CLOSING)
        stop_if_abandoned(stream);
    if (stream->state == STREAM_SERVED && !stream->is_orphan)
        serve(stream);
    if (stream->state == STREAM_CLOSING && stream->is_closed)
        http2_stream_free(stream);
    else if (stream->state == STREAM_CLOSING)
        close_when_sent(stream);
}

struct http2_stream *http2_stream_new(struct http2_connection *connection, int32_t id)
{
    struct client *client = connection->client;
    struct http2_stream *stream = xmalloc(sizeof *stream);
    *stream = (struct http2_stream){
        .connection = connection,
        .id = id,
        .config = config_hold(client->worker->config),
        .caller = client->caller,
        .check = {MESSAGE_REQUEST},
        .window = {NGHTTP2_INITIAL_WINDOW_SIZE},
        .idle_ms = client->idle_ms,
        .reply = {.moved_ms = clock_now_ms(), .cut_code = NGHTTP2_INTERNAL_ERROR},
    };
    stream->caller.user = client->caller.user ? xstrdup(client->caller.user) : NULL;
    stream->caller.shard = client->caller.shard ? xstrdup(client->caller.shard) : NULL;
    stream->caller.port_shard =
        client->caller.port_shard ? xstrdup(client->caller.port_shard) : NULL;
    stream->caller.claim = &stream->claim;
    stream->caller.shared_claim = &client->claim;
    stream->caller.link = NULL;
    stream->caller.is_reused = id > 1;
    task_init(&stream->task, client->task.loop, run);
    LIST_INSERT_HEAD(&connection->streams, stream, link);
    return stream;
}

void http2_stream_free(struct http2_stream *stream)
{
    struct http2_connection *connection = stream->connection;
    LIST_REMOVE(stream, link);
    if (LIST_EMPTY(&connection->streams)) {
        connection->since_ms =
            connection->state == HTTP2_SERVING ? clock_now_ms() : connection->since_ms;
        claim_release(&connection->client->claim);
        task_wake(&connection->client->task);
    }
    claim_release(&stream->claim);
    flow_window_fini(&stream->window);
    caller_fini(&stream->caller);
    field_list_clear(&stream->fields);
    buffer_clear(&stream->content);
    fields_clear(&stream->trailers);
    http2_reply_fini(&stream->reply);
    request_fini(&stream->request);
    config_release(stream->config);
    task_fini(&stream->task);
    recycle(stream);
}
