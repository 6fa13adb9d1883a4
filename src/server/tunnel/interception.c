/* A tunnel in which the client speaks TLS: whether it is decrypted, and in which protocol. */
#include "client.h"

#include "retryd/io/tls.h"

enum { KEY_CHECK_MS = 10 };

/* Mail, LDAP, DNS, message queues and databases, whose clients often have a CA of their own. */
static bool is_port_of_other_protocol(int port)
{
    static const int ports[] = {465,  636,  853,  993,  995,  1433, 3306, 5432,
                                5671, 6379, 6380, 8883, 9093, 9142, 27017};
    for (size_t i = 0; i < COUNT_OF(ports); i++)
        if (ports[i] == port)
            return true;
    return false;
}

/* Whoever asks an HTTP proxy for a tunnel most likely speaks HTTP. */
static bool may_speak_anything(const struct client *client, const struct tls_offer *offer)
{
    return client->caller.is_captured && !offer->protocols_length;
}

static bool is_intercepted(const struct client *client, const struct host_port *name,
                           const struct tls_offer *offer)
{
    const struct tls_config *tls = &client->worker->config->tls;
    return (offer->takes_http_1_1 || (offer->takes_http2 && tls->http2 && tls->intercept_grpc)) &&
           pattern_list_matches(&tls->intercept, name, NULL) &&
           !pattern_list_excepts(&tls->intercept, &client->request.url.host_port) &&
           !client->stream.layer &&
           !(may_speak_anything(client, offer) && is_port_of_other_protocol(name->port));
}

static bool may_relay(const struct config *config, const struct scope *scope)
{
    return !pattern_list_names(&config->tls.intercept, &scope->url.host_port) &&
           !pattern_list_names(&config->tls.intercept, &scope->dial) &&
           !config_has_client_cert(config, &scope->url.host_port) && !config->rig.recording;
}

/* A replay refuses such a tunnel, and an exception says that it is meant. */
static bool passes_unseen(const struct client *client, const struct host_port *name)
{
    const struct config *config = client->worker->config;
    const struct wrapping *wrapping = client->worker->shared->wrapping;
    return !config->rig.recording && !pattern_list_excepts(&config->tls.intercept, name) &&
           !(wrapping && pattern_list_covers(&wrapping->excepted, name));
}

void client_take_hello(struct client *client, const struct hello *hello)
{
    struct shared *shared = client->worker->shared;
    struct host_port name =
        hello->server_name.host[0] ? hello->server_name : client->request.url.host_port;
    name.port = client->request.url.host_port.port;
    if (!is_intercepted(client, &name, &hello->offer)) {
        shared->sealed_tunnels += passes_unseen(client, &name);
        client_enter(client, CLIENT_DIALLING);
    } else if (hello->offer.needs_rsa && !interceptor_has_rsa(shared->interceptor)) {
        task_wake_at(&client->task, clock_now_ms() + KEY_CHECK_MS);
    } else {
        client_look_inside(client, &name, true);
        client->scope->offer = hello->offer;
        client->scope->may_relay = may_relay(client->worker->config, client->scope);
        client_imply_connect(client, host_port_format(&name).text, IMPLIED_GREETING);
        client_enter(client, CLIENT_GREETING);
    }
}

/* `upstream` is NULL if the server has not been heard. */
static struct slice protocols_for_client(const struct client *client, const struct stream *upstream)
{
    enum auto_switch http2 = client->config->tls.http2;
    if (!upstream || http2 == SWITCH_ON)
        return tls_protocols(http2);
    return stream_protocol(upstream).len ? tls_protocols(stream_speaks_http2(upstream)) : SLICE("");
}

static void decrypt(struct client *client, struct stream *upstream)
{
    struct shared *shared = client->worker->shared;
    const struct scope *scope = client->scope;
    /* A greeting is worth a record only if it has taken a retry. */
    client->transaction->is_quiet = client->transaction->progress.attempts_begun == 0;
    transaction_record(client->transaction);
    client_absorb_connect(client);
    affinity_keep_spare(&client->affinity, upstream);
    interceptor_accept(shared->interceptor, &client->stream, scope->url.host_port.host,
                       protocols_for_client(client, upstream), scope->offer.needs_rsa);
    client->owes_first_request = true;
    client_enter(client, CLIENT_READING_HEAD);
    if (may_speak_anything(client, &scope->offer))
        client_sniff_decrypted(client);
}

static bool has_left(struct client *client)
{
    struct stream *stream = &client->stream;
    stream_fill(stream, MAX_SNIFFED_BYTES);
    return stream->at_end || stream->error || link_is_torn(client->caller.link, SIDE_CLIENT);
}

bool client_greet(struct client *client)
{
    struct transaction *transaction = client->transaction;
    transaction_start(transaction);
    struct call_event event = transaction_next(transaction, (struct demand){0});
    if (!event.kind && !has_left(client))
        return false;
    bool is_relayed = event.kind == EVENT_TUNNEL && !stream_is_tls(event.stream);
    if (!event.kind) {
        transaction_stop(transaction, OUTCOME_CANCELLED,
                         "the client left before its server had shaken hands");
        client_enter(client, CLIENT_GONE);
    } else if (is_relayed || (event.kind == EVENT_FAILURE && event.outcome != OUTCOME_REJECTED)) {
        client->tunnel.upstream = is_relayed ? event.stream : NULL;
        transaction_record(transaction);
        client_enter(client, CLIENT_DIALLING);
    } else {
        /* If retryd has refused the greeting, its requests will be told why. */
        decrypt(client, event.kind == EVENT_TUNNEL ? event.stream : NULL);
    }
    return true;
}

void client_explain_leaving(struct client *client)
{
    struct shared *shared = client->worker->shared;
    const struct stream *stream = &client->stream;
    const struct scope *scope = client->scope;
    if (scope->may_relay && stream_has_certificate_alert(stream))
        relayed_hosts_add(shared->relayed, &scope->url.host_port,
                          "a client has rejected retryd's CA, and so has failed; have it trust "
                          "that CA, or make the host an exception",
                          (struct relay_rule){RELAY_SAME_SHAPE, scope->offer.shape});
    interceptor_explain_leaving(shared->interceptor, stream, scope->url.host_port.host);
    shared->refused_handshakes += stream->error || stream->at_end;
}
