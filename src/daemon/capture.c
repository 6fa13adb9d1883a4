#include "retryd/daemon/capture.h"

#include "gate.h"
#include "held_dial.h"
#include "retryd/config/access.h"
#include "retryd/io/idle.h"
#include "retryd/os/capture.h"
#include "retryd/os/sockets.h"
#include "suspension.h"
#include "trap_inbox.h"
#include "waiter.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>
#include <uthash.h>

enum { MAX_REMEMBERED = 32768, TRAPS_PER_TURN = 32, JOIN_CHECK_MS = 10 };

/* A socket of the command. Nothing tells when it is closed, so the oldest is forgotten. */
struct captive {
    uint64_t identity;
    struct capture *capture;
    struct task task;
    struct held_dial dial;
    struct address held, source; /* its own address; our dial's */
    int family;
    bool is_dialling;
    struct waiter waiter;
    int error;           /* of the dial */
    int unreset;         /* after that error, our end until it has joined; or -1 */
    bool was_told_error; /* so that the next connect() starts afresh */
    UT_hash_handle hh;
};

/* A trapped connect(), which may have to wait until it is known whose server it asks for. */
struct connect_call {
    struct trap trap;
    struct inquiry inquiry;
};

struct capture {
    struct daemon *daemon;
    int source;
    struct trap_inbox *inbox;
    struct event *event;
    struct suspension suspension;
    struct gate gates[2];
    struct captive *captives; /* oldest first */
    struct offload *offload;
    struct buffer parked; /* the connect calls that wait */
    struct task unparking;
    struct capture_misses misses;
};

static struct gate *gate_for(struct capture *capture, const struct address *target)
{
    return &capture->gates[target->any.sa_family == AF_INET6];
}

static void free_captive(struct captive *captive)
{
    if (captive->is_dialling)
        held_dial_cancel(&captive->dial);
    if (captive->unreset >= 0)
        close(captive->unreset);
    waiter_send_directly(&captive->waiter);
    task_fini(&captive->task);
    free(captive);
}

static void forget(struct capture *capture, struct captive *captive)
{
    HASH_DEL(capture->captives, captive);
    free_captive(captive);
}

static struct captive *find(struct capture *capture, uint64_t identity)
{
    struct captive *captive = NULL;
    HASH_FIND(hh, capture->captives, &identity, sizeof identity, captive);
    return captive;
}

/* ---- Connecting ---- */

static void reset_when_joined(struct captive *captive)
{
    if (captive->unreset < 0)
        return;
    if (gate_reset(captive->unreset))
        captive->unreset = -1;
    else
        task_wake_at(&captive->task, clock_now_ms() + JOIN_CHECK_MS);
}

/* Ends the command's wait by joining its socket, even after a failed dial, when a reset follows.
 * The true error is told when the command asks for it. */
static void conclude(struct captive *captive, int error)
{
    struct capture *capture = captive->capture;
    struct held_dial *dial = &captive->dial;
    int ours = gate_join(gate_for(capture, &dial->target), &captive->held);
    captive->is_dialling = false;
    captive->error = ours < 0 && !error ? errno : error;
    if (captive->error) {
        captive->unreset = ours;
        reset_when_joined(captive);
        held_dial_cancel(dial);
    } else {
        captive->source = dial->fd < 0 ? captive->held : address_of_socket(dial->fd);
        server_take_captured(capture->daemon->server, ours, dial->fd, &dial->target, &dial->source);
    }
}

static void run_captive(struct task *task)
{
    struct captive *captive = CONTAINER_OF(task, struct captive, task);
    reset_when_joined(captive);
    if (!captive->is_dialling || waiter_is_leaving(&captive->waiter, task))
        return;
    int error = held_dial_run(&captive->dial);
    if (error == EINPROGRESS) {
        waiter_run(&captive->waiter, task);
    } else {
        conclude(captive, error);
        waiter_answer(&captive->waiter, captive->error);
    }
}

