#include "private.h"

#include "retryd/base/account.h"
#include "retryd/call/problem.h"
#include "retryd/http/grpc.h"
#include "retryd/http/rebase.h"

enum { FRAME_HEADER_BYTES = 9, ENOUGH_QUEUED_BYTES = 16 * 1024 };

static nghttp2_session *library_of(struct http2_stream *stream)
{
    task_wake(&stream->connection->client->task);
    return stream->connection->library;
}

static bool is_over(const struct http2_stream *stream)
{
    return stream->is_closed || stream->reply.is_reset;
}

void http2_reply_reset(struct http2_stream *stream, uint32_t code)
{
    if (!is_over(stream))
        nghttp2_submit_rst_stream(library_of(stream), NGHTTP2_FLAG_NONE, stream->id, code);
    stream->reply.is_reset = true;
}

void http2_reply_fini(struct http2_reply *reply)
{
    response_release(reply->head);
    buffer_clear(&reply->body);
    fields_clear(&reply->trailers);
}

/* ---- The body ---- */

static ssize_t on_body_wanted(nghttp2_session *library, int32_t id, uint8_t *out, size_t room,
                              uint32_t *flags, nghttp2_data_source *source, void *connection)
{
    (void)out, (void)connection;
    struct http2_reply *reply = source->ptr;
    size_t count = MIN(reply->body.len, room);
    reply->awaits_body = count == 0 && !reply->is_whole;
    if (reply->awaits_body)
        return NGHTTP2_ERR_DEFERRED;
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (reply->is_whole && count == reply->body.len)
        *flags |= http2_end_body(library, id, &reply->trailers);
    return (ssize_t)count;
}

static int on_data_due(nghttp2_session *library, nghttp2_frame *frame, const uint8_t *header,
                       size_t count, nghttp2_data_source *source, void *context)
{
    (void)library, (void)frame;
    struct http2_reply *reply = source->ptr;
    struct buffer *out = &((struct http2_connection *)context)->client->stream.out;
    size_t most = memory_fit(MAX_UNSENT_FRAME_BYTES);
    buffer_reserve(out, MIN(reply->body.len, most) + FRAME_HEADER_BYTES);
    buffer_add(out, (struct slice){(const char *)header, FRAME_HEADER_BYTES});
    buffer_move(out, &reply->body, count);
    return out->len < most ? 0 : NGHTTP2_ERR_PAUSE;
}

void http2_set_reply_callbacks(nghttp2_session_callbacks *callbacks)
{
    nghttp2_session_callbacks_set_send_data_callback(callbacks, on_data_due);
}

/* ---- Heads ---- */

static void add_field(struct http2_stream *stream, const struct head *head,
                      const struct field *field, struct field_block *block)
{
    struct buffer value = {0};
    if (field_needs_rebasing(field, &stream->request))
        field_write_rebased(&value, field, &stream->request);
    else if (head->is_tidied)
        buffer_add(&value, field->value);
    /* HTTP/2 clients refuse the control bytes that HTTP/1 clients let pass. */
    for (size_t i = 0; i < value.len; i++)
        if (has_control_character((struct slice){value.memory + i, 1}))
            value.memory[i] = ' ';
    (value.len ? field_block_add_copy : field_block_add)(
        block, field->name, value.len ? slice_trim(buffer_slice(&value)) : field->value);
    buffer_clear(&value);
}

static void add_head(struct http2_stream *stream, const struct head *head,
                     struct field_block *block)
{
    field_block_add_number(block, SLICE(":status"), head->status);
    FOR_EACH_FIELD (field, head)
        if (response_passes_on(head, field))
            add_field(stream, head, field, block);
    field_block_add_via(block, head, stream->transaction->worker->shared->pseudonym);
}

static void submit_interim(struct http2_stream *stream, const struct head *head)
{
    struct http2_reply *reply = &stream->reply;
    struct field_block block = {0};
    if (reply->committed || (head->status == 100 && reply->continued))
        return;
    reply->continued |= head->status == 100;
    add_head(stream, head, &block);
    nghttp2_submit_headers(library_of(stream), NGHTTP2_FLAG_NONE, stream->id, NULL,
                           FIELD_BLOCK_ARG(&block), NULL);
    field_block_fini(&block);
}

