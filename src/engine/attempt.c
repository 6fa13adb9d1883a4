#include "attempt.h"

#include <unistd.h>

static const struct request *request_of(const struct attempt *attempt)
{
    return attempt->order.outbound.request;
}

static const struct url *url_of(const struct attempt *attempt)
{
    return outbound_url(&attempt->order.outbound);
}

void attempt_start_resolving(struct attempt *attempt)
{
    attempt->state = ATTEMPT_RESOLVING;
    attempt->started_ms = attempt->progress_ms = clock_now_ms();
    lookup_start(&attempt->lookup, attempt->engine->resolver, attempt->path.first_hop,
                 &attempt->order.config->dns.hosts, attempt->owner);
}

struct attempt *attempt_new(struct engine *engine, const struct attempt_order *order,
                            struct task *owner)
{
    struct attempt *attempt = xcalloc(sizeof *attempt);
    attempt->engine = engine;
    attempt->owner = owner;
    attempt->order = *order;
    attempt->path = path_of(order->config, &attempt->order.outbound,
                            !address_is_loopback(&order->session->peer));
    /* nginx does not compress for a request that has Via. */
    attempt->order.outbound.adds_cdn_loop = order->config->proxy.via == VIA_AUTO;
    attempt->order.outbound.adds_via =
        order->config->proxy.via == VIA_ON || path_parent_reads(&attempt->path, &order->outbound);
    attempt->result.retry_after_ms = NO_RETRY_AFTER;
    attempt->started_ms = attempt->started_waiting_ms = attempt->progress_ms = clock_now_ms();
    attempt->is_held = order->injection.action.kind || order->latency_ms;
    if (!attempt->is_held)
        attempt_start_resolving(attempt);
    return attempt;
}

static bool is_in_step(const struct attempt *attempt)
{
    return attempt->state == ATTEMPT_WHOLE && attempt->keeps_alive &&
           attempt->transfer->inbox.len == 0;
}

void attempt_free(struct attempt *attempt)
{
    struct transfer *transfer = attempt->transfer;
    lookup_end(&attempt->lookup);
    if (transfer)
        transfer_free(transfer,
                      MAX(attempt->disposal, is_in_step(attempt) ? DISPOSAL_KEEP : DISPOSAL_CLOSE));
    else if (attempt->order.body)
        spool_stop_reading(attempt->order.body);
    response_free(attempt->response);
    recycle(attempt);
}

void attempt_fail(struct attempt *attempt, enum failure failure, const char *why)
{
    const struct transfer *transfer = attempt->transfer;
    /* The addresses may be what is out of date. */
    if (attempt->state <= ATTEMPT_CONNECTING)
        resolver_forget(attempt->engine->resolver, attempt->path.first_hop);
    bool parent_is_down = attempt->path.parent && attempt->state <= ATTEMPT_CONNECTING &&
                          !attempt->is_held && failure >= FAILURE_DNS &&
                          failure <= FAILURE_UNREACHABLE;
    if (parent_is_down)
        why = "it is the proxy in parent.url that cannot be reached";
    else if (attempt->path.parent && failure == FAILURE_CONNECT_TIMEOUT)
        why = "no connection through the proxy in parent.url in time";
    attempt->state = ATTEMPT_FAILED;
    attempt->why = why;
    attempt->result.failure = failure;
    attempt->result.sent |= transfer && transfer->sent && !request_of(attempt)->is_connect;
    attempt->result.stale = transfer && transfer->reused && transfer->sent && !attempt->heard &&
                            (failure == FAILURE_CLOSED || failure == FAILURE_RESET);
}

void attempt_time_out(struct attempt *attempt, const char *why)
{
    static const enum failure by_state[] = {
        [ATTEMPT_RESOLVING] = FAILURE_DNS_TIMEOUT,
        [ATTEMPT_CONNECTING] = FAILURE_CONNECT_TIMEOUT,
        [ATTEMPT_AWAITING] = FAILURE_RESPONSE_TIMEOUT,
        [ATTEMPT_RECEIVING] = FAILURE_STALLED,
    };
    if (attempt->state < ATTEMPT_WHOLE)
        attempt_fail(attempt, by_state[attempt->state], why);
}

void attempt_stop_upload(struct attempt *attempt)
{
    if (attempt->transfer)
        transfer_stop_upload(attempt->transfer);
    else if (attempt->order.body)
        spool_stop_reading(attempt->order.body);
    attempt->order.body = NULL;
}

bool attempt_awaits_client(const struct attempt *attempt)
{
    struct spool *body = attempt->order.body;
    if (!body || !attempt->result.sent || spool_reading(body) != SPOOL_AWAITS_CLIENT)
        return false;
    /* A client that has sent Expect is itself waiting, for the upstream's 100. */
    return !request_of(attempt)->expects_continue || attempt->told_to_continue ||
           attempt->uploaded > 0;
}

bool attempt_has_settled(const struct attempt *attempt)
{
    return !attempt->transfer || attempt->transfer->ended;
}