/* Answers connect() on a socket that is held or has been joined. The answer is never EALREADY,
 * since a second call may be the first one, repeated after a signal. */
static void answer_connect(struct captive *captive, const struct trap *trap, int fd)
{
    if (fcntl(fd, F_GETFL) & O_NONBLOCK) {
        os_trap_fail(trap, EINPROGRESS);
    } else if (captive->is_dialling) {
        waiter_begin(&captive->waiter, trap, fd);
        task_wake(&captive->task);
    } else if (captive->error) {
        os_trap_fail(trap, captive->error);
    } else {
        os_trap_pass(trap);
    }
}

static void remember(struct capture *capture, struct captive *captive)
{
    struct captive *oldest = capture->captives;
    while (oldest && oldest->is_dialling)
        oldest = oldest->hh.next;
    if (oldest && HASH_COUNT(capture->captives) >= MAX_REMEMBERED)
        forget(capture, oldest);
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow HASH_DEL's new head
    HASH_ADD(hh, capture->captives, identity, sizeof captive->identity, captive);
}

/* `wish` has the socket's identity and family, and the dial's target. */
static void begin(struct capture *capture, const struct trap *trap, int fd, struct captive wish)
{
    struct captive *captive = xmemdup(&wish, sizeof wish);
    struct held_dial *dial = &captive->dial;
    captive->unreset = -1;
    task_init(&captive->task, capture->daemon->loop, run_captive);
    *dial =
        (struct held_dial){&captive->task, wish.dial.target,
                           restarts_until_ms(&capture->daemon->shared.restarts, &wish.dial.target)};
    /* A replay answers in the server's place, so the server is not even dialled. */
    if (capture->daemon->shared.config->rig.recording)
        dial->fd = -1;
    else
        held_dial_start(dial, fd);
    captive->source = address_of_socket(dial->fd);
    captive->is_dialling = true;
    int error = held_dial_run(dial);
    if (!error || error == EINPROGRESS)
        captive->held = gate_hold(gate_for(capture, &dial->target), fd);
    if (!address_is_set(&captive->held)) {
        free_captive(captive);
        capture->misses.escaped += !error || error == EINPROGRESS || is_shortage(error);
        /* Let the command's own connect() fail, so that a refusal shows just as it would have. */
        os_trap_pass(trap);
        return;
    }
    remember(capture, captive);
    if (!error)
        conclude(captive, 0);
    answer_connect(captive, trap, fd);
}

static bool is_excepted(const struct wrapping *wrapping, const struct address *target)
{
    struct host_port by_address;
    struct host_port by_name = {"localhost", .port = address_port(target)};
    host_port_parse(slice_of(address_format(target).text), NO_PORT, &by_address);
    return pattern_list_covers(&wrapping->excepted, &by_address) ||
           (address_same_ip(target, (struct address[]){address_loopback(target->any.sa_family)}) &&
            pattern_list_covers(&wrapping->excepted, &by_name));
}

static bool is_proxy_port(const struct ports *ports, const struct address *target)
{
    for (size_t i = 0; i < ports->count; i++) {
        const struct port *port = &ports->items[i];
        if (port->role == PORT_PROXY && address_equal(&port->address, target))
            return true;
    }
    return false;
}

/* Says whether the target is the command's own business. Our own port needs no capture, and neither
 * does what retryd may not dial or is to leave alone. */
static enum ownership judge_target(const struct capture *capture, const struct address *target,
                                   struct inquiry *inquiry)
{
    const struct shared *shared = &capture->daemon->shared;
    const struct wrapping *wrapping = shared->wrapping;
    if (is_proxy_port(&capture->daemon->ports, target) ||
        access_why_denied(shared->config, target, false) || is_excepted(wrapping, target))
        return SERVER_OWN;
    return wrapping->own_servers
               ? own_servers_ask(wrapping->own_servers, target, inquiry, capture->offload)
               : SERVER_FOREIGN;
}

