#include "retryd/engine/reply.h"

#include "retryd/http/location.h"
#include "retryd/http/traits.h"

#include <inttypes.h>

void reply_init(struct reply *reply, struct stream *stream, const struct request *request,
                const char *pseudonym)
{
    *reply = (struct reply){
        .stream = stream,
        .request = request,
        .pseudonym = pseudonym,
        .request_is_read = !framing_has_content(request->framing),
        .end = REPLY_CLOSE,
        .retry_after_ms = NO_RETRY_AFTER,
    };
}

static bool client_speaks_1_1(const struct reply *reply)
{
    return reply->request->head.minor_version > 0;
}

static void write_field(struct reply *reply, const struct field *field)
{
    const struct scope *scope = reply->request->scope;
    struct buffer *out = &reply->stream->out;
    if (!scope || scope->kind != SCOPE_BASE_URL || field->header != HEADER_LOCATION) {
        field_write(out, field->name, field->value);
        return;
    }
    buffer_printf(out, "%.*s: ", SLICE_ARG(field->name));
    location_write_rebased(out, field->value, reply->request);
    buffer_add_text(out, "\r\n");
}

static void write_forwarded_head(struct reply *reply, const struct head *head)
{
    struct buffer *out = &reply->stream->out;
    bool wants_length = head->status >= 200 && head->status != 204; /* RFC 9110 8.6 */
    buffer_add_text(out, "HTTP/1.1 ");
    buffer_add_number(out, head->status);
    buffer_add_text(out, " ");
    buffer_add(out, head->phrase);
    buffer_add_text(out, "\r\n");
    FOR_EACH_FIELD (field, head) {
        bool is_length = field->header == HEADER_CONTENT_LENGTH;
        /* A retryd further up has had its say; the client hears ours. */
        bool is_stamp =
            field->header == HEADER_RETRYD_ATTEMPTS || field->header == HEADER_RETRYD_REASON;
        if (is_length ? wants_length : !field->hop_by_hop && !is_stamp)
            write_field(reply, field);
        wants_length &= !is_length;
    }
    head_write_via(head, reply->pseudonym, out);
}

static void end_final_head(struct reply *reply, struct stamp stamp)
{
    struct buffer *out = &reply->stream->out;
    buffer_add_text(out, "Retryd-Attempts: ");
    buffer_add_number(out, stamp.attempts);
    buffer_add_text(out, "\r\n");
    if (stamp.reason != REASON_NONE)
        buffer_printf(out, "Retryd-Reason: %s\r\n", reason_name(stamp.reason));
    /* After a refused CONNECT, whatever the client sent ahead is not a request. */
    bool keep_open = reply->request->keep_alive && reply->request_is_read &&
                     reply->framing != FRAMING_CLOSE && !reply->request->is_connect;
    if (!keep_open)
        buffer_add_text(out, "Connection: close\r\n");
    else if (!client_speaks_1_1(reply))
        buffer_add_text(out, "Connection: keep-alive\r\n");
    buffer_add_text(out, "\r\n");
    reply->end = keep_open ? REPLY_KEEP_OPEN : REPLY_CLOSE;
    reply->committed = true;
}

void reply_interim(struct reply *reply, const struct head *head)
{
    /* RFC 9110 15.2: none to an HTTP/1.0 client. And one 100 is enough for all attempts. */
    if (reply->committed || !client_speaks_1_1(reply) || (head->status == 100 && reply->continued))
        return;
    reply->continued |= head->status == 100;
    write_forwarded_head(reply, head);
    stream_send(reply->stream, SLICE("\r\n"));
}

void reply_begin(struct reply *reply, const struct head *head, struct framing framing,
                 struct stamp stamp)
{
    reply->framing = framing.kind;
    if (head->status >= FIRST_ERROR_STATUS)
        reply->retry_after_ms = response_retry_after_ms(head, clock_unix_ms());
    if (framing.kind == FRAMING_CHUNKED || framing.kind == FRAMING_CLOSE)
        reply->framing = client_speaks_1_1(reply) ? FRAMING_CHUNKED : FRAMING_CLOSE;
    write_forwarded_head(reply, head);
    if (head->status == 426 && head_find(head, HEADER_UPGRADE)) /* RFC 9110 15.5.22 */
        head_write_upgrade(head, &reply->stream->out);
    if (reply->framing == FRAMING_CHUNKED)
        buffer_add_text(&reply->stream->out, "Transfer-Encoding: chunked\r\n");
    end_final_head(reply, stamp);
}

bool reply_has_room(const struct reply *reply)
{
    return reply->stream->writable || reply->stream->out.len == 0;
}

void reply_body(struct reply *reply, struct slice bytes)
{
    if (reply->framing == FRAMING_CHUNKED) {
        chunk_write(&reply->stream->out, bytes);
        bytes = SLICE("");
    }
    stream_send(reply->stream, bytes);
}

void reply_finish(struct reply *reply, struct slice trailers)
{
    if (reply->framing == FRAMING_CHUNKED)
        chunk_write_last(&reply->stream->out, trailers);
    stream_flush(reply->stream);
}

void reply_whole(struct reply *reply, const struct head *head, struct framing framing,
                 struct slice body, struct slice trailers, struct stamp stamp)
{
    reply_begin(reply, head, framing, stamp);
    reply_body(reply, body);
    reply_finish(reply, trailers);
}

void reply_cut(struct reply *reply)
{
    reply->is_cut = true;
    reply->end = reply->framing == FRAMING_CLOSE ? REPLY_RESET : REPLY_CLOSE;
}

void reply_problem(struct reply *reply, const struct problem *problem, struct stamp stamp)
{
    struct buffer *out = &reply->stream->out;
    char *body = xformat("retryd: %s\n", problem->explanation);
    buffer_printf(out,
                  "HTTP/1.1 %d %s\r\nContent-Type: text/plain; charset=utf-8\r\n"
                  "Content-Length: %zu\r\nCache-Control: no-store\r\n"
                  "X-Content-Type-Options: nosniff\r\nProxy-Status: retryd; error=%s\r\n"
                  "Via: 1.1 %s\r\n",
                  problem->status, problem->phrase, slice_of(body).len, problem->proxy_error,
                  reply->pseudonym);
    if (problem->status == 407)
        buffer_add_text(out, "Proxy-Authenticate: Basic realm=\"retryd\", charset=\"UTF-8\"\r\n");
    if (problem->retry_after_ms)
        buffer_printf(out, "Retry-After: %" PRId64 "\r\n", (problem->retry_after_ms + 999) / 1000);
    reply->retry_after_ms = problem->retry_after_ms;
    reply->framing = FRAMING_LENGTH;
    end_final_head(reply, stamp);
    stream_send(reply->stream, slice_of(request_method_is(reply->request, "HEAD") ? "" : body));
    free(body);
}

void reply_switching_protocols(struct reply *reply, const struct head *head, struct stamp stamp)
{
    write_forwarded_head(reply, head);
    head_write_upgrade(head, &reply->stream->out);
    buffer_printf(&reply->stream->out, "Retryd-Attempts: %" PRId64 "\r\n\r\n", stamp.attempts);
    stream_flush(reply->stream);
    reply->committed = true;
}

void reply_tunnel_established(struct reply *reply)
{
    /* In one write, and with no header: the Android emulator takes any for tunnel data. */
    stream_send(reply->stream, SLICE("HTTP/1.1 200 Connection established\r\n\r\n"));
    reply->committed = true;
}
