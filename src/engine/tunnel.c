#include "retryd/engine/tunnel.h"

static void pump(struct stream *from, struct stream *to)
{
    if (!stream_flush(to))
        return;
    stream_fill(from, 1);
    stream_send(to, buffer_slice(&from->in));
    buffer_clear(&from->in);
    if (from->at_end && to->out.len == 0)
        stream_shut(to);
}

/* Whether `side` has failed, and what it sent before that has been handed on. */
static bool has_failed(const struct stream *side, const struct stream *other)
{
    return (side->error || (side->write_failed && side->at_end)) && other->out.len == 0;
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