/* `wish` is as for begin(). */
static void consider(struct capture *capture, struct connect_call *call, int fd,
                     struct captive wish)
{
    enum ownership ownership = judge_target(capture, &wish.dial.target, &call->inquiry);
    if (ownership == SERVER_FOREIGN) {
        begin(capture, &call->trap, fd, wish);
    } else if (ownership == SERVER_OWN) {
        os_trap_pass(&call->trap);
    } else {
        buffer_add(&capture->parked, (struct slice){(const char *)call, sizeof *call});
        task_wake_at(&capture->unparking, clock_now_ms() + INQUIRY_CHECK_MS);
    }
}

static void connect_socket(struct capture *capture, struct connect_call *call, int fd,
                           const struct address *asked)
{
    const struct trap *trap = &call->trap;
    uint64_t identity = os_tcp_identity(fd);
    struct captive *known = find(capture, identity);
    struct address plain = address_from(&asked->any);
    struct address target = address_to_dial(&plain);
    if (known && known->error && (known->was_told_error || !(fcntl(fd, F_GETFL) & O_NONBLOCK))) {
        gate_release(fd);
        forget(capture, known);
        known = NULL;
    }
    if (known && known->is_dialling) {
        answer_connect(known, trap, fd);
    } else if (known && known->error) {
        known->was_told_error = true;
        os_trap_fail(trap, known->error);
    } else if (!identity || address_is_set((struct address[]){address_of_peer(fd)})) {
        os_trap_pass(trap);
    } else {
        if (known)
            forget(capture, known);
        consider(capture, call, fd,
                 (struct captive){identity, capture, .dial.target = target,
                                  .family = asked->any.sa_family});
    }
}

static void take_connect(struct capture *capture, struct connect_call *call)
{
    const struct trap *trap = &call->trap;
    struct address asked = {0};
    bool is_read = os_trap_read(trap, &asked, sizeof asked);
    bool is_ip = asked.any.sa_family == AF_INET || asked.any.sa_family == AF_INET6;
    int fd = is_read && is_ip ? os_trap_socket(trap) : -1;
    if (fd < 0) {
        capture->misses.escaped += (!is_read || is_ip) && (errno == EPERM || is_shortage(errno));
        os_trap_pass(trap);
        return;
    }
    connect_socket(capture, call, fd, &asked);
    close(fd);
}

static bool unpark(struct capture *capture, struct connect_call *call)
{
    if (capture->parked.len == 0)
        return false;
    memcpy(call, capture->parked.memory + capture->parked.start, sizeof *call);
    buffer_drop(&capture->parked, sizeof *call);
    return true;
}

static void run_unparking(struct task *task)
{
    struct capture *capture = CONTAINER_OF(task, struct capture, unparking);
    struct connect_call call;
    for (size_t count = capture->parked.len / sizeof call; count && unpark(capture, &call); count--)
        take_connect(capture, &call);
}

/* ---- What the command asks afterwards ---- */

/* A program whose connect() a signal has ended takes it to be under way, and asks for the result.
 * If we never saw the call, the socket is still unused, and the kernel would report a success. */
static bool has_lost_connect(struct capture *capture, int fd)
{
    return os_socket_is_unused(fd) && os_signals_can_end_traps() &&
           trap_inbox_claim_missed(capture->inbox);
}

