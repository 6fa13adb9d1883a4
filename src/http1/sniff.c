#include "retryd/http1/sniff.h"

#include <ctype.h>

enum {
    RECORD_HANDSHAKE = 22,
    HANDSHAKE_CLIENT_HELLO = 1,
    EXTENSION_SERVER_NAME = 0,
    EXTENSION_GROUPS = 10,
    EXTENSION_SIGNATURES = 13,
    EXTENSION_ALPN = 16,
    EXTENSION_PADDING = 21,
    EXTENSION_PRE_SHARED_KEY = 41,
    EXTENSION_EARLY_DATA = 42,
    EXTENSION_VERSIONS = 43,
    GROUP_P256 = 23,
    ECDSA_WITH_SHA256 = 0x0403,
    TLS_1_3 = 0x0304,
    MAX_METHOD_LENGTH = 32,
};

/* Reading past the end gives zeros and marks the cursor. */
struct cursor {
    struct slice rest;
    bool short_of_bytes;
};

static struct slice take(struct cursor *cursor, size_t count)
{
    struct slice taken = slice_first(cursor->rest, count);
    cursor->short_of_bytes |= taken.len < count;
    cursor->rest = slice_skip(cursor->rest, count);
    return taken;
}

static size_t take_number(struct cursor *cursor, size_t width)
{
    struct slice bytes = take(cursor, width);
    size_t number = 0;
    for (size_t i = 0; i < bytes.len; i++)
        number = number << 8 | (unsigned char)bytes.ptr[i];
    return number;
}

/* Takes a vector: a length of `width` bytes, and then that many bytes (RFC 8446 3.4). */
static struct cursor take_vector(struct cursor *cursor, size_t width)
{
    return (struct cursor){take(cursor, take_number(cursor, width)), false};
}

static bool read_server_name(struct cursor extension, struct hello *hello)
{
    struct cursor list = take_vector(&extension, 2);
    bool is_host_name = take_number(&list, 1) == 0;
    struct slice name = take_vector(&list, 2).rest;
    return is_host_name && !list.short_of_bytes &&
           !host_port_parse(name, NO_PORT, &hello->server_name) &&
           hello->server_name.port == NO_PORT;
}

static bool offers(struct cursor extension, const char *protocol)
{
    for (struct cursor list = take_vector(&extension, 2); list.rest.len;)
        if (slice_is(take_vector(&list, 1).rest, protocol))
            return true;
    return false;
}

static bool lists(struct cursor list, size_t first, size_t last)
{
    for (size_t item; list.rest.len;)
        if ((item = take_number(&list, 2)) >= first && item <= last)
            return true;
    return false;
}

/* Whether the list has an ECDHE_ECDSA suite with AES or ChaCha20. */
static bool has_ecdsa_suite(struct cursor suites)
{
    return lists(suites, 0xc009, 0xc00a) || lists(suites, 0xc023, 0xc024) ||
           lists(suites, 0xc02b, 0xc02c) || lists(suites, 0xcca9, 0xcca9);
}

/* RFC 8701: some clients put random values of this form in every list. */
static bool is_grease(size_t value)
{
    return (value & 0x0f0f) == 0x0a0a;
}

/* Hashes one item of a list. Such hashes are added up, since Chromium shuffles its extensions. */
static uint64_t hash_item(size_t value, uint64_t seed)
{
    return is_grease(value) ? 0
                            : slice_hash((struct slice){(const char *)&value, sizeof value}, seed);
}

static uint64_t hash_list(struct cursor list, uint64_t seed)
{
    uint64_t sum = 0;
    while (list.rest.len)
        sum += hash_item(take_number(&list, 2), seed);
    return sum;
}

/* These come and go with the length of a hello, and with the sessions that its client has kept. */
static bool is_occasional(size_t type)
{
    return type == EXTENSION_PADDING || type == EXTENSION_PRE_SHARED_KEY ||
           type == EXTENSION_EARLY_DATA;
}

static bool read_protocols(struct cursor extension, struct tls_offer *offer)
{
    offer->takes_http_1_1 = offers(extension, "http/1.1");
    offer->takes_http2 = offers(extension, "h2");
    struct slice list = take_vector(&extension, 2).rest;
    if (list.len == 0 || list.len > sizeof offer->protocols)
        return false;
    memcpy(offer->protocols, list.ptr, list.len);
    offer->protocols_length = (uint8_t)list.len;
    offer->shape += slice_hash(list, 0);
    return true;
}

