#include "reply.h"

#include "retryd/call/problem.h"
#include "retryd/http/rebase.h"
#include "retryd/http1/body.h"

#include <inttypes.h>

enum { SMALL_BODY_BYTES = 4096 };

void reply_init(struct reply *reply, struct stream *stream, const struct request *request,
                const char *pseudonym)
{
    *reply = (struct reply){
        .stream = stream,
        .request = request,
        .pseudonym = pseudonym,
        .request_is_read = !framing_has_content(request->framing),
        .end = REPLY_CLOSE,
    };
}

static bool client_speaks_1_1(const struct reply *reply)
{
    return reply->request->head.minor_version > 0;
}

static void write_field(struct reply *reply, struct field_writer *writer, const struct field *field)
{
    struct buffer *out = &reply->stream->out;
    if (!field_needs_rebasing(field, reply->request)) {
        field_writer_add(writer, field);
        return;
    }
    field_writer_flush(writer);
    buffer_printf(out, "%.*s: ", SLICE_ARG(field->name));
    field_write_rebased(out, field, reply->request);
    buffer_add_text(out, "\r\n");
}

static bool stays_http_1_0(const struct reply *reply, const struct head *head)
{
    return reply->mirrors_server && head->minor_version == 0 && reply->framing != FRAMING_CHUNKED;
}

static void write_forwarded_head(struct reply *reply, const struct head *head)
{
    struct buffer *out = &reply->stream->out;
    buffer_add_text(out, stays_http_1_0(reply, head) ? "HTTP/1.0 " : "HTTP/1.1 ");
    buffer_add_number(out, head->status);
    buffer_add_text(out, " ");
    buffer_add(out, head->phrase);
    buffer_add_text(out, "\r\n");
    struct field_writer writer = {out};
    FOR_EACH_FIELD (field, head)
        if (response_passes_on(head, field))
            write_field(reply, &writer, field);
    field_writer_flush(&writer);
    head_write_via(head, reply->pseudonym, out);
}

/* Says whether the connection stays open, in the server's own words where those hold. */
static void write_persistence(struct reply *reply, const struct response *response, bool keep_open)
{
    struct buffer *out = &reply->stream->out;
    bool keeps_version = response->head.minor_version > 0 || stays_http_1_0(reply, &response->head);
    if (reply->mirrors_server && keep_open != response_ends_connection(response) &&
        client_speaks_1_1(reply) && keeps_version)
        head_write_persistence(&response->head, out);
    else if (!keep_open)
        buffer_add_text(out, "Connection: close\r\n");
    else if (!client_speaks_1_1(reply))
        buffer_add_text(out, "Connection: keep-alive\r\n");
}

static void end_final_head(struct reply *reply, const struct response *response,
                           const struct record *record)
{
    struct buffer *out = &reply->stream->out;
    buffer_add_text(out, "Retryd-Attempts: ");
    buffer_add_number(out, record->attempt_count);
    buffer_add_text(out, "\r\n");
    if (record->reason != REASON_NONE)
        buffer_printf(out, "Retryd-Reason: %s\r\n", reason_name(record->reason));
    /* After a refused CONNECT, whatever the client sent ahead is not a request. */
    bool keep_open = reply->request->keep_alive && !reply->must_close &&
                     reply->framing != FRAMING_CLOSE && !reply->request->is_connect;
    write_persistence(reply, response, keep_open);
    buffer_add_text(out, "\r\n");
    reply->end = keep_open ? REPLY_KEEP_OPEN : REPLY_CLOSE;
    reply->committed = true;
}

static void write_interim(struct reply *reply, const struct head *head)
{
    /* RFC 9110 15.2: none to an HTTP/1.0 client. And one 100 is enough for all attempts. */
    if (reply->committed || !client_speaks_1_1(reply) || (head->status == 100 && reply->continued))
        return;
    reply->continued |= head->status == 100;
    write_forwarded_head(reply, head);
    stream_send(reply->stream, SLICE("\r\n"));
}

static void write_switch(struct reply *reply, const struct head *head, const struct record *record)
{
    struct buffer *out = &reply->stream->out;
    reply->committed = true;
    if (reply->request->is_implied)
        return;
    if (reply->request->is_connect) {
        /* With no header: the Android emulator takes any for tunnel data. */
        buffer_add_text(out, "HTTP/1.1 200 Connection established\r\n\r\n");
        return;
    }
    write_forwarded_head(reply, head);
    if (head_find(head, HEADER_UPGRADE))
        head_write_upgrade(head, out);
    buffer_printf(out, "Retryd-Attempts: %" PRId64 "\r\n\r\n", record->attempt_count);
}