static void take_question(struct capture *capture, const struct trap *trap)
{
    int fd = capture->captives || trap->kind == TRAP_ERROR ? os_trap_socket(trap) : -1;
    struct captive *captive = fd < 0 ? NULL : find(capture, os_tcp_identity(fd));
    if (captive && trap->kind == TRAP_ERROR && captive->error) {
        /* Reading must not clear `error`, or a repeated call would report success. */
        captive->was_told_error = true;
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &(int){0}, &(socklen_t){sizeof(int)});
        os_trap_give(trap, &captive->error, sizeof captive->error);
    } else if (captive && !captive->error &&
               (trap->kind == TRAP_OWN_NAME ||
                (trap->kind == TRAP_PEER_NAME && !captive->is_dialling))) {
        struct address name = address_in_family(trap->kind == TRAP_OWN_NAME ? &captive->source
                                                                            : &captive->dial.target,
                                                captive->family);
        os_trap_give(trap, &name, address_size(&name));
    } else if (!captive && trap->kind == TRAP_ERROR && has_lost_connect(capture, fd)) {
        capture->misses.has_lost_calls = true;
        os_trap_give(trap, &(int){ECONNABORTED}, sizeof(int));
    } else {
        os_trap_pass(trap);
    }
    if (fd >= 0)
        close(fd);
}

/* ---- Starting, running and stopping ---- */

static void on_traps(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct capture *capture = context;
    struct trap trap;
    for (int count = 0; count < TRAPS_PER_TURN && trap_inbox_take(capture->inbox, &trap); count++) {
        if (trap.kind == TRAP_CONNECT)
            take_connect(capture, &(struct connect_call){trap});
        else
            take_question(capture, &trap);
    }
}

const char *capture_why_impossible(void)
{
    const char *why = os_why_no_capture();
    if (why)
        return why;
    struct gate gate;
    gate_init(&gate, AF_INET);
    int fd = os_socket(AF_INET, SOCK_STREAM);
    struct address held = gate_hold(&gate, fd);
    int ours = gate_join(&gate, &held);
    bool joins = gate.fd >= 0 && poll(&(struct pollfd){fd, POLLOUT}, 1, SECOND_MS) == 1 &&
                 address_is_set((struct address[]){address_of_peer(fd)});
    close(ours);
    close(fd);
    gate_fini(&gate);
    return joins ? NULL
                 : "TCP's simultaneous open does not work on loopback here; bring `lo` up, or let "
                   "a firewall pass all of its traffic";
}

struct capture *capture_new(struct daemon *daemon, int source, uint64_t last_id)
{
    struct capture *capture = xmemdup(&(struct capture){daemon, source}, sizeof *capture);
    capture->inbox = must(trap_inbox_new(source, last_id));
    suspension_init(&capture->suspension, daemon->loop);
    gate_init(&capture->gates[0], AF_INET);
    gate_init(&capture->gates[1], AF_INET6);
    capture->offload = must(offload_new(daemon->loop));
    task_init(&capture->unparking, daemon->loop, run_unparking);
    capture->event = must(event_new(loop_base(daemon->loop), capture->inbox->outlet,
                                    EV_READ | EV_PERSIST, on_traps, capture));
    event_add(capture->event, NULL);
    return capture;
}

bool capture_has_survivors(const struct capture *capture)
{
    return os_traps_are_in_use(capture->source);
}

int64_t capture_count_doomed(const struct capture *capture)
{
    int64_t count = 0;
    for (const struct captive *captive = capture->captives; captive; captive = captive->hh.next)
        count += captive->is_dialling && !captive->waiter.trap.id;
    return count && capture_has_survivors(capture) ? count : 0;
}

void capture_free(struct capture *capture, struct capture_misses *misses)
{
    misses->escaped += capture->misses.escaped;
    misses->has_lost_calls |= capture->misses.has_lost_calls;
    while (capture->captives)
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow HASH_DEL's new head
        forget(capture, capture->captives);
    for (struct connect_call call; unpark(capture, &call);)
        os_trap_pass(&call.trap);
    offload_free(capture->offload);
    task_fini(&capture->unparking);
    event_free(capture->event);
    trap_inbox_free(capture->inbox);
    if (capture_has_survivors(capture))
        os_abandon_traps(capture->source);
    close(capture->source);
    gate_fini(&capture->gates[0]);
    gate_fini(&capture->gates[1]);
    suspension_fini(&capture->suspension);
    free(capture);
}
