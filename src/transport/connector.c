#include "connector.h"

#include "http1/call.h"
#include "http2/pool.h"
#include "parent/tunnel.h"
#include "retryd/call/canned.h"
#include "retryd/io/dial.h"
#include "retryd/io/idle.h"
#include "retryd/io/tls.h"
#include "retryd/io/tls_client.h"
#include "tie.h"

#include <errno.h>

/* How long a request waits for another's connection, which may turn out to be one to share. */
enum { SHARING_PATIENCE_MS = 1000 };
enum { GOODBYE_PATIENCE_MS = 250 };
/* How long it waits for idle connections to be closed, which takes a fifth of a second at most. */
enum { DESCRIPTOR_PATIENCE_MS = 2000 };

struct connector {
    struct transport *transport;
    struct itinerary itinerary;
    enum { CHOOSING, DIALLING, TUNNELLING, CONNECTED, SHAKING_HANDS, TAKING_LEAVE } state;
    size_t rank; /* 0 unless it is a rival */
    struct pending_dial pending;
    int64_t patient_until_ms;
    int64_t held_since_ms, held_ms; /* for want of a descriptor */
    struct dial *dial;
    struct parent_tunnel *tunnel;
    struct stream *stream;
    struct address peer;
    struct tls_wishes wishes;
    struct tls_failure failure;
};

/* An upgrade ends a connection's use for HTTP, so it takes no common one. */
static bool may_take_idle_http1(const struct itinerary *itinerary)
{
    const struct request *request = itinerary->order->request;
    return !request->is_grpc && (!request->is_upgrade || itinerary->affinity);
}

struct call *connector_reuse(struct transport *transport, const struct itinerary *itinerary)
{
    const struct order *order = itinerary->order;
    if (order->request->is_connect)
        return NULL;
    struct call *shared = itinerary->http2 ? http2_pool_share(transport->http2, itinerary) : NULL;
    if (shared || !may_take_idle_http1(itinerary))
        return shared;
    for (size_t i = 0; i < itinerary->preferred; i++) {
        const struct address *address = &itinerary->addresses->items[i];
        struct connection *connection = pool_take(transport->http1, itinerary, address);
        if (!connection)
            continue;
        if (claim_add(order->caller->claim, CLAIM_UPSTREAM_SOCKET).share) {
            connection_release(connection, DISPOSAL_KEEP);
            return NULL;
        }
        order->steering->reused = true;
        order->steering->peer = *address;
        return order->request->is_upgrade
                   ? http1_call_new(itinerary, connection_detach(connection), NULL)
                   : http1_call_new(itinerary, connection_stream(connection), connection);
    }
    return NULL;
}

static struct tls_wishes wishes_of(const struct transport *transport,
                                   const struct itinerary *itinerary)
{
    const struct scope *scope = itinerary->order->request->scope;
    if (itinerary->is_forwarded)
        return (struct tls_wishes){&itinerary->parent->host_port, tls_protocols(false)};
    bool may_relay = scope && scope->may_relay;
    return (struct tls_wishes){itinerary->host_port,
                               itinerary->protocols,
                               itinerary->client_cert,
                               itinerary->client_key,
                               .omits_server_name = may_relay && !scope->offer.names_server,
                               .is_polite = may_relay && itinerary->order->request->is_greeting &&
                                            !itinerary->client_cert,
                               .relayed = may_relay ? transport->options.relayed : NULL};
}

struct connector *connector_new(struct transport *transport, const struct itinerary *itinerary,
                                struct stream *spare)
{
    struct connector *connector = xmalloc(sizeof *connector);
    *connector = (struct connector){transport,
                                    *itinerary,
                                    spare ? CONNECTED : CHOOSING,
                                    .patient_until_ms = clock_now_ms() + SHARING_PATIENCE_MS,
                                    .stream = spare,
                                    .wishes = wishes_of(transport, itinerary)};
    if (spare) {
        connector->peer = address_of_peer(spare->fd);
        spare->owner = itinerary->order->owner;
    }
    return connector;
}

