#include "retryd/http2/session.h"

#include "retryd/base/account.h"

enum { USUAL_WINDOW_BYTES = 128 * 1024, LARGEST_WINDOW_BYTES = 1024 * 1024 };

static void *on_malloc(size_t size, void *context)
{
    (void)context;
    return xmalloc(size);
}

static void on_free(void *memory, void *context)
{
    (void)context;
    recycle(memory);
}

static void *on_calloc(size_t count, size_t size, void *context)
{
    (void)context;
    return xcalloc(count * size);
}

static void *on_realloc(void *memory, size_t size, void *context)
{
    (void)context;
    return xrealloc(memory, size);
}

/* nghttp2 allocates about ten blocks for each stream. This takes them from the recycler. */
static nghttp2_mem allocator = {NULL, on_malloc, on_free, on_calloc, on_realloc};

/* The loaded nghttp2 may be newer than its headers were. A function that it lacks is NULL. */
// NOLINTBEGIN(readability-redundant-declaration): only newer headers have them
__attribute__((weak)) void
nghttp2_option_set_stream_reset_rate_limit(nghttp2_option *option, uint64_t burst, uint64_t rate);
__attribute__((weak)) void nghttp2_option_set_glitch_rate_limit(nghttp2_option *option,
                                                                uint64_t burst, uint64_t rate);
__attribute__((weak)) void nghttp2_option_set_max_continuations(nghttp2_option *option, size_t val);
// NOLINTEND(readability-redundant-declaration)

/* nghttp2's limits end a whole connection, and honest traffic meets them: with many expired
 * deadlines, with frames in flight when a download is cancelled, or with a large head. */
static void lift_library_limits(nghttp2_option *options)
{
    if (nghttp2_option_set_stream_reset_rate_limit)
        nghttp2_option_set_stream_reset_rate_limit(options, UINT32_MAX, UINT32_MAX);
    if (nghttp2_option_set_glitch_rate_limit)
        nghttp2_option_set_glitch_rate_limit(options, UINT32_MAX, UINT32_MAX);
    if (nghttp2_option_set_max_continuations)
        nghttp2_option_set_max_continuations(options, SIZE_MAX);
}

nghttp2_option *http2_options_new(void)
{
    nghttp2_option *options = NULL;
    nghttp2_option_new(&options);
    nghttp2_option_set_no_auto_window_update(must(options), 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    nghttp2_option_set_no_http_messaging(options, 1);
    lift_library_limits(options);
    /* limits.max_header_size bounds a head instead. */
    nghttp2_option_set_max_send_header_block_length(options, SIZE_MAX);
    return options;
}

nghttp2_session *http2_library_new(struct http2_role role, nghttp2_option *options, void *context)
{
    /* Streams have their own windows. A shared one would let a slow stream hold up the others. */
    enum { CONNECTION_WINDOW_BYTES = 1 << 30 };
    nghttp2_session *session = NULL;
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_session_callbacks_new(&callbacks);
    role.set_callbacks(must(callbacks));
    role.make(&session, callbacks, context, options, &allocator);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_option_del(options);
    nghttp2_submit_settings(must(session), NGHTTP2_FLAG_NONE, role.settings, role.setting_count);
    nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, CONNECTION_WINDOW_BYTES);
    return session;
}

int http2_receive(nghttp2_session *session, struct stream *stream)
{
    stream_fill(stream, 1);
    struct slice input = buffer_slice(&stream->in);
    ssize_t result =
        input.len ? nghttp2_session_mem_recv(session, (const uint8_t *)input.ptr, input.len) : 0;
    buffer_clear(&stream->in);
    return (int)MIN(result, 0);
}

bool http2_send(nghttp2_session *session, struct stream *stream)
{
    const uint8_t *bytes = NULL;
    ssize_t count = 0;
    size_t most = memory_fit(MAX_UNSENT_FRAME_BYTES);
    stream_flush(stream);
    while (stream->out.len < most && (count = nghttp2_session_mem_send(session, &bytes)) > 0)
        buffer_add(&stream->out, (struct slice){(const char *)bytes, (size_t)count});
    bool may_have_more = stream->out.len >= most;
    if (stream_flush(stream) && may_have_more)
        task_wake(stream->owner);
    return count >= 0;
}

bool http2_is_over(nghttp2_session *session)
{
    return !nghttp2_session_want_read(session) && !nghttp2_session_want_write(session);
}

uint32_t http2_end_body(nghttp2_session *session, int32_t id, const struct fields *trailers)
{
    struct field_block block = {0};
    if (fields_packed(trailers).len == 0)
        return NGHTTP2_DATA_FLAG_EOF;
    struct field field;
    for (struct slice rest = fields_packed(trailers); fields_next(&rest, &field);)
        field_block_add(&block, field.name, field.value);
    nghttp2_submit_trailer(session, id, FIELD_BLOCK_ARG(&block));
    field_block_fini(&block);
    return NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
}

static void grow(struct flow_window *window, nghttp2_session *session, int32_t id, int32_t size,
                 bool is_needed)
{
    int32_t more = size - window->size;
    if (!memory_promise(more, is_needed))
        return;
    window->size += more;
    window->promised += more;
    /* Until our SETTINGS are acknowledged, nghttp2 counts from another size. */
    nghttp2_session_set_local_window_size(
        session, NGHTTP2_FLAG_NONE, id,
        nghttp2_session_get_stream_effective_local_window_size(session, id) + more);
}

void flow_window_open(struct flow_window *window, nghttp2_session *session, int32_t id)
{
    grow(window, session, id, USUAL_WINDOW_BYTES, false);
}

bool flow_window_reopen(struct flow_window *window, nghttp2_session *session, int32_t id,
                        size_t count)
{
    window->taken += (int64_t)count;
    nghttp2_session_consume_stream(session, id, count);
    if (window->size < USUAL_WINDOW_BYTES && window->taken >= window->size)
        grow(window, session, id, USUAL_WINDOW_BYTES, true);
    else if (window->size < LARGEST_WINDOW_BYTES && window->taken >= INT64_C(8) * window->size)
        grow(window, session, id, 2 * window->size, false);
    return nghttp2_session_want_write(session);
}

void flow_window_fini(struct flow_window *window)
{
    if (window->promised)
        memory_end_promise(window->promised);
}
