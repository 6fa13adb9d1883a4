/* What both ends of an HTTP/2 connection do with nghttp2, which has all framing, HPACK and flow
 * control. */
#pragma once

#include "retryd/http2/check.h"
#include "retryd/http2/message.h"
#include "retryd/io/stream.h"

enum { MAX_UNSENT_FRAME_BYTES = 96 * 1024 };

/* Makes options under which we reopen windows ourselves, and http2/check.h checks the messages. */
nghttp2_option *http2_options_new(void);

/* Makes a session with nghttp2_session_client_new3() or its twin for servers, and submits its first
 * frames. Takes the options. */
struct http2_role {
    int (*make)(nghttp2_session **session, const nghttp2_session_callbacks *callbacks,
                void *context, const nghttp2_option *options, nghttp2_mem *allocator);
    void (*set_callbacks)(nghttp2_session_callbacks *callbacks);
    const nghttp2_settings_entry *settings;
    size_t setting_count;
};
nghttp2_session *http2_library_new(struct http2_role role, nghttp2_option *options, void *context);

/* Reads once, and has nghttp2 call back. Returns its error code if it has given up, and else 0. */
int http2_receive(nghttp2_session *session, struct stream *stream);
/* Writes what is due, as far as the socket takes it. False if nghttp2 has given up. */
bool http2_send(nghttp2_session *session, struct stream *stream);
bool http2_is_over(nghttp2_session *session);

/* Submits any trailers, in the callback that gives a body's last bytes. Returns its flags. */
uint32_t http2_end_body(nghttp2_session *session, int32_t id, const struct fields *trailers);

/* The receive window of one stream. It grows to 1 MiB while the taker keeps up, as far as memory
 * can be promised for that. */
struct flow_window {
    int32_t size, promised;
    int64_t taken;
};

/* Grows a window that began small to the usual size, if there is plenty of memory. */
void flow_window_open(struct flow_window *window, nghttp2_session *session, int32_t id);
/* Notes that `count` bytes have been taken, so that the peer may send as many again. Returns
 * whether the session has something to send. */
bool flow_window_reopen(struct flow_window *window, nghttp2_session *session, int32_t id,
                        size_t count);
void flow_window_fini(struct flow_window *window);
