#include "private.h"

enum {
    /* How long the last GOAWAY waits for streams that the client has begun before the first. */
    WARNING_MS = 1000,
    MAX_CREDIT = 2 * MAX_CLIENT_STREAMS,
    MS_PER_CREDIT = 2,
    MAX_CONTINUATIONS = 64,
    MAX_HELD_PINGS = 64,
    PING_BYTES = 8,
    MAX_QUEUED_FRAMES = 8 * MAX_CLIENT_STREAMS,
};

static void set_callbacks(nghttp2_session_callbacks *callbacks)
{
    http2_set_request_callbacks(callbacks);
    http2_set_reply_callbacks(callbacks);
}

static void begin_connection(struct client *client)
{
    /* Without ENABLE_CONNECT_PROTOCOL, a browser opens its WebSockets on HTTP/1.1 (RFC 8441 3). */
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MAX_CLIENT_STREAMS},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, (uint32_t)client->config->limits.max_header_bytes},
    };
    struct http2_connection *connection = client->http2 = xmalloc(sizeof *connection);
    *connection = (struct http2_connection){client, .since_ms = clock_now_ms(),
                                            .credit = MAX_CREDIT, .credited_ms = clock_now_ms()};
    nghttp2_option *options = http2_options_new();
    /* MAX_QUEUED_FRAMES takes the place of nghttp2's limit. */
    nghttp2_option_set_max_outbound_ack(options, SIZE_MAX);
    nghttp2_option_set_no_auto_ping_ack(options, 1);
    connection->library =
        http2_library_new((struct http2_role){nghttp2_session_server_new3, set_callbacks, settings,
                                              COUNT_OF(settings)},
                          options, connection);
    client->affinity.is_multiplexed = client->caller.is_reused = true;
}

/* Marks the connection as finished. Each stream then ends in its own task. */
static void finish(struct http2_connection *connection, const char *why)
{
    connection->state = HTTP2_FINISHED;
    for (struct http2_stream *stream = LIST_FIRST(&connection->streams); stream;
         stream = LIST_NEXT(stream, link)) {
        stream->why_left = stream->is_closed ? stream->why_left : why;
        stream->is_orphan |= !stream->is_closed && stream->has_ended;
        stream->is_closed = true;
        task_wake(&stream->task);
    }
}

static void hang_up(struct http2_connection *connection, uint32_t code, const char *why)
{
    struct client *client = connection->client;
    nghttp2_submit_goaway(connection->library, NGHTTP2_FLAG_NONE,
                          nghttp2_session_get_last_proc_stream_id(connection->library), code,
                          (const uint8_t *)why, strlen(why));
    /* The GOAWAY is queued behind all the answers to a flood of frames. */
    while (http2_send(connection->library, &client->stream) && !stream_has_queue(&client->stream) &&
           nghttp2_session_get_outbound_queue_size(connection->library))
        continue;
    finish(connection, why);
}

static const char *why_excessive(struct http2_connection *connection)
{
    int64_t earned = (clock_now_ms() - connection->credited_ms) / MS_PER_CREDIT;
    if (connection->credit < 0)
        return "the client sends too many resets, pings, settings or empty frames";
    connection->credit = MIN(connection->credit + earned, MAX_CREDIT);
    connection->credited_ms += earned * MS_PER_CREDIT;
    if (connection->continuations > MAX_CONTINUATIONS)
        return "a head has more than 64 CONTINUATION frames";
    if (nghttp2_session_get_outbound_queue_size(connection->library) > MAX_QUEUED_FRAMES)
        return "the client reads none of the frames that it asks for";
    int64_t patience_ms = connection->client->config->policy.timeouts.client_header_ms;
    const struct http2_stream *newest = LIST_FIRST(&connection->streams);
    if (newest && newest->state == STREAM_ARRIVING &&
        task_timed_out(&connection->client->task, newest->reply.moved_ms, patience_ms))
        return "a head took longer than timeouts.client_header";
    return NULL;
}

/* What was decided when the connection began, such as whether to intercept it, may have changed. */
static bool is_to_leave(struct http2_connection *connection)
{
    struct client *client = connection->client;
    struct rupture ending = client_server_ending(client);
    connection->server_code = ending.code;
    return ending.kind || client->worker->shared->draining ||
           client->config != client->worker->config ||
           (LIST_EMPTY(&connection->streams) && !client->affinity.is_exclusive &&
            task_due(&client->task,
                     connection->since_ms + client->config->policy.timeouts.client_header_ms));
}