/* With nothing to follow, it ends the stream. gRPC's trailers-only response depends on that. */
static void submit_head(struct http2_stream *stream)
{
    struct http2_reply *reply = &stream->reply;
    const struct record *record = &stream->transaction->record;
    struct field_block block = {0};
    bool ends = reply->is_whole && reply->body.len == 0 && fields_packed(&reply->trailers).len == 0;
    add_head(stream, &reply->head->head, &block);
    field_block_add_number(&block, SLICE("retryd-attempts"), record->attempt_count);
    if (record->reason)
        field_block_add(&block, SLICE("retryd-reason"), slice_of(reason_name(record->reason)));
    nghttp2_submit_response(library_of(stream), stream->id, FIELD_BLOCK_ARG(&block),
                            ends ? NULL : &(nghttp2_data_provider){{.ptr = reply}, on_body_wanted});
    field_block_fini(&block);
    response_release(reply->head);
    reply->head = NULL;
}

/* ---- Events ---- */

static void submit_what_is_due(struct http2_stream *stream)
{
    struct http2_reply *reply = &stream->reply;
    if (reply->head) {
        submit_head(stream);
    } else if (reply->awaits_body && (reply->body.len || reply->is_whole)) {
        reply->awaits_body = false;
        nghttp2_session_resume_data(library_of(stream), stream->id);
    }
}

static void write_problem(struct http2_stream *stream, const struct problem *problem)
{
    struct http2_reply *reply = &stream->reply;
    reply->head = problem_to_response(problem, &stream->request, &reply->body);
    reply->committed = reply->is_whole = true;
    reply->moved_ms = clock_now_ms();
    submit_head(stream);
}

/* A server's own reset goes on, unless it would say that all is well or that nothing was done. */
static uint32_t reset_code_for(struct rupture rupture)
{
    return rupture.kind == RUPTURE_STREAM && rupture.code != NGHTTP2_NO_ERROR &&
                   rupture.code != NGHTTP2_REFUSED_STREAM
               ? rupture.code
               : NGHTTP2_INTERNAL_ERROR;
}

static void write_cut(struct http2_stream *stream, struct rupture rupture)
{
    struct http2_reply *reply = &stream->reply;
    /* No reset reads as UNAVAILABLE, which is what gRPC calls the loss of a connection. */
    reply->is_whole =
        stream->request.is_grpc && (rupture.kind == RUPTURE_CLOSE || rupture.kind == RUPTURE_RESET);
    reply->is_cut = !reply->is_whole;
    reply->cut_code = reset_code_for(rupture);
    if (reply->is_whole)
        grpc_add_status(&reply->trailers, GRPC_UNAVAILABLE,
                        SLICE("retryd: the connection to the server was lost"), FOREVER_MS);
}

static void write_failure(struct http2_stream *stream, const struct breakdown *breakdown)
{
    const struct problem *problem = breakdown->problem;
    if (problem && !stream->reply.committed)
        write_problem(stream, problem);
    else if (!problem && stream->reply.committed && breakdown->failure == FAILURE_CUT)
        write_cut(stream, breakdown->rupture);
    else
        http2_reply_reset(stream, problem && problem->is_past_deadline
                                      ? NGHTTP2_CANCEL
                                      : reset_code_for(breakdown->rupture));
}

struct demand http2_reply_demand(const struct http2_stream *stream)
{
    /* No window holds back interim responses. */
    bool is_backed_up =
        stream->reply.committed
            ? stream->reply.body.len >= (memory_is_tight() ? 1 : ENOUGH_QUEUED_BYTES)
            : nghttp2_session_get_outbound_queue_size(stream->connection->library) >
                  (size_t)4 * MAX_CLIENT_STREAMS;
    /* An orphan's upstream is read for as long as there is no answer, or the upload goes on. */
    const struct transaction *transaction = stream->transaction;
    return (struct demand){.paused = is_backed_up || (stream->is_orphan && transaction->has_begun &&
                                                      !transaction->progress.is_going_out)};
}

void http2_reply_write(struct http2_stream *stream, struct call_event event)
{
    struct http2_reply *reply = &stream->reply;
    if (is_over(stream))
        return;
    if (event.kind && reply->body.len == 0)
        reply->moved_ms = clock_now_ms();
    if (event.kind == EVENT_INTERIM) {
        submit_interim(stream, &event.response->head);
    } else if (event.kind == EVENT_HEAD) {
        reply->head = response_hold(event.response);
        reply->committed = true;
        return;
    } else if (event.kind == EVENT_DATA) {
        buffer_move(&reply->body, event.data, event.data->len);
    } else if (event.kind == EVENT_END) {
        /* RFC 9112 9.8: without close_notify, a body that ends with its connection may be cut. */
        reply->is_cut = event.is_abrupt;
        reply->is_whole = !event.is_abrupt;
        fields_add_packed(&reply->trailers, fields_packed(event.trailers));
    } else if (event.kind == EVENT_FAILURE) {
        write_failure(stream, event.breakdown);
    }
    submit_what_is_due(stream);
}
