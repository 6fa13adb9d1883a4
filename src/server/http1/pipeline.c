/* The requests that a client has sent ahead of their turn (RFC 9112 9.3.2). */
#include "client.h"

#include "retryd/classify/traits.h"

/* Only heads are looked at, so the body of a read passes for a write. */
static bool holds_write(struct slice input)
{
    for (size_t length = 1; length; input = slice_skip(input, length)) {
        while (slice_consume(&input, "\r\n"))
            continue;
        if (input.len && !method_is_safe(slice_first(input, slice_find(input, " "))))
            return true;
        length = head_measure(input, &(size_t){0});
    }
    return false;
}

bool client_has_write_in_line(const struct client *client)
{
    const struct request *request = &client->request;
    const struct stream *stream = &client->stream;
    return client->reply.request_is_read && request->keep_alive && !request->is_connect &&
           !request->is_upgrade && stream_peer_has_left(stream) &&
           (stream_may_read(stream) || holds_write(buffer_slice(&stream->in)));
}
