/* Tells libcurl to send a request as it is, and to hand back the answer as it is. */
#include "curl_private.h"

#include <string.h>

enum { READ_BUFFER_BYTES = 64 * 1024, ADDRESS_CACHE_SECONDS = 5 };

static void append(struct curl_slist **list, struct buffer *line)
{
    *list = must(curl_slist_append(*list, buffer_text(line)));
    buffer_clear(line);
}

static void set_text(CURL *easy, CURLoption option, struct slice text)
{
    char *copy = slice_dup(text);
    curl_easy_setopt(easy, option, copy);
    free(copy);
}

static void set_destination(struct curl_transfer *transfer, const struct transfer_order *order)
{
    struct endpoint_text authority = endpoint_format(order->endpoint);
    struct buffer text = {0};
    buffer_printf(&text, "%s://%s/", order->tls ? "https" : "http", authority.text);
    curl_easy_setopt(transfer->easy, CURLOPT_URL, buffer_text(&text));
    buffer_clear(&text);

    struct address literal;
    transfer->host_is_address = endpoint_address(order->endpoint, &literal);
    if (transfer->host_is_address)
        return;
    /* With the plus, the entry expires from libcurl's cache like one that it had looked up. */
    buffer_printf(&text, "+%s", authority.text);
    for (size_t i = 0; i < order->addresses->count; i++)
        buffer_printf(&text, "%c%s", i ? ',' : ':',
                      address_format_host(&order->addresses->items[i]).text);
    append(&transfer->addresses, &text);
    curl_easy_setopt(transfer->easy, CURLOPT_RESOLVE, transfer->addresses);
    curl_easy_setopt(transfer->easy, CURLOPT_DNS_CACHE_TIMEOUT, (long)ADDRESS_CACHE_SECONDS);
}

static void set_connection(CURL *easy, const struct transfer_order *order)
{
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)order->connect_ms);
    curl_easy_setopt(easy, CURLOPT_MAXAGE_CONN, (long)MAX_IDLE_SECONDS);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)(order->freshness == CONNECTION_NEW));
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    /* With a CA folder set, libcurl reloads every certificate for each connection: 25-40 ms. */
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    if (order->pool)
        curl_easy_setopt(easy, CURLOPT_SHARE, (CURLSH *)order->pool);
}

static void set_fields(struct curl_transfer *transfer, struct slice fields)
{
    /* A name with no value keeps libcurl from adding that header. It looks only at the first of a
     * name, so a client's own Expect passes without libcurl waiting on it or repeating on 417. */
    struct buffer text = {0};
    transfer->fields = must(curl_slist_append(must(curl_slist_append(NULL, "Accept:")), "Expect:"));
    struct curl_slist *last = transfer->fields->next;
    struct slice line;
    while (slice_next_item(&fields, "\r\n", &line)) {
        bool is_empty = slice_find(line, ":") == line.len - 1;
        buffer_add(&text, slice_first(line, line.len - is_empty));
        buffer_add_text(&text, is_empty ? ";" : "");
        append(&last, &text);
        last = last->next;
    }
    curl_easy_setopt(transfer->easy, CURLOPT_HTTPHEADER, transfer->fields);
}

void set_request_options(struct curl_transfer *transfer, const struct transfer_order *order)
{
    CURL *easy = transfer->easy;
    set_destination(transfer, order);
    set_connection(easy, order);
    if (order->method.len == 0) {
        curl_easy_setopt(easy, CURLOPT_CONNECT_ONLY, 1L);
        return;
    }
    set_text(easy, CURLOPT_CUSTOMREQUEST, order->method);
    set_text(easy, CURLOPT_REQUEST_TARGET, order->target);
    set_fields(transfer, order->fields);
    if (order->body) {
        curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(
            easy, CURLOPT_INFILESIZE_LARGE,
            (curl_off_t)(order->framing.kind == FRAMING_LENGTH ? order->framing.length : -1));
    } else if (slice_is(order->method, "HEAD")) {
        curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
    }
    /* The engine's strict decoder gets the chunks as they came. */
    curl_easy_setopt(easy, CURLOPT_HTTP_TRANSFER_DECODING, 0L);
    curl_easy_setopt(easy, CURLOPT_HTTP_CONTENT_DECODING, 0L);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)READ_BUFFER_BYTES);
}