struct stream *attempt_take_stream(struct attempt *attempt)
{
    struct transfer *transfer = attempt->transfer;
    struct spool *body = attempt->order.body;
    bool has_all = !body || spool_reading(body) == SPOOL_ALL_READ;
    return transfer->ended && !transfer->failure && has_all ? transfer_take_stream(transfer) : NULL;
}

bool attempt_has_connected(const struct attempt *attempt)
{
    return attempt->result.sent || attempt->state == ATTEMPT_WHOLE;
}

const struct address *attempt_peer(const struct attempt *attempt)
{
    const struct transfer *transfer = attempt->transfer;
    return transfer && transfer->peer.any.sa_family && !attempt->path.parent ? &transfer->peer
                                                                             : NULL;
}

const struct address *attempt_passed_over(const struct attempt *attempt)
{
    const struct address *peer = attempt_peer(attempt);
    const struct address *first = &attempt->lookup.addresses.items[0];
    return peer && !attempt->transfer->reused && !attempt->had_spare &&
                   !address_same_ip(peer, first)
               ? first
               : NULL;
}

/* ---- Connecting ---- */

static int64_t connect_deadline_ms(const struct attempt *attempt)
{
    return attempt->started_ms + attempt->order.timeouts->connect_ms;
}

static enum transfer_purpose purpose_of(const struct request *request)
{
    if (request->is_connect)
        return TRANSFER_TUNNEL;
    return request->is_upgrade ? TRANSFER_UPGRADE : TRANSFER_REQUEST;
}

static bool is_preferred(const struct attempt *attempt, struct address address)
{
    struct address_list best = attempt->lookup.addresses;
    best.count = attempt->preferred;
    return address_list_has_ip(&best, &address);
}

static int take_spare(struct attempt *attempt)
{
    if (attempt->path.parent || attempt->order.outbound.fallback)
        return -1;
    int fd = session_take_spare(attempt->order.session);
    attempt->had_spare = fd >= 0 && (attempt->order.avoided.count == 0 ||
                                     is_preferred(attempt, address_of_peer(fd)));
    if (fd >= 0 && !attempt->had_spare)
        close(fd);
    return attempt->had_spare ? fd : -1;
}

static void start_transfer(struct attempt *attempt)
{
    const struct route *identity = attempt->order.identity;
    const struct request *request = request_of(attempt);
    struct buffer target = {0};
    struct buffer fields = {0};
    outbound_write_target(&attempt->order.outbound, &target);
    outbound_write_fields(&attempt->order.outbound, &fields);
    struct transfer_order order = {
        .purpose = purpose_of(request),
        .tls = url_of(attempt)->tls,
        .http2 = url_of(attempt)->tls && attempt->order.config->tls.http2 && !request->is_upgrade &&
                 !attempt->order.session->pool,
        .only_curl = attempt->order.config->proxy.transport == TRANSPORT_CURL,
        .dial = attempt->path.dial,
        .parent = attempt->path.parent,
        .spare_socket = take_spare(attempt),
        .preferred = attempt->preferred,
        .client_cert = identity ? identity->client_cert : NULL,
        .client_key = identity ? identity->client_key : NULL,
        .endpoint = &url_of(attempt)->endpoint,
        .addresses = &attempt->lookup.addresses,
        .method = request->head.method,
        .authority = url_of(attempt)->authority,
        .target = buffer_slice(&target),
        .fields = buffer_slice(&fields),
        .framing = request->framing,
        .body = attempt->order.body,
        .freshness = attempt->order.freshness,
        .pool = attempt->order.session->pool,
        .connect_ms = MAX(1, connect_deadline_ms(attempt) - clock_now_ms()),
    };
    attempt->transfer = transfer_start(attempt->engine->transport, &order, attempt->owner);
    attempt->state = ATTEMPT_CONNECTING;
    buffer_clear(&target);
    buffer_clear(&fields);
}

/* False if the only address that would do is not among them any more. */
static bool rank_addresses(struct attempt *attempt)
{
    const struct attempt_order *order = &attempt->order;
    struct address_list *addresses = &attempt->lookup.addresses;
    attempt->preferred = addresses->count;
    if (!attempt->path.parent && !order->session->pool)
        attempt->preferred = avoided_sort(&order->avoided, addresses);
    if (!order->favourite || !address_list_has_ip(addresses, order->favourite))
        return !order->takes_only_favourite;
    for (size_t at = addresses->count - 1; at > 0; at--) {
        if (address_same_ip(&addresses->items[at], order->favourite)) {
            addresses->items[at] = addresses->items[at - 1];
            addresses->items[at - 1] = *order->favourite;
        }
    }
    attempt->preferred = 1;
    addresses->count = order->takes_only_favourite ? 1 : addresses->count;
    return true;
}

