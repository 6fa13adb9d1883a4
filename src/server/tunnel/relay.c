#include "relay.h"

/* How long the last bytes of a side that has failed wait for the other side to take them. A client
 * that only reads has longer, since its server may have reset what it took for an idle connection.
 */
enum { LAST_BYTES_MS = 1000 };

static void pump(struct tunnel *tunnel, struct stream *from, struct stream *to,
                 enum direction direction)
{
    /* A read also comes up short at urgent data, which Telnet and FTP send. */
    if (to->drained)
        stream_suspect_input(to);
    if (!stream_flush(to) || to->write_failed)
        return;
    if (from->readable && !from->at_end && !stream_has_room(to))
        return;
    if (!from->layer && !to->layer && from->in.len == 0)
        stream_pass_urgent_byte(from, to);
    if (!tunnel->link && stream_can_splice(from, to))
        stream_splice(from, to, INT64_MAX);
    else
        stream_fill(from, 1);
    size_t count =
        tunnel->link ? tunnel->link->grant_relay(tunnel->link, from, direction) : from->in.len;
    stream_send(to, slice_first(buffer_slice(&from->in), count));
    buffer_drop(&from->in, count);
    if (count)
        task_wake(from->owner);
    if (from->at_end && from->in.len == 0 && to->out.len == 0)
        stream_shut(to);
}

/* Whether `side` has failed, and what it sent before that has been handed on. */
static bool has_failed(struct stream *side, struct stream *other, int64_t patience_ms)
{
    bool is_full = stream_is_full(other);
    bool is_over =
        is_full ? stream_is_broken(side)
                : side->error || (side->write_failed && (side->at_end || other->write_failed));
    return is_over && ((!is_full && stream_has_sent_all(other)) ||
                       task_due(side->owner, other->written_ms + patience_ms));
}

static int64_t last_activity_ms(const struct stream *stream)
{
    return MAX(stream->read_ms, stream->written_ms);
}

static bool is_broken_by_link(const struct tunnel *tunnel)
{
    return tunnel->link &&
           tunnel->link->breaks_relay(tunnel->link, tunnel->client, tunnel->upstream);
}

enum tunnel_state tunnel_run(struct tunnel *tunnel)
{
    struct stream *client = tunnel->client;
    struct stream *upstream = tunnel->upstream;
    if (is_broken_by_link(tunnel))
        return TUNNEL_BROKEN;
    pump(tunnel, client, upstream, UP);
    pump(tunnel, upstream, client, DOWN);
    if (client->shut && upstream->shut)
        return TUNNEL_FINISHED;
    if (has_failed(client, upstream, LAST_BYTES_MS) ||
        has_failed(upstream, client, upstream->write_failed ? LAST_BYTES_MS : tunnel->idle_ms) ||
        is_broken_by_link(tunnel))
        return TUNNEL_BROKEN;
    /* A side that has finished sending is not read any more, so its reset shows nowhere else. */
    if ((client->at_end && upstream->shut && stream_is_broken(client)) ||
        (upstream->at_end && client->shut && stream_is_broken(upstream)))
        return TUNNEL_FINISHED;
    int64_t idle_until_ms =
        MAX(last_activity_ms(client), last_activity_ms(upstream)) + tunnel->idle_ms;
    return task_due(client->owner, idle_until_ms) ? TUNNEL_BROKEN : TUNNEL_OPEN;
}
