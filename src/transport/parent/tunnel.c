#include "parent/tunnel.h"

#include "retryd/io/idle.h"
#include "retryd/io/tls_client.h"

#include <assert.h>
#include <errno.h>
#include <openssl/ssl.h>

enum { TLS_RECORD_BYTES = 16 * 1024, RECHECK_MS = 10, DESCRIPTORS_OF_MULTI = 2 };

struct parent_tunnel {
    struct stream_layer layer; /* with TLS to the parent, libcurl goes on encrypting */
    CURLM *multi;
    CURL *easy;
    struct curl_slist *address;
    struct stream *stream;
    X509_STORE *trust; /* NULL unless the parent speaks TLS */
    bool owns_multi, has_lent_socket, is_done;
    CURLcode result;
    struct buffer pending; /* OpenSSL wants a write that blocked repeated from the same address */
    char error[CURL_ERROR_SIZE + sizeof TRUST_ADVICE];
};

void parent_tunnel_free(struct parent_tunnel *tunnel)
{
    if (!tunnel)
        return;
    curl_multi_remove_handle(tunnel->multi, tunnel->easy);
    curl_easy_cleanup(tunnel->easy);
    if (tunnel->owns_multi) {
        curl_multi_cleanup(tunnel->multi);
        descriptors_count(-DESCRIPTORS_OF_MULTI);
    }
    /* Or libcurl would later write its close_notify to whatever has the descriptor by then. */
    assert(!(tunnel->trust && tunnel->has_lent_socket));
    curl_slist_free_all(tunnel->address);
    buffer_clear(&tunnel->pending);
    free(tunnel);
}

/* ---- The parent's TLS, as a layer of the stream ---- */

static struct parent_tunnel *tunnel_of(struct stream_layer *layer)
{
    return CONTAINER_OF(layer, struct parent_tunnel, layer);
}

static ssize_t as_system_call(CURLcode code, size_t count)
{
    errno = code == CURLE_AGAIN ? EAGAIN : ECONNRESET;
    return code == CURLE_OK ? (ssize_t)count : -1;
}

static ssize_t layer_read(struct stream_layer *layer, char *bytes, size_t room)
{
    size_t count = 0;
    CURLcode code = curl_easy_recv(tunnel_of(layer)->easy, bytes, room, &count);
    return as_system_call(code, count);
}

static ssize_t layer_write(struct stream_layer *layer, struct slice bytes)
{
    struct buffer *pending = &tunnel_of(layer)->pending;
    size_t count = 0;
    if (pending->len == 0)
        buffer_add(pending, slice_first(bytes, TLS_RECORD_BYTES));
    CURLcode code =
        curl_easy_send(tunnel_of(layer)->easy, buffer_slice(pending).ptr, pending->len, &count);
    if (code != CURLE_AGAIN)
        buffer_clear(pending);
    return as_system_call(code, count);
}

static void layer_free(struct stream_layer *layer)
{
    parent_tunnel_free(tunnel_of(layer));
}

/* ---- Lending libcurl our socket and our CAs ---- */

static curl_socket_t on_socket_wanted(void *context, curlsocktype purpose,
                                      struct curl_sockaddr *peer)
{
    (void)purpose, (void)peer;
    struct parent_tunnel *tunnel = context;
    tunnel->has_lent_socket = true;
    return tunnel->stream->fd;
}

static int on_socket_taken(void *context, curl_socket_t fd, curlsocktype purpose)
{
    (void)context, (void)fd, (void)purpose;
    return CURL_SOCKOPT_ALREADY_CONNECTED;
}

static int on_socket_returned(void *context, curl_socket_t fd)
{
    (void)fd;
    ((struct parent_tunnel *)context)->has_lent_socket = false;
    return 0;
}

/* The stream watches the socket. But with no such callback, a newer libcurl does not note whose
 * socket it is. */
