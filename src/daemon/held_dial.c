#include "held_dial.h"

#include "retryd/base/memory.h"
#include "retryd/io/idle.h"
#include "retryd/os/sockets.h"
#include "retryd/policy/redial.h"

#include <errno.h>
#include <event2/event.h>
#include <poll.h>
#include <unistd.h>

static void on_news(evutil_socket_t fd, short what, void *owner)
{
    (void)fd, (void)what;
    task_wake(owner);
}

static bool bind_to(int fd, const struct address *address)
{
    return bind(fd, &address->any, address_size(address)) == 0;
}

static void set_reuse(int fd, int value)
{
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &value, sizeof value);
}

/* Two sockets can share a port if both allow that at the time of the second bind(). */
static bool bind_beside(int fd, int theirs, const struct address *address)
{
    int their_reuse = 0;
    getsockopt(theirs, SOL_SOCKET, SO_REUSEADDR, &their_reuse, &(socklen_t){sizeof their_reuse});
    set_reuse(theirs, 1);
    set_reuse(fd, 1);
    bool is_bound = bind_to(fd, address);
    set_reuse(theirs, their_reuse);
    return is_bound;
}

static void connect_from(struct held_dial *dial, bool is_bound)
{
    dial->dialled_ms = clock_now_ms();
    bool has_begun =
        dial->fd >= 0 &&
        (is_bound || !address_is_set(&dial->source) || bind_to(dial->fd, &dial->source)) &&
        (connect(dial->fd, &dial->target.any, address_size(&dial->target)) == 0 ||
         errno == EINPROGRESS);
    dial->error = has_begun ? EINPROGRESS : errno;
}

void held_dial_start(struct held_dial *dial, int theirs)
{
    struct address bound = address_of_socket(theirs);
    if (!address_is_unspecified(&bound)) {
        dial->source = bound;
        address_set_port(&dial->source, 0);
    }
    dial->fd = os_socket(dial->target.any.sa_family, SOCK_STREAM);
    connect_from(dial,
                 dial->fd >= 0 && address_port(&bound) && bind_beside(dial->fd, theirs, &bound));
}

static void stop_watching(struct held_dial *dial)
{
    if (!dial->event)
        return;
    event_free(dial->event);
    dial->event = NULL;
    descriptors_count(-1);
}

void held_dial_cancel(struct held_dial *dial)
{
    stop_watching(dial);
    if (dial->fd >= 0)
        close(dial->fd);
    dial->fd = -1;
}

static void look_at_socket(struct held_dial *dial)
{
    if (poll(&(struct pollfd){dial->fd, POLLOUT}, 1, 0) == 1) {
        getsockopt(dial->fd, SOL_SOCKET, SO_ERROR, &dial->error, &(socklen_t){sizeof dial->error});
        stop_watching(dial);
    } else if (!dial->event) {
        dial->event =
            must(event_new(loop_base(dial->owner->loop), dial->fd, EV_WRITE, on_news, dial->owner));
        event_add(dial->event, NULL);
        descriptors_count(+1);
    }
}

int held_dial_run(struct held_dial *dial)
{
    if (dial->error == ECONNREFUSED && dial->fd < 0 &&
        clock_now_ms() >= dial->dialled_ms + REDIAL_MS) {
        dial->fd = os_socket(dial->target.any.sa_family, SOCK_STREAM);
        connect_from(dial, false);
    }
    if (dial->error == EINPROGRESS)
        look_at_socket(dial);
    if (dial->error && dial->error != EINPROGRESS)
        held_dial_cancel(dial);
    if (dial->error != ECONNREFUSED || clock_now_ms() >= dial->redial_until_ms)
        return dial->error;
    task_wake_at(dial->owner, dial->dialled_ms + REDIAL_MS);
    return EINPROGRESS;
}