struct connector *connector_new_rival(const struct connector *first, size_t rank)
{
    struct connector *rival = connector_new(first->transport, &first->itinerary, NULL);
    rival->rank = rank;
    return rival;
}

void connector_free(struct connector *connector)
{
    if (!connector)
        return;
    pending_dial_end(&connector->pending);
    dial_free(connector->dial);
    parent_tunnel_free(connector->tunnel);
    tls_wishes_fini(&connector->wishes);
    stream_free(connector->stream, false);
    free(connector);
}

static bool has_descriptor(struct connector *connector, struct breakdown *breakdown)
{
    const struct order *order = connector->itinerary.order;
    struct claim_answer answer = claim_add(order->caller->claim, CLAIM_UPSTREAM_SOCKET);
    connector->held_ms = connector_held_ms(connector);
    if (!answer.share && room_for_descriptor(order->owner))
        return true;
    if (!connector->held_since_ms)
        connector->held_since_ms = clock_now_ms();
    if (answer.share ||
        task_timed_out(order->owner, connector->held_since_ms, DESCRIPTOR_PATIENCE_MS))
        *breakdown =
            (struct breakdown){FAILURE_LOCAL, .why = answer.share ? claim_answer_in_words(answer)
                                                                  : OUT_OF_DESCRIPTORS};
    return false;
}

/* A rival begins with another address than those before it, whose server may be what is slow. */
static void start_dial(struct connector *connector)
{
    const struct itinerary *itinerary = &connector->itinerary;
    const struct order *order = itinerary->order;
    struct address_list addresses = {itinerary->addresses->count};
    for (size_t i = 0; i < addresses.count; i++)
        addresses.items[i] = itinerary->addresses->items[(i + connector->rank) % addresses.count];
    if (itinerary->affinity)
        affinity_make_way(itinerary);
    connector->dial = dial_new(
        &addresses, itinerary->affinity ? &itinerary->affinity->source : &(struct address){0},
        itinerary->connect_ms, order->owner);
    connector->state = DIALLING;
}

static struct call *choose(struct connector *connector, struct breakdown *breakdown)
{
    const struct itinerary *itinerary = &connector->itinerary;
    struct transport *transport = connector->transport;
    struct task *owner = itinerary->order->owner;
    bool has_waited = connector->pending.origin || connector->held_since_ms;
    bool may_share = itinerary->http2 && !itinerary->order->request->is_connect && !connector->rank;
    struct call *kept = has_waited ? connector_reuse(transport, itinerary) : NULL;
    if (kept ||
        (may_share && !pending_dial_join(&connector->pending, transport->http2, itinerary) &&
         !task_due(owner, connector->patient_until_ms)))
        return kept;
    if (has_descriptor(connector, breakdown))
        start_dial(connector);
    return NULL;
}

static struct breakdown explain_dial(int error)
{
    if (is_shortage(error))
        return (struct breakdown){FAILURE_LOCAL, .why = OUT_OF_DESCRIPTORS};
    if (error == ENOBUFS || error == ENOMEM)
        return (struct breakdown){FAILURE_LOCAL, .why = "the system has no memory for a socket"};
    if (error == ECONNREFUSED)
        return (struct breakdown){FAILURE_REFUSED, .why = "nothing is listening there"};
    if (error == ETIMEDOUT)
        return (struct breakdown){FAILURE_CONNECT_TIMEOUT,
                                  .why = "no connection within timeouts.connect"};
    if (error == ECONNRESET || error == EPIPE)
        return (struct breakdown){FAILURE_RESET, .why = "the connection was reset as it opened",
                                  .rupture = {RUPTURE_RESET}};
    return (struct breakdown){FAILURE_UNREACHABLE, .why = strerror(error)};
}

static void follow_dial(struct connector *connector, struct breakdown *breakdown)
{
    const struct itinerary *itinerary = &connector->itinerary;
    int error = 0;
    connector->stream = dial_run(connector->dial, &connector->peer, &error);
    if (connector->stream)
        connector->state = itinerary->parent && !itinerary->is_forwarded ? TUNNELLING : CONNECTED;
    else if (error)
        *breakdown = explain_dial(error);
}