static void resolve(struct attempt *attempt)
{
    struct lookup *lookup = &attempt->lookup;
    if (!lookup->done)
        return;
    const char *denial = path_vet(&attempt->path, attempt->engine->shared, attempt->order.config,
                                  &lookup->addresses);
    if (lookup->failure != FAILURE_NONE)
        attempt_fail(attempt, lookup->failure, lookup->why);
    else if (denial)
        attempt_fail(attempt, FAILURE_DENIED, denial);
    else if (!rank_addresses(attempt))
        attempt_fail(attempt, FAILURE_NOT_RESUMED,
                     "the name no longer leads to the server that began it");
    else
        start_transfer(attempt);
}

void attempt_fail_as_transfer_ended(struct attempt *attempt, enum failure if_closed,
                                    const char *why)
{
    const struct transfer *transfer = attempt->transfer;
    if (transfer->failure == FAILURE_NONE)
        attempt_fail(attempt, if_closed, why);
    else if (attempt->state == ATTEMPT_RECEIVING && transfer->failure == FAILURE_RESET)
        attempt_fail(attempt, FAILURE_CUT, transfer->why);
    else
        attempt_fail(attempt, transfer->failure, transfer->why);
}

static void await_connection(struct attempt *attempt)
{
    struct transfer *transfer = attempt->transfer;
    if (!request_of(attempt)->is_connect && transfer->sent) {
        attempt->state = ATTEMPT_AWAITING;
        attempt->result.sent = true;
        attempt->progress_ms = clock_now_ms();
    } else if (transfer->ended && request_of(attempt)->is_connect && !transfer->failure) {
        attempt->result.status = 200;
        attempt->state = ATTEMPT_WHOLE;
    } else if (transfer->ended) {
        attempt_fail_as_transfer_ended(attempt, FAILURE_CLOSED,
                                       "the connection closed as it opened");
    }
}

/* ---- Time ---- */

static void follow_upload(struct attempt *attempt)
{
    if (!attempt->order.body || !attempt->result.sent)
        return;
    int64_t uploaded = spool_read_offset(attempt->order.body);
    int64_t now_ms = clock_now_ms();
    if (uploaded != attempt->uploaded || attempt->awaited_client) {
        attempt->upload_ms += MAX(0, now_ms - attempt->progress_ms);
        attempt->progress_ms = now_ms;
    }
    attempt->uploaded = uploaded;
    attempt->awaited_client = attempt_awaits_client(attempt);
}

static void check_timeouts(struct attempt *attempt)
{
    struct task *owner = attempt->owner;
    struct spool *body = attempt->order.body;
    int64_t idle_until_ms = attempt->progress_ms + idle_timeout_ms(attempt->order.timeouts);
    if (attempt->state >= ATTEMPT_WHOLE || attempt_awaits_client(attempt))
        return;
    if (attempt->state <= ATTEMPT_CONNECTING) {
        if (task_due(owner, connect_deadline_ms(attempt)))
            attempt_time_out(attempt, "no connection within timeouts.connect");
    } else if (attempt->state == ATTEMPT_RECEIVING) {
        bool has_length = attempt->response->framing.kind == FRAMING_LENGTH;
        if (task_due(owner, attempt->progress_ms +
                                response_idle_timeout_ms(attempt->order.timeouts, has_length)))
            attempt_time_out(attempt, "the body was silent for timeouts.idle");
    } else if (task_due(owner, attempt->progress_ms + attempt->order.response_timeout_ms)) {
        attempt_time_out(attempt, "no response within timeouts.response");
    } else if (body && spool_reading(body) == SPOOL_HAS_MORE && task_due(owner, idle_until_ms)) {
        attempt_time_out(attempt, "the upstream took none of the body for timeouts.idle");
    }
}

/* Returns whether the final head has just come. The owner gets to see that before its body, however
 * the bytes happened to arrive. */
static bool take_news(struct attempt *attempt)
{
    if (attempt->state == ATTEMPT_RECEIVING) {
        attempt_read_body(attempt);
        return false;
    }
    if (attempt->state == ATTEMPT_CONNECTING)
        await_connection(attempt);
    if (attempt->state == ATTEMPT_AWAITING)
        attempt_read_heads(attempt);
    return attempt->state == ATTEMPT_RECEIVING;
}

static void advance(struct attempt *attempt)
{
    if (attempt->state == ATTEMPT_RESOLVING)
        resolve(attempt);
    struct transfer *transfer = attempt->transfer;
    if (!transfer || take_news(attempt) || attempt->state == ATTEMPT_FAILED)
        return;
    size_t before = transfer->inbox.len;
    attempt_run_transfer(attempt);
    bool has_read = transfer->inbox.len > before;
    if (!take_news(attempt) && has_read && attempt->state < ATTEMPT_WHOLE)
        task_wake(attempt->owner);
}

void attempt_run(struct attempt *attempt)
{
    if (attempt->is_held)
        injection_hold(attempt);
    if (!attempt->is_held)
        advance(attempt);
    if (attempt->order.injection.action.kind)
        injection_tamper(attempt);
    follow_upload(attempt);
    check_timeouts(attempt);
    attempt->result.duration_ms = clock_now_ms() - attempt->started_ms;
}
