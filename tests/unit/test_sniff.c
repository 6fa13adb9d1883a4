#include "unit.h"

#include "retryd/http1/sniff.h"

#include <assert.h>
#include <openssl/ssl.h>

static struct buffer real_hello(const char *name, struct slice protocols)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *ssl = SSL_new(context);
    struct buffer hello = {0};
    char *bytes = NULL;
    SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_tlsext_host_name(ssl, name);
    SSL_set_alpn_protos(ssl, (const unsigned char *)protocols.ptr, (unsigned)protocols.len);
    SSL_connect(ssl);
    long length = BIO_get_mem_data(SSL_get_wbio(ssl), &bytes);
    buffer_add(&hello, (struct slice){bytes, (size_t)length});
    SSL_free(ssl);
    SSL_CTX_free(context);
    return hello;
}

static void assert_hello(struct buffer bytes, const char *name, bool takes_http_1_1)
{
    struct hello hello;
    for (size_t length = 1; length < bytes.len; length++)
        assert_int_equal(sniff(slice_first(buffer_slice(&bytes), length), &hello),
                         PROTOCOL_PARTIAL_HELLO);
    assert_int_equal(sniff(buffer_slice(&bytes), &hello), PROTOCOL_TLS);
    assert_string_equal(hello.server_name.host, name);
    assert_int_equal(hello.offer.takes_http_1_1, takes_http_1_1);
    buffer_clear(&bytes);
}

TEST(a_hello_is_read_once_it_is_whole)
{
    assert_hello(real_hello("API.test", SLICE("\x02h2\x08http/1.1")), "api.test", true);
    assert_hello(real_hello("a.test", SLICE("\x02h2")), "a.test", false);
    assert_hello(real_hello(NULL, SLICE("")), "", true);
}

TEST(a_damaged_hello_never_gives_a_bad_name)
{
    struct buffer bytes = real_hello("api.test", SLICE("\x08http/1.1"));
    struct random random = {5};
    int refused = 0;
    assert(bytes.memory);
    for (int i = 0; i < 20000; i++) {
        char *byte = bytes.memory + random_below(&random, (int64_t)bytes.len);
        char original = *byte;
        struct hello hello;
        *byte = (char)random_next(&random);
        enum protocol protocol = sniff(buffer_slice(&bytes), &hello);
        if (protocol == PROTOCOL_TLS && hello.server_name.host[0])
            assert_null(
                host_port_parse(slice_of(hello.server_name.host), 1, &(struct host_port){0}));
        refused += protocol == PROTOCOL_OTHER;
        *byte = original;
    }
    assert_true(refused > 100);
    buffer_clear(&bytes);
}

TEST(http_is_known_by_its_version)
{
    struct slice line = SLICE("M-SEARCH /a?b HTTP/1.");
    struct hello hello;
    for (size_t length = 0; length < line.len; length++)
        assert_int_equal(sniff(slice_first(line, length), &hello), PROTOCOL_UNDECIDED);
    assert_int_equal(sniff(line, &hello), PROTOCOL_HTTP);
    assert_int_equal(sniff(SLICE("GET /a\r\n"), &hello), PROTOCOL_OTHER);
    assert_int_equal(sniff(SLICE("GET http://a/ HTTP/1.1"), &hello), PROTOCOL_OTHER);
}

TEST(http2_is_known_by_its_whole_preface)
{
    struct slice preface = SLICE("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
    struct hello hello;
    for (size_t length = 0; length < preface.len; length++)
        assert_int_equal(sniff(slice_first(preface, length), &hello), PROTOCOL_UNDECIDED);
    assert_int_equal(sniff(preface, &hello), PROTOCOL_HTTP2);
    assert_int_equal(sniff(SLICE("PRI * HTTP/2.0\r\n\r\nXX"), &hello), PROTOCOL_OTHER);
}

RUN_TESTS(T(http2_is_known_by_its_whole_preface), T(a_hello_is_read_once_it_is_whole),
          T(a_damaged_hello_never_gives_a_bad_name), T(http_is_known_by_its_version))
