/* Tunnels and upgrades. libcurl cannot write after a 101, so it only makes the connection, through
 * the parent and TLS if need be, and a stream of ours takes over. */
#include "curl_private.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

/* For a connection on which libcurl has to go on encrypting. */
struct curl_layer {
    struct stream_layer layer;
    struct curl_transfer *transfer;
    /* OpenSSL wants a write that blocked repeated from the same address. */
    size_t pending_length;
    char pending[16 * 1024];
};

static struct curl_layer *layer_of(struct stream_layer *layer)
{
    return CONTAINER_OF(layer, struct curl_layer, layer);
}

static ssize_t as_system_call(CURLcode code, size_t count)
{
    errno = code == CURLE_AGAIN ? EAGAIN : ECONNRESET;
    return code == CURLE_OK ? (ssize_t)count : -1;
}

static ssize_t layer_read(struct stream_layer *layer, char *bytes, size_t room)
{
    size_t count = 0;
    CURLcode code = curl_easy_recv(layer_of(layer)->transfer->easy, bytes, room, &count);
    return as_system_call(code, count);
}

static ssize_t layer_write(struct stream_layer *public, struct slice bytes)
{
    struct curl_layer *layer = layer_of(public);
    size_t count = 0;
    if (layer->pending_length == 0) {
        layer->pending_length = MIN(bytes.len, sizeof layer->pending);
        memcpy(layer->pending, bytes.ptr, layer->pending_length);
    }
    CURLcode code =
        curl_easy_send(layer->transfer->easy, layer->pending, layer->pending_length, &count);
    if (code != CURLE_AGAIN)
        layer->pending_length = 0;
    return as_system_call(code, count);
}

static void layer_free(struct stream_layer *layer)
{
    release_transfer(layer_of(layer)->transfer);
    free(layer_of(layer));
}

void prepare_stream(struct curl_transfer *transfer, const struct transfer_order *order)
{
    curl_easy_setopt(transfer->easy, CURLOPT_CONNECT_ONLY, 1L);
    transfer->encrypts =
        order->tls || (order->parent && strcmp(order->parent->scheme, "https") == 0);
    conversation_init(&transfer->conversation, order);
}

void open_stream(struct curl_transfer *transfer)
{
    curl_socket_t own = CURL_SOCKET_BAD;
    curl_easy_getinfo(transfer->easy, CURLINFO_ACTIVESOCKET, &own);
    int fd = fcntl(own, F_DUPFD_CLOEXEC, 0);
    if (fd < 0) {
        transfer_fail_to_connect(&transfer->public, errno);
        return;
    }
    transfer->conversation.stream = stream_new(fd, transfer->owner);
    transfer->public.peer = address_of_peer(fd);
    if (transfer->encrypts) {
        struct curl_layer *layer = xcalloc(sizeof *layer);
        layer->layer = (struct stream_layer){layer_read, layer_write, NULL, layer_free};
        layer->transfer = transfer;
        transfer->holders++;
        stream_set_layer(transfer->conversation.stream, &layer->layer);
    }
    transfer->public.ended = transfer->purpose == TRANSFER_TUNNEL;
}