/* GOAWAY goes in two steps, so that no stream under way is refused (RFC 9113 6.8). */
static void leave_when_due(struct http2_connection *connection)
{
    nghttp2_session *library = connection->library;
    if (connection->state == HTTP2_SERVING && is_to_leave(connection)) {
        nghttp2_submit_shutdown_notice(library);
        connection->state = HTTP2_WARNING;
        connection->since_ms = clock_now_ms();
    }
    if (connection->state == HTTP2_WARNING &&
        (connection->warning_was_heard ||
         task_due(&connection->client->task, connection->since_ms + WARNING_MS))) {
        /* These words make a gRPC client ping less often (gRFC A8). */
        bool is_rebuked = connection->server_code == NGHTTP2_ENHANCE_YOUR_CALM;
        struct slice words = is_rebuked ? SLICE("too_many_pings") : SLICE("");
        nghttp2_submit_goaway(library, NGHTTP2_FLAG_NONE,
                              nghttp2_session_get_last_proc_stream_id(library),
                              is_rebuked ? NGHTTP2_ENHANCE_YOUR_CALM : NGHTTP2_NO_ERROR,
                              (const uint8_t *)words.ptr, words.len);
        connection->state = HTTP2_LEAVING;
    }
}

/* A ping asks whether the server lives, so its answer waits for a sign of that. */
static void answer_pings(struct http2_connection *connection, size_t old_bytes)
{
    struct affinity *affinity = &connection->client->affinity;
    struct buffer *pings = &connection->pings;
    if (pings->len > old_bytes)
        affinity_ping(affinity);
    while (pings->len > (affinity_awaits_pong(affinity) ? MAX_HELD_PINGS * PING_BYTES : 0)) {
        nghttp2_submit_ping(connection->library, NGHTTP2_FLAG_ACK,
                            (const uint8_t *)buffer_slice(pings).ptr);
        buffer_drop(pings, PING_BYTES);
    }
}

static const char *why_gone(struct client *client)
{
    struct stream *stream = &client->stream;
    if (link_is_torn(client->caller.link, SIDE_CLIENT))
        return "the test rig's network went offline";
    /* The writes among its unread requests would have arrived directly. */
    if (stream->error || (stream->write_failed && !stream_may_read(stream)))
        return "the client's connection broke";
    if (stream_has_queue(stream) &&
        task_timed_out(&client->task, stream->written_ms, client->idle_ms))
        return "the client read nothing for timeouts.idle";
    return NULL;
}

static void exchange_frames(struct http2_connection *connection)
{
    struct client *client = connection->client;
    size_t old_ping_bytes = connection->pings.len;
    int error = http2_receive(connection->library, &client->stream);
    answer_pings(connection, old_ping_bytes);
    const char *why = error ? nghttp2_strerror(error) : why_excessive(connection);
    if (why) {
        hang_up(connection, error ? NGHTTP2_PROTOCOL_ERROR : NGHTTP2_ENHANCE_YOUR_CALM, why);
        return;
    }
    leave_when_due(connection);
    bool is_sound = http2_send(connection->library, &client->stream);
    why = why_gone(client);
    client->reset = why != NULL;
    if (why || client->stream.at_end)
        finish(connection, why ? why : "the client closed its connection");
    else if (!is_sound || http2_is_over(connection->library))
        finish(connection, "the client's HTTP/2 connection ended with an error");
}

static void free_connection(struct client *client)
{
    nghttp2_session_del(client->http2->library);
    buffer_clear(&client->http2->pings);
    free(client->http2);
    client->http2 = NULL;
}

bool client_speak_http2(struct client *client)
{
    if (!client->http2)
        begin_connection(client);
    struct http2_connection *connection = client->http2;
    if (connection->state != HTTP2_FINISHED)
        exchange_frames(connection);
    if (connection->state != HTTP2_FINISHED || !LIST_EMPTY(&connection->streams))
        return false;
    free_connection(client);
    client->reply = (struct reply){.end = REPLY_CLOSE};
    client_enter(client, client->reset ? CLIENT_GONE : CLIENT_DRAINING);
    return true;
}

void client_abort_http2(struct client *client, const struct problem *problem)
{
    struct http2_connection *connection = client->http2;
    for (struct http2_stream *stream = LIST_FIRST(&connection->streams); stream;
         stream = LIST_NEXT(stream, link))
        http2_stream_abort(stream, problem);
    if (connection->state != HTTP2_FINISHED) {
        http2_send(connection->library, &client->stream);
        hang_up(connection, NGHTTP2_NO_ERROR, problem->explanation);
    }
    while (!LIST_EMPTY(&connection->streams))
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow LIST_REMOVE's new head
        http2_stream_free(LIST_FIRST(&connection->streams));
    free_connection(client);
}

bool client_has_streams(const struct client *client)
{
    return !LIST_EMPTY(&client->http2->streams);
}

bool client_has_left_a_stream(const struct client *client)
{
    for (const struct http2_stream *stream = LIST_FIRST(&client->http2->streams); stream;
         stream = LIST_NEXT(stream, link))
        if (stream->is_closed && stream->transaction &&
            transaction_is_being_delivered(stream->transaction))
            return true;
    return false;
}

int64_t client_streams_moved_ms(const struct client *client)
{
    int64_t moved_ms = 0;
    for (const struct http2_stream *stream = LIST_FIRST(&client->http2->streams); stream;
         stream = LIST_NEXT(stream, link))
        if (stream->transaction)
            moved_ms = MAX(moved_ms, stream->transaction->progress.upload_moved_ms);
    return moved_ms;
}