static int on_interest(CURL *easy, curl_socket_t fd, int what, void *context, void *of_socket)
{
    (void)easy, (void)fd, (void)what, (void)context, (void)of_socket;
    return 0;
}

/* libcurl reports the same clean end with a close_notify as without one. */
static void on_tls_event(const SSL *ssl, int where, int alert)
{
    struct parent_tunnel *tunnel = SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl));
    if (where == SSL_CB_READ_ALERT && (uint8_t)alert == SSL_AD_CLOSE_NOTIFY)
        tunnel->layer.ended_abruptly = false;
}

/* libcurl would read the CAs' file on the loop. It makes a context for each connection. */
static CURLcode on_tls_context(CURL *easy, void *context, void *tunnel)
{
    (void)easy;
    SSL_CTX_set_app_data(context, tunnel);
    SSL_CTX_set_info_callback(context, on_tls_event);
    SSL_CTX_set1_cert_store(context, ((struct parent_tunnel *)tunnel)->trust);
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    return CURLE_OK;
}

static void set_formatted(CURL *easy, CURLoption option, char *text)
{
    curl_easy_setopt(easy, option, text);
    free(text);
}

/* Every libcurl percent-decodes this option. Only older ones decode the two separate ones. */
static void set_login(CURL *easy, const struct parent_url *parent)
{
    char *user = must(curl_easy_escape(easy, parent->user, 0));
    char *password = must(curl_easy_escape(easy, parent->password ? parent->password : "", 0));
    set_formatted(easy, CURLOPT_PROXYUSERPWD, xformat("%s:%s", user, password));
    curl_free(password);
    curl_free(user);
}

/* libcurl's resolver would block when cancelled, so libcurl is told where the name leads. */
static void set_parent(struct parent_tunnel *tunnel, const struct parent_url *parent)
{
    CURL *easy = tunnel->easy;
    struct host_port_text name = host_port_format(&parent->host_port);
    struct address peer = address_of_peer(tunnel->stream->fd);
    char *entry = xformat("%s:%s", name.text, address_format_host(&peer).text);
    if (!host_port_address(&parent->host_port, &peer))
        tunnel->address = must(curl_slist_append(NULL, entry));
    free(entry);
    curl_easy_setopt(easy, CURLOPT_RESOLVE, tunnel->address);
    set_formatted(easy, CURLOPT_PROXY, xformat("%s://%s", parent->scheme, name.text));
    curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    if (parent->user)
        set_login(easy, parent);
    curl_easy_setopt(easy, CURLOPT_HTTPPROXYTUNNEL, (long)parent->speaks_http);
    curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, NULL);
    curl_easy_setopt(easy, CURLOPT_PROXY_CAPATH, NULL);
}

static CURLM *new_multi(void)
{
    CURLM *multi = must(curl_multi_init());
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_interest);
    return multi;
}

/* Tunnels share a multi handle, since each costs descriptors. But an older libcurl, such as 7.81,
 * holds on to a connection until its multi handle goes. */
static void choose_multi(struct parent_tunnel *tunnel, CURLM **common)
{
    tunnel->owns_multi =
        curl_version_info(CURLVERSION_NOW)->version_num < CURL_VERSION_BITS(7, 88, 0);
    if (tunnel->owns_multi)
        descriptors_count(+DESCRIPTORS_OF_MULTI);
    else if (!*common)
        *common = new_multi();
    tunnel->multi = tunnel->owns_multi ? new_multi() : *common;
}