static bool read_hello(struct cursor body, struct hello *hello)
{
    struct tls_offer *offer = &hello->offer;
    take(&body, 2 + 32);   /* version, random */
    take_vector(&body, 1); /* session */
    struct cursor suites = take_vector(&body, 2);
    *hello = (struct hello){.offer = {hash_list(suites, 1), .takes_http_1_1 = true}};
    bool has_curve = true;
    bool has_tls_1_3 = false;
    take_vector(&body, 1); /* compression methods */
    struct cursor extensions = body.rest.len ? take_vector(&body, 2) : body;
    while (extensions.rest.len) {
        size_t type = take_number(&extensions, 2);
        struct cursor extension = take_vector(&extensions, 2);
        offer->shape += is_occasional(type) ? 0 : hash_item(type, 2);
        offer->names_server |= type == EXTENSION_SERVER_NAME;
        if ((type == EXTENSION_SERVER_NAME && !read_server_name(extension, hello)) ||
            (type == EXTENSION_ALPN && !read_protocols(extension, offer)))
            return false;
        if (type == EXTENSION_GROUPS) {
            has_curve = lists(take_vector(&extension, 2), GROUP_P256, GROUP_P256);
        } else if (type == EXTENSION_SIGNATURES) {
            struct cursor signatures = take_vector(&extension, 2);
            offer->needs_rsa = !lists(signatures, ECDSA_WITH_SHA256, ECDSA_WITH_SHA256);
            offer->shape += hash_list(signatures, 3);
        } else if (type == EXTENSION_VERSIONS) {
            has_tls_1_3 = lists(take_vector(&extension, 1), TLS_1_3, TLS_1_3);
        }
    }
    offer->needs_rsa |= !has_tls_1_3 && !(has_ecdsa_suite(suites) && has_curve);
    return !body.short_of_bytes && !extensions.short_of_bytes;
}

/* A ClientHello may be spread over several records. */
static enum protocol sniff_tls(struct slice bytes, struct hello *hello)
{
    struct cursor records = {bytes, false};
    struct buffer handshake = {0};
    enum protocol protocol = PROTOCOL_PARTIAL_HELLO;
    while (protocol == PROTOCOL_PARTIAL_HELLO && records.rest.len) {
        struct slice start = take(&records, 2); /* the type, and the major version */
        take(&records, 1);
        buffer_add(&handshake, take_vector(&records, 2).rest);
        struct cursor message = {buffer_slice(&handshake), false};
        bool is_hello = handshake.len == 0 || take_number(&message, 1) == HANDSHAKE_CLIENT_HELLO;
        struct cursor body = take_vector(&message, 3);
        if (!is_hello || !slice_equal(start, slice_first(SLICE("\x16\x03"), start.len)))
            protocol = PROTOCOL_OTHER;
        else if (!message.short_of_bytes)
            protocol = read_hello(body, hello) ? PROTOCOL_TLS : PROTOCOL_OTHER;
    }
    buffer_clear(&handshake);
    return protocol;
}

static enum protocol sniff_http(struct slice bytes)
{
    struct slice word;
    struct slice preface = SLICE(HTTP2_PREFACE);
    if (slice_equal(slice_first(bytes, preface.len), slice_first(preface, bytes.len)))
        return bytes.len < preface.len ? PROTOCOL_UNDECIDED : PROTOCOL_HTTP2;
    bool has_method = slice_cut(&bytes, ' ', &word);
    for (size_t i = 0; i < word.len; i++)
        if (i == MAX_METHOD_LENGTH || !(isupper((unsigned char)word.ptr[i]) || word.ptr[i] == '-'))
            return PROTOCOL_OTHER;
    if (has_method && (word.len == 0 || slice_is(word, "CONNECT")))
        return PROTOCOL_OTHER;
    /* With a target of any other form, the client is talking to another proxy. */
    if (bytes.len && slice_find(bytes, "/*") != 0)
        return PROTOCOL_OTHER;
    bool has_target = slice_cut(&bytes, ' ', &word);
    if (slice_find(word, "\r\n") < word.len)
        return PROTOCOL_OTHER;
    struct slice version = slice_first(bytes, sizeof "HTTP/1." - 1);
    if (!slice_equal(version, slice_first(SLICE("HTTP/1."), version.len)))
        return PROTOCOL_OTHER;
    return has_target && slice_is(version, "HTTP/1.") ? PROTOCOL_HTTP : PROTOCOL_UNDECIDED;
}

enum protocol sniff(struct slice bytes, struct hello *hello)
{
    bool is_tls = bytes.len && bytes.ptr[0] == RECORD_HANDSHAKE;
    enum protocol protocol = is_tls ? sniff_tls(bytes, hello) : sniff_http(bytes);
    return protocol < PROTOCOL_HTTP && bytes.len >= MAX_SNIFFED_BYTES ? PROTOCOL_OTHER : protocol;
}

bool sniff_http2_server(struct slice bytes)
{
    enum { SETTING_BYTES = 6, MOST_SETTINGS = 32 };
    struct cursor frame = {bytes, false};
    size_t length = take_number(&frame, 3);
    return length % SETTING_BYTES == 0 && length / SETTING_BYTES <= MOST_SETTINGS &&
           slice_equal(take(&frame, 6), SLICE("\x04\0\0\0\0\0")); /* type, flags, stream */
}
