#include "retryd/io/dial.h"

#include "retryd/io/idle.h"
#include "retryd/os/sockets.h"

#include <errno.h>
#include <unistd.h>

enum { HEAD_START_MS = 250 };

struct dial {
    struct task *owner;
    struct task turn; /* connect() is costly, so a crowd of dials takes turns with other work */
    struct address_list addresses;
    struct address source;
    struct stream *tries[MAX_ADDRESSES]; /* NULL before and after */
    size_t begun, failed;
    int64_t head_start_ms, next_ms;
    int error;
};

/* Alternates the families, so that one that is broken costs a single head start. */
static void interleave(struct address_list *list)
{
    for (size_t at = 1; at < list->count; at++) {
        size_t other = at;
        while (other < list->count &&
               list->items[other].any.sa_family == list->items[at - 1].any.sa_family)
            other++;
        for (; other > at && other < list->count; other--) {
            struct address moved = list->items[other];
            list->items[other] = list->items[other - 1];
            list->items[other - 1] = moved;
        }
    }
}

static void note_failure(struct dial *dial, int error)
{
    /* Keep the most telling error. A refusal says more than the news that this machine has no IPv6.
     * A lack of descriptors says most, since the untried address might have answered. */
    if (is_shortage(error) || (dial->error != ECONNREFUSED && !is_shortage(dial->error)))
        dial->error = error;
    dial->failed++;
    dial->next_ms = 0;
}

static void begin_next(struct task *turn)
{
    struct dial *dial = CONTAINER_OF(turn, struct dial, turn);
    const struct address *address = &dial->addresses.items[dial->begun++];
    int fd = os_socket(address->any.sa_family, SOCK_STREAM);
    bool binds = dial->source.any.sa_family == address->any.sa_family;
    if (fd < 0 || (binds && bind(fd, &dial->source.any, address_size(&dial->source)) != 0) ||
        (connect(fd, &address->any, address_size(address)) != 0 && errno != EINPROGRESS)) {
        note_failure(dial, errno);
        if (fd >= 0)
            close(fd);
        task_wake(dial->owner);
        return;
    }
    struct stream *stream = dial->tries[dial->begun - 1] = stream_new(fd, dial->owner);
    stream->writable = false; /* until it has connected or failed */
    dial->next_ms = clock_now_ms() + dial->head_start_ms;
    if (dial->begun < dial->addresses.count)
        task_wake_at(dial->owner, dial->next_ms);
}

struct dial *dial_new(const struct address_list *addresses, const struct address *source,
                      int64_t patience_ms, struct task *owner)
{
    struct dial *dial = xcalloc(sizeof *dial);
    dial->owner = owner;
    dial->addresses = *addresses;
    dial->source = *source;
    dial->head_start_ms = MIN(HEAD_START_MS, patience_ms / (int64_t)addresses->count);
    interleave(&dial->addresses);
    task_init(&dial->turn, owner->loop, begin_next);
    task_set_lane(&dial->turn, lane_for(slice_of(address_format(&addresses->items[0]).text)));
    return dial;
}

void dial_free(struct dial *dial)
{
    if (!dial)
        return;
    for (size_t i = 0; i < dial->begun; i++)
        stream_free(dial->tries[i], false);
    task_fini(&dial->turn);
    free(dial);
}

struct stream *dial_run(struct dial *dial, struct address *peer, int *error)
{
    for (size_t i = 0; i < dial->begun; i++) {
        struct stream *stream = dial->tries[i];
        if (!stream || !stream->writable)
            continue;
        dial->tries[i] = NULL;
        getsockopt(stream->fd, SOL_SOCKET, SO_ERROR, error, &(socklen_t){sizeof *error});
        *peer = dial->addresses.items[i];
        if (*error == 0)
            return stream;
        stream_free(stream, false);
        note_failure(dial, *error);
    }
    if (dial->begun < dial->addresses.count && task_due(dial->owner, dial->next_ms))
        task_wake(&dial->turn);
    *error = dial->failed == dial->addresses.count ? dial->error : 0;
    return NULL;
}