struct parent_tunnel *parent_tunnel_new(CURLM **multi, const struct itinerary *itinerary,
                                        struct stream *stream, X509_STORE *trust)
{
    CURL *easy = must(curl_easy_init());
    struct parent_tunnel *tunnel = xmalloc(sizeof *tunnel);
    *tunnel =
        (struct parent_tunnel){{layer_read, layer_write, NULL, layer_free, .ended_abruptly = true},
                               .easy = easy,
                               .stream = stream,
                               .trust = trust};
    choose_multi(tunnel, multi);
    set_parent(tunnel, itinerary->parent);
    set_formatted(easy, CURLOPT_URL, xformat("http://%s/", host_port_format(itinerary->dial).text));
    curl_easy_setopt(easy, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, 1L);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, tunnel);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, tunnel->error);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, on_socket_wanted);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, tunnel);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, on_socket_taken);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, on_socket_returned);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETDATA, tunnel);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, on_tls_context);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, tunnel);
    /* libcurl's timeout cannot be turned off, and would count time that the loop has lost. */
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)(itinerary->connect_ms + HOUR_MS));
    curl_multi_add_handle(tunnel->multi, easy);
    return tunnel;
}

/* ---- Until it is open ---- */

static struct breakdown explain_failure(struct parent_tunnel *tunnel)
{
    CURLcode code = tunnel->result;
    const char *words = tunnel->error[0] ? tunnel->error : curl_easy_strerror(code);
    long status = 0;
    long socks = CURLPX_OK;
    curl_easy_getinfo(tunnel->easy, CURLINFO_HTTP_CONNECTCODE, &status);
    curl_easy_getinfo(tunnel->easy, CURLINFO_PROXY_ERROR, &socks);
    if (status == 407 || socks == CURLPX_USER_REJECTED || socks == CURLPX_NO_AUTH)
        return (struct breakdown){FAILURE_PARENT_REFUSED, .why = PARENT_WANTS_CREDENTIALS};
    if ((status >= 300 && status < 500 && status != 408 && status != 429) ||
        socks == CURLPX_REPLY_NOT_ALLOWED || socks == CURLPX_BAD_VERSION)
        return (struct breakdown){FAILURE_PARENT_REFUSED, .why = words};
    if (code != CURLE_PEER_FAILED_VERIFICATION)
        return (struct breakdown){
            code == CURLE_SSL_CONNECT_ERROR ? FAILURE_TLS : FAILURE_PARENT_FAILED, .why = words};
    if (strstr(words, "self") || strstr(words, "issuer"))
        memcpy(tunnel->error + strlen(tunnel->error), TRUST_ADVICE, sizeof TRUST_ADVICE);
    return (struct breakdown){FAILURE_CERTIFICATE, .why = words};
}

/* libcurl's timers are those of all tunnels, so this may finish another's. */
static void drive(struct parent_tunnel *tunnel)
{
    int count = 0;
    curl_multi_socket_action(tunnel->multi, CURL_SOCKET_TIMEOUT, 0, &count);
    curl_multi_socket_action(tunnel->multi, tunnel->stream->fd, 0, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(tunnel->multi, &count));) {
        char *context = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &context);
        struct parent_tunnel *done = (struct parent_tunnel *)context;
        done->is_done = true;
        done->result = message->data.result;
        task_wake(done->stream->owner);
    }
}

/* The stream is edge-triggered, so input that libcurl has left brings no wake of its own. */
static void ask_for_wake(const struct parent_tunnel *tunnel)
{
    long wait_ms = -1;
    curl_multi_timeout(tunnel->multi, &wait_ms);
    if (stream_has_news(tunnel->stream))
        task_wake_at(tunnel->stream->owner, clock_now_ms() + RECHECK_MS);
    if (wait_ms >= 0)
        task_wake_at(tunnel->stream->owner, clock_now_ms() + wait_ms);
}

bool parent_tunnel_run(struct parent_tunnel *tunnel, struct breakdown *breakdown)
{
    if (!tunnel->is_done)
        drive(tunnel);
    if (!tunnel->is_done) {
        ask_for_wake(tunnel);
        return false;
    }
    if (tunnel->result != CURLE_OK) {
        *breakdown = explain_failure(tunnel);
        return false;
    }
    stream_suspect_input(tunnel->stream);
    if (tunnel->trust)
        stream_set_layer(tunnel->stream, &tunnel->layer);
    else
        parent_tunnel_free(tunnel);
    return true;
}
