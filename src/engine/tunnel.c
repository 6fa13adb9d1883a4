#include "retryd/engine/tunnel.h"

/* How long the last bytes of a side that has failed wait for the other side to take them. */
enum { LAST_BYTES_MS = 1000 };

static void pump(struct stream *from, struct stream *to)
{
    if (!stream_flush(to) || to->write_failed)
        return;
    stream_fill(from, 1);
    stream_send(to, buffer_slice(&from->in));
    buffer_clear(&from->in);
    if (from->at_end && to->out.len == 0)
        stream_shut(to);
}

/* Whether `side` has failed, and what it sent before that has been handed on. */
static bool has_failed(struct stream *side, const struct stream *other)
{
    if (other->out.len == 0)
        return side->error || (side->write_failed && side->at_end);
    return stream_is_broken(side) && task_due(side->owner, other->written_ms + LAST_BYTES_MS);
}

static int64_t last_activity_ms(const struct stream *stream)
{
    return MAX(stream->read_ms, stream->written_ms);
}

enum tunnel_state tunnel_run(struct stream *client, struct stream *upstream, int64_t idle_ms)
{
    pump(client, upstream);
    pump(upstream, client);
    if (client->shut && upstream->shut)
        return TUNNEL_FINISHED;
    if (has_failed(client, upstream) || has_failed(upstream, client))
        return TUNNEL_BROKEN;
    /* A side that has finished sending is not read any more, so its reset shows nowhere else. */
    if ((client->at_end && upstream->shut && stream_is_broken(client)) ||
        (upstream->at_end && client->shut && stream_is_broken(upstream)))
        return TUNNEL_FINISHED;
    int64_t idle_until_ms = MAX(last_activity_ms(client), last_activity_ms(upstream)) + idle_ms;
    return task_due(client->owner, idle_until_ms) ? TUNNEL_BROKEN : TUNNEL_OPEN;
}