static void write_head(struct reply *reply, const struct response *response,
                       const struct record *record)
{
    const struct head *head = &response->head;
    reply->framing = response->framing.kind;
    /* Over TLS, whether a close is an end is for the client to judge, as it would directly. */
    if (reply->framing == FRAMING_CHUNKED ||
        (reply->framing == FRAMING_CLOSE && !reply->request->url.tls && !reply->mirrors_server))
        reply->framing = client_speaks_1_1(reply) ? FRAMING_CHUNKED : FRAMING_CLOSE;
    reply->must_close |=
        (reply->mirrors_server || !reply->request_is_read) && response_ends_connection(response);
    /* A small body goes out with its head. */
    if (response->framing.kind == FRAMING_LENGTH && response->framing.length < SMALL_BODY_BYTES)
        buffer_reserve(&reply->stream->out, head->size + (size_t)response->framing.length);
    write_forwarded_head(reply, head);
    if (head->status == 426 && head_find(head, HEADER_UPGRADE)) /* RFC 9110 15.5.22 */
        head_write_upgrade(head, &reply->stream->out);
    if (reply->framing == FRAMING_CHUNKED)
        buffer_add_text(&reply->stream->out, "Transfer-Encoding: chunked\r\n");
    end_final_head(reply, response, record);
}

static void write_data(struct reply *reply, struct buffer *data)
{
    if (reply->framing == FRAMING_CHUNKED)
        chunk_write(&reply->stream->out, buffer_slice(data));
    stream_send(reply->stream, reply->framing == FRAMING_CHUNKED ? SLICE("") : buffer_slice(data));
    buffer_clear(data);
}

static void write_problem(struct reply *reply, const struct problem *problem,
                          const struct record *record)
{
    struct buffer body = {0};
    if (reply->request->is_implied) { /* it may not be HTTP that the client speaks */
        reply->end = REPLY_RESET;
        return;
    }
    struct response *response = problem_to_response(problem, reply->request, &body);
    reply->must_close |= problem->closes || !reply->request_is_read;
    write_head(reply, response, record);
    write_data(reply, &body);
    response_release(response);
}

static void write_failure(struct reply *reply, const struct breakdown *breakdown,
                          const struct record *record)
{
    const struct scope *scope = reply->request->scope;
    bool was_reset = reply->mirrors_server && breakdown->rupture.kind == RUPTURE_RESET;
    /* The client's next connection may be relayed, and so do better. */
    reply->must_close |= breakdown->failure == FAILURE_CERTIFICATE && scope && scope->may_relay;
    if (breakdown->problem && !reply->committed)
        write_problem(reply, breakdown->problem, record);
    else if (reply->committed && breakdown->failure == FAILURE_CUT && !was_reset)
        reply_cut(reply);
    else
        reply->end = !reply->committed && breakdown->rupture.kind == RUPTURE_CLOSE ? REPLY_CLOSE
                                                                                   : REPLY_RESET;
}

struct demand reply_demand(const struct reply *reply)
{
    struct stream *stream = reply->stream;
    bool is_full =
        stream_has_queue(stream) ? !stream->writable : reply->committed && !stream_has_room(stream);
    return (struct demand){.paused = is_full,
                           .sink = reply->framing == FRAMING_LENGTH ? stream : NULL};
}

void reply_write(struct reply *reply, struct call_event event, const struct record *record)
{
    if (event.kind == EVENT_INTERIM)
        write_interim(reply, &event.response->head);
    else if (event.kind == EVENT_HEAD &&
             (reply->request->is_connect || event.response->head.status == 101))
        write_switch(reply, &event.response->head, record);
    else if (event.kind == EVENT_HEAD)
        write_head(reply, event.response, record);
    else if (event.kind == EVENT_DATA)
        write_data(reply, event.data);
    else if (event.kind == EVENT_FAILURE)
        write_failure(reply, event.breakdown, record);
    else if (event.kind == EVENT_END && reply->framing == FRAMING_CHUNKED)
        chunk_write_last(&reply->stream->out, event.trailers);
    else if (event.kind == EVENT_END && reply->framing == FRAMING_CLOSE && event.is_abrupt)
        reply->end = REPLY_CLOSE_ABRUPTLY;
    if (event.kind != EVENT_HEAD && stream_has_queue(reply->stream))
        stream_flush(reply->stream);
}

void reply_cut(struct reply *reply)
{
    reply->end = reply->framing == FRAMING_CLOSE ? REPLY_RESET : REPLY_CLOSE;
}
