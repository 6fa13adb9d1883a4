/* The input is a tunnel's first bytes; then a handshake message; then a server name. */
#include "fuzz.h"

#include "retryd/http1/sniff.h"

#include <string.h>

struct sniffed {
    enum protocol protocol;
    struct hello hello;
};

static struct sniffed judge(struct slice bytes)
{
    struct sniffed verdict = {0};
    verdict.protocol = sniff(bytes, &verdict.hello);
    return verdict;
}

static bool is_decided(const struct sniffed *verdict)
{
    return verdict->protocol >= PROTOCOL_HTTP;
}

static void check_same(const struct sniffed *a, const struct sniffed *b)
{
    assert(a->protocol == b->protocol);
    if (a->protocol != PROTOCOL_TLS)
        return;
    assert(strcmp(a->hello.server_name.host, b->hello.server_name.host) == 0);
    assert(a->hello.offer.takes_http_1_1 == b->hello.offer.takes_http_1_1);
}

/* The caller acts on the first verdict, so more bytes must never change it. */
static void check_arrival(struct slice bytes)
{
    struct sniffed whole = judge(bytes);
    struct splitter splitter = splitter_of(bytes, SPLIT_FINELY);
    size_t arrived = 0;
    for (struct slice piece; splitter_next(&splitter, &piece);) {
        arrived += piece.len;
        struct sniffed so_far = judge(slice_first(bytes, arrived));
        if (is_decided(&so_far)) {
            check_same(&so_far, &whole);
            break;
        }
    }
    assert(is_decided(&whole) || bytes.len < MAX_SNIFFED_BYTES);
    assert(whole.protocol != PROTOCOL_HTTP || contains(bytes, " HTTP/1."));
}

static void add_length(struct buffer *out, size_t length)
{
    buffer_add(out, (struct slice){(char[]){(char)(length >> 8), (char)length}, 2});
}

static struct sniffed judge_in_records(struct slice message, enum split split)
{
    struct buffer records = {0};
    struct splitter splitter = splitter_of(message, split);
    for (struct slice piece; splitter_next(&splitter, &piece);) {
        buffer_add_text(&records, "\x16\x03\x01");
        add_length(&records, piece.len);
        buffer_add(&records, piece);
    }
    struct sniffed verdict = judge(buffer_slice(&records));
    buffer_clear(&records);
    return verdict;
}

static void check_fragments(struct slice message)
{
    struct sniffed whole = judge_in_records(message, SPLIT_NOT);
    for (int split = SPLIT_FINELY; split < SPLIT_COUNT; split++) {
        struct sniffed pieces = judge_in_records(message, split);
        check_same(&pieces, &whole);
    }
}

/* The name picks a route and goes into a certificate. */
static void check_name(struct slice name)
{
    static const char fixed[2 + 32 + 1 + 2 + 1]; /* up to the extensions; the vectors are empty */
    struct buffer message = {0};
    buffer_add(&message, SLICE("\x01\x00"));
    add_length(&message, sizeof fixed + 11 + name.len);
    buffer_add(&message, (struct slice){fixed, sizeof fixed});
    add_length(&message, 9 + name.len);
    buffer_add(&message, SLICE("\x00\x00"));
    add_length(&message, 5 + name.len);
    add_length(&message, 3 + name.len);
    buffer_add(&message, SLICE("\x00"));
    add_length(&message, name.len);
    buffer_add(&message, name);

    struct sniffed verdict = judge_in_records(buffer_slice(&message), SPLIT_NOT);
    struct host_port host_port;
    bool is_host = !host_port_parse(name, NO_PORT, &host_port) && host_port.port == NO_PORT;
    assert(verdict.protocol == (is_host ? PROTOCOL_TLS : PROTOCOL_OTHER));
    if (is_host)
        assert(is_visible(name) && strcmp(verdict.hello.server_name.host, host_port.host) == 0);
    buffer_clear(&message);
}

void fuzz_hello(struct slice input)
{
    enum { RECORD_HEADER_BYTES = 5, MAX_RECORD_BYTES = 16 * 1024 };
    check_arrival(slice_first(input, MAX_SNIFFED_BYTES));
    check_fragments(slice_first(slice_skip(input, RECORD_HEADER_BYTES), MAX_RECORD_BYTES));
    check_name(slice_first(input, MAX_RECORD_BYTES));
}
