/* Tells libcurl where a connection goes, and whom to trust there. */
#include "curl_private.h"

#include <string.h>

enum { ADDRESS_CACHE_SECONDS = 5 };

static void set_formatted(CURL *easy, CURLoption option, char *text)
{
    curl_easy_setopt(easy, option, text);
    free(text);
}

static void supply_addresses(struct curl_transfer *transfer, const struct endpoint *endpoint,
                             const struct address_list *addresses)
{
    struct address literal;
    transfer->host_is_address = endpoint_address(endpoint, &literal);
    if (transfer->host_is_address)
        return;
    /* With the plus, the entry expires from libcurl's cache like one that it had looked up. */
    struct buffer entry = {0};
    buffer_printf(&entry, "+%s", endpoint_format(endpoint).text);
    for (size_t i = 0; i < addresses->count; i++)
        buffer_printf(&entry, "%c%s", i ? ',' : ':',
                      address_format_host(&addresses->items[i]).text);
    transfer->addresses = must(curl_slist_append(NULL, buffer_text(&entry)));
    buffer_clear(&entry);
    curl_easy_setopt(transfer->easy, CURLOPT_RESOLVE, transfer->addresses);
    curl_easy_setopt(transfer->easy, CURLOPT_DNS_CACHE_TIMEOUT, (long)ADDRESS_CACHE_SECONDS);
}

static void set_detour(struct curl_transfer *transfer, const char *host_and_port)
{
    char *entry = xformat("::%s", host_and_port);
    curl_slist_free_all(transfer->detour);
    transfer->detour = must(curl_slist_append(NULL, entry));
    curl_easy_setopt(transfer->easy, CURLOPT_CONNECT_TO, transfer->detour);
    free(entry);
}

void aim_at(struct curl_transfer *transfer, const struct address *address)
{
    transfer->host_is_address = true;
    set_detour(transfer, address_format(address).text);
}

static void set_destination(struct curl_transfer *transfer, const struct transfer_order *order)
{
    struct address first = order->spare_socket >= 0 ? address_of_peer(order->spare_socket)
                                                    : order->addresses->items[0];
    /* A connection that has authenticated must be found again however the addresses are ordered. */
    bool goes_by_name =
        order->parent || (order->pool && !endpoint_address(order->dial, &(struct address){0}));
    if (goes_by_name) {
        supply_addresses(transfer, order->parent ? &order->parent->endpoint : order->dial,
                         order->addresses);
        if (order->dial != order->endpoint)
            set_detour(transfer, endpoint_format(order->dial).text);
    } else {
        aim_at(transfer, &first);
        transfer->races = order->addresses->count > 1;
    }
}

static void set_parent(CURL *easy, const struct transfer_order *order, const char *trust)
{
    const struct parent_url *parent = order->parent;
    set_formatted(easy, CURLOPT_PROXY,
                  xformat("%s://%s", parent->scheme, endpoint_format(&parent->endpoint).text));
    curl_easy_setopt(easy, CURLOPT_PROXYUSERNAME, parent->user);
    curl_easy_setopt(easy, CURLOPT_PROXYPASSWORD, parent->password);
    curl_easy_setopt(easy, CURLOPT_HTTPPROXYTUNNEL, (long)order_tunnels_through_parent(order));
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(easy, CURLOPT_PROXY_CAPATH, NULL);
    if (trust)
        curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, trust);
}

static void set_tls(CURL *easy, const struct transfer_order *order, const char *trust)
{
    /* With a CA folder set, libcurl reloads every certificate for each connection: 25-40 ms. */
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    if (trust)
        curl_easy_setopt(easy, CURLOPT_CAINFO, trust);
    if (!order->client_cert)
        return;
    /* A resumed session would keep the identity after the file has been replaced. */
    curl_easy_setopt(easy, CURLOPT_SSL_SESSIONID_CACHE, 0L);
    curl_easy_setopt(easy, CURLOPT_SSLCERT, order->client_cert);
    curl_easy_setopt(easy, CURLOPT_SSLKEY, order->client_key);
    curl_easy_setopt(easy, CURLOPT_KEYPASSWD, ""); /* or it would ask on the terminal */
}

bool order_tunnels_through_parent(const struct transfer_order *order)
{
    return order->parent && order->parent->speaks_http &&
           (order->tls || order->purpose != TRANSFER_REQUEST || order->dial != order->endpoint);
}

void set_route_options(struct curl_transfer *transfer, const struct transfer_order *order)
{
    CURL *easy = transfer->easy;
    const char *trust = transfer->multi->trust_path;
    set_formatted(
        easy, CURLOPT_URL,
        xformat("%s://%s/", order->tls ? "https" : "http", endpoint_format(order->endpoint).text));
    set_destination(transfer, order);
    if (order->parent)
        set_parent(easy, order, trust);
    if (order->tls)
        set_tls(easy, order, trust);
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION,
                     (long)(order->http2 ? CURL_HTTP_VERSION_2TLS : CURL_HTTP_VERSION_1_1));
    /* Its timer cannot be turned off, and would count time that the loop has lost. Ours does not.
     */
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)(order->connect_ms + HOUR_MS));
    curl_easy_setopt(easy, CURLOPT_MAXAGE_CONN, (long)MAX_IDLE_SECONDS);
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)(order->freshness == CONNECTION_NEW));
    curl_easy_setopt(easy, CURLOPT_SHARE,
                     order->pool ? order->pool->curl_share : transfer->multi->sessions);
}