static bool is_ready_for_tls(struct connector *connector)
{
    return tls_client_prepare(connector->transport->tls, &connector->wishes,
                              connector->itinerary.order->owner, &connector->failure);
}

static void follow_tunnel(struct connector *connector, struct breakdown *breakdown)
{
    struct transport *transport = connector->transport;
    bool encrypts = connector->itinerary.parent->tls;
    if (!connector->tunnel && (!encrypts || is_ready_for_tls(connector)))
        connector->tunnel =
            parent_tunnel_new(&transport->tunnels, &connector->itinerary, connector->stream,
                              encrypts ? tls_client_trust(transport->tls) : NULL);
    if (connector->tunnel && parent_tunnel_run(connector->tunnel, breakdown)) {
        connector->tunnel = NULL;
        connector->state = CONNECTED;
    }
}

/* Shakes hands if the next hop speaks TLS. Returns whether the stream is ready for the request. */
static bool secure(struct connector *connector)
{
    const struct itinerary *itinerary = &connector->itinerary;
    bool is_secured_spare = connector->state == CONNECTED && stream_is_tls(connector->stream);
    if (is_secured_spare || !(itinerary->is_forwarded ? itinerary->parent->tls : itinerary->tls))
        return true;
    if (connector->state == CONNECTED && is_ready_for_tls(connector)) {
        stream_connect_tls(connector->stream, connector->transport->tls, &connector->wishes);
        connector->state = SHAKING_HANDS;
    }
    return connector->state == SHAKING_HANDS &&
           stream_finish_handshake(connector->stream, &connector->failure);
}

static struct call *begin_call(struct connector *connector)
{
    const struct itinerary *itinerary = &connector->itinerary;
    const struct order *order = itinerary->order;
    struct transport *transport = connector->transport;
    struct stream *stream = connector->stream;
    connector->stream = NULL;
    order->steering->reused = false;
    order->steering->peer = connector->peer;
    if (order->request->is_connect) {
        affinity_expect_spare(itinerary);
        return canned_call_for_tunnel(stream);
    }
    if (order->request->is_upgrade)
        return http1_call_new(itinerary, stream, NULL);
    if (itinerary->http2 && (!itinerary->tls || order->traits.grpc || stream_speaks_http2(stream)))
        return http2_pool_adopt(transport->http2, itinerary, &connector->peer, stream,
                                &connector->pending);
    return http1_call_new(itinerary, stream,
                          pool_adopt(transport->http1, itinerary, &connector->peer, stream));
}

/* Says goodbye after a handshake that was finished in vain. Returns false until the server has too.
 */
static bool has_taken_leave(struct connector *connector)
{
    struct stream *stream = connector->stream;
    if (!stream || !stream_owes_goodbye(stream))
        return true;
    if (connector->state != TAKING_LEAVE)
        connector->patient_until_ms = clock_now_ms() + GOODBYE_PATIENCE_MS;
    connector->state = TAKING_LEAVE;
    stream_shut(stream);
    stream_fill(stream, 1);
    buffer_clear(&stream->in);
    return stream->at_end || stream->error || task_due(stream->owner, connector->patient_until_ms);
}

struct call *connector_run(struct connector *connector, struct breakdown *breakdown)
{
    struct call *kept = connector->state == CHOOSING ? choose(connector, breakdown) : NULL;
    if (connector->state == DIALLING)
        follow_dial(connector, breakdown);
    if (connector->state == TUNNELLING)
        follow_tunnel(connector, breakdown);
    if (connector->state >= CONNECTED && secure(connector))
        return begin_call(connector);
    if (connector->failure.failure && has_taken_leave(connector))
        *breakdown = (struct breakdown){connector->failure.failure, .why = connector->failure.why,
                                        .rupture = connector->failure.rupture};
    return kept;
}

int64_t connector_held_ms(const struct connector *connector)
{
    if (connector->state == CHOOSING)
        return connector->held_since_ms ? clock_now_ms() - connector->held_since_ms : 0;
    return connector->held_ms +
           (connector->state == SHAKING_HANDS ? stream_tls_held_ms(connector->stream) : 0);
}
