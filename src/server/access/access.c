#include "access.h"

#include "retryd/classify/traits.h"
#include "retryd/config/access.h"

#include <stdio.h>

struct problem access_check_client(const struct config *config, const struct address *peer,
                                   struct short_text *words)
{
    if (access_allows_client(config, peer))
        return (struct problem){0};
    snprintf(words->text, sizeof words->text, "%.48s is not in proxy.allow_clients",
             address_format_host(peer).text);
    return (struct problem){403,         "Client Not Allowed", "http_request_denied",
                            words->text, ADVICE_DENIED,        .closes = true};
}

void access_note_identity(struct caller *caller, const struct request *request)
{
    caller->has_logged_in |= request_authenticates_connection(request);
    if (request->scope && request->scope->kind == SCOPE_TUNNEL)
        return;
    recycle(caller->user);
    recycle(caller->shard);
    caller->shard = request->is_connect && head_find(&request->head, HEADER_RETRYD_SHARD)
                        ? slice_dup(head_value(&request->head, HEADER_RETRYD_SHARD))
                        : NULL;
    caller->user = head_find(&request->head, HEADER_PROXY_AUTHORIZATION)
                       ? credentials_user(head_value(&request->head, HEADER_PROXY_AUTHORIZATION))
                       : NULL;
}

void access_recognise_command(struct caller *caller, const struct request *request,
                              const struct wrapping *wrapping)
{
    if (caller->is_anonymous && wrapping->credentials)
        caller->is_anonymous = !credentials_are(
            head_value(&request->head, HEADER_PROXY_AUTHORIZATION), wrapping->credentials);
}

void access_ask_login(struct login *login, struct authenticator *authenticator,
                      const struct config *config, const struct request *request,
                      struct task *owner)
{
    login->state = LOGIN_GRANTED;
    /* Within a tunnel, the CONNECT has shown the credentials. */
    if (config->secrets.users && !request->is_implied &&
        !(request->scope && request->scope->kind == SCOPE_TUNNEL))
        login_ask(login, authenticator, &config->secrets,
                  head_value(&request->head, HEADER_PROXY_AUTHORIZATION), owner);
}

static struct problem refuse_login(const struct request *request, enum login_state state)
{
    if (state != LOGIN_REFUSED)
        return (struct problem){503,
                                "Too Many Passwords To Check",
                                "proxy_internal_error",
                                "64 other passwords are waiting to be checked",
                                ADVICE_ROOM,
                                SECOND_MS};
    return (struct problem){407, "Proxy Authentication Required", "http_request_denied",
                            head_find(&request->head, HEADER_PROXY_AUTHORIZATION)
                                ? "these are not the Basic credentials of a user in proxy.auth_file"
                                : "this proxy needs a user and password, as in "
                                  "http_proxy=http://USER:PASSWORD@HOST:PORT",
                            ADVICE_LOGIN};
}

static bool is_named(const struct listener *listener, struct slice host)
{
    struct host_port host_port;
    return !host_port_parse(host, 80, &host_port) &&
           pattern_list_matches(&listener->names, &host_port, NULL);
}

struct problem access_check_request(const struct request *request, const struct config *config,
                                    const char *listener, enum login_state login, int pass)
{
    if (login != LOGIN_GRANTED)
        return refuse_login(request, login);
    const struct field *host = head_find(&request->head, HEADER_HOST);
    if (request->scope && request->scope->kind == SCOPE_BASE_URL && host &&
        !host_header_is_local(host->value) &&
        !is_named(config_listener(config, listener), host->value))
        return (struct problem){403, "Foreign Host", "http_request_denied",
                                "this port answers only to an address, localhost and the "
                                "listener's `names`, so that no web page can use it",
                                ADVICE_DENIED};
    /* Not the 502 that RFC 9209 suggests: every proxy in the loop would retry that. */
    if (pass >= LOOPING_PASS)
        return (struct problem){508, "Loop Detected", "proxy_loop_detected",
                                "this request has passed through this proxy nine times",
                                ADVICE_LOOP};
    /* RFC 9110 7.6.2 makes us the final recipient. A TRACE is not echoed: it may hold secrets. */
    if (request->max_forwards == 0 && request_method_is(request, "OPTIONS"))
        return (struct problem){200, "OK", "proxy_internal_response",
                                "Max-Forwards is 0, so the proxy answers"};
    if (request->max_forwards == 0)
        return (struct problem){501, "Not Implemented", "proxy_internal_response",
                                "Max-Forwards is 0, and the proxy does not echo a TRACE",
                                ADVICE_REQUEST};
    return (struct problem){0};
}

/* Whether the request might go out with a secret of the configuration, or with the rights of our
 * user. A configured URL can hold a secret. The admin port of another retryd would read a fault's
 * `body_file` for us, and might take the body of a read for such a request. */
static bool borrows_from_us(const struct order *order)
{
    const struct request *request = order->request;
    const struct parent_url *parent = order_parent(order);
    return request->is_connect || request->scope ||
           (order->route && (order->route->client_cert || order->route->fallback.text)) ||
           (parent && parent->user) || slice_glob(SLICE("*/api/v1/faults*"), request->url.path) ||
           (order->traits.read && framing_has_content(request->framing));
}

struct problem access_check_anonymous(const struct order *order)
{
    if (!order->caller->is_anonymous || !borrows_from_us(order))
        return (struct problem){0};
    return (struct problem){403, "Client Not Known", "http_request_denied",
                            "the client left before retryd could tell whose it was, and the "
                            "request could use this user's credentials",
                            ADVICE_ANONYMOUS};
}
