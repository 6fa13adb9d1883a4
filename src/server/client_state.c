#include "client.h"

#include "retryd/io/owners.h"
#include "retryd/policy/backoff.h"

void client_enter(struct client *client, enum client_state state)
{
    client->state = state;
    client->since_ms = clock_now_ms();
}

static void set_scope(struct client *client, const struct scope *scope)
{
    free(client->scope);
    client->scope = scope ? xmemdup(scope, sizeof *scope) : NULL;
}

/* A listener's base URL may change with a reload. */
void client_follow_config(struct client *client)
{
    if (client->config == client->worker->config)
        return;
    config_release(client->config);
    client->config = config_hold(client->worker->config);
    if (!client->caller.listener || (client->scope && client->scope->kind == SCOPE_TUNNEL))
        return;
    const struct listener *listener = config_listener(client->config, client->caller.listener);
    struct scope scope = {SCOPE_BASE_URL, listener->upstream.url,
                          .keeps_host = listener->host == HOST_KEPT,
                          .rewrites_cookies = listener->cookies == COOKIES_REWRITTEN};
    set_scope(client, listener->upstream.text ? &scope : NULL);
}

struct transaction *client_begin_transaction(struct client *client)
{
    struct request *request = &client->request;
    body_decoder_init(&client->decoder, &request->head, request->framing);
    reply_init(&client->reply, &client->stream, request, client->worker->shared->pseudonym);
    client->reply.mirrors_server = client->affinity.is_exclusive && !request->is_connect;
    client->transaction =
        transaction_new(client->worker, client->config, request, &client->caller, &client->task);
    client_enter(client, CLIENT_BEING_SERVED);
    return client->transaction;
}

void client_end_transaction(struct client *client, enum disposal disposal)
{
    transaction_free(client->transaction, disposal);
    client->transaction = NULL;
    buffer_clear(&client->content);
}

void client_refuse(struct client *client, const struct problem *problem)
{
    client_follow_config(client);
    transaction_abort(client_begin_transaction(client), *problem);
}

void client_imply_connect(struct client *client, const char *target, enum implied_connect kind)
{
    char *head = xformat("CONNECT %s HTTP/1.1\r\n\r\n", target);
    client_follow_config(client);
    request_parse(&client->request, slice_of(head), NULL);
    free(head);
    client->request.is_implied = true;
    client->request.is_greeting = kind == IMPLIED_GREETING;
    client->request.url.tls = kind != IMPLIED_PLAIN;
    client->request.scope = client->scope;
    transaction_let_in(client_begin_transaction(client), NO_FLAW);
}

void client_sniff_decrypted(struct client *client)
{
    client_imply_connect(client, host_port_format(&client->scope->url.host_port).text,
                         IMPLIED_DECRYPTED);
}

void client_absorb_connect(struct client *client)
{
    const struct transaction *transaction = client->transaction;
    client->worker->shared->parsed_tunnels += !transaction->is_quiet;
    client->worker->shared->parsed_rescues += transaction->is_rescued;
    client->caller.was_rescued |= transaction->is_rescued;
    client_drop_connect(client, DISPOSAL_CLOSE);
    claim_release(&client->claim);
}

void client_look_inside(struct client *client, const struct host_port *name, bool tls)
{
    if (!client->stream.layer)
        set_scope(client,
                  &(struct scope){SCOPE_TUNNEL, .url = {tls, *name},
                                  .dial = client->request.url.host_port,
                                  .credentials = request_proxy_credentials(&client->request)});
    client->affinity.is_exclusive = true;
    client->caller.is_reused = false;
    if (client->tunnel.upstream)
        affinity_keep_spare(&client->affinity, client->tunnel.upstream);
    client->tunnel.upstream = NULL;
    client_absorb_connect(client);
    client_enter(client, CLIENT_READING_HEAD);
}

void client_drop_connect(struct client *client, enum disposal disposal)
{
    transaction_stop(client->transaction, OUTCOME_OK, NULL);
    client_end_transaction(client, disposal);
    request_fini(&client->request);
}

struct rupture client_server_ending(struct client *client)
{
    struct rupture ending = affinity_ending(&client->affinity);
    const struct retry_policy *retry = &client->worker->config->policy.retry;
    struct address server;
    if (ending.kind && client->caller.is_captured && client->caller.is_reused &&
        max_retries(retry) && host_port_address(&client->scope->dial, &server))
        restarts_expect(&client->worker->shared->restarts, &server,
                        clock_now_ms() + redial_window_ms(retry, false));
    return ending;
}

/* Directly, even the request of a program that does not wait would have arrived. */
bool client_means_to_leave(const struct client *client)
{
    const struct transaction *transaction = client->transaction;
    if (!client->caller.is_captured)
        return client->worker->config->proxy.half_close == HALF_CLOSE_CANCEL;
    bool is_on_its_way =
        !delivery_may_have_left(&transaction->progress.delivery) ||
        (transaction->order.body && spool_reading(transaction->order.body) < SPOOL_ALL_READ);
    return !(is_on_its_way && transaction->progress.attempts_ended == 0) &&
           owners_peer_has_closed(client->stream.fd);
}
