/* Tells from a tunnel's first bytes what the client speaks. No I/O. */
#pragma once

#include "retryd/http/request.h"

enum { MAX_SNIFFED_BYTES = 64 * 1024 };

enum protocol {
    PROTOCOL_UNDECIDED, /* so far it could be HTTP */
    PROTOCOL_PARTIAL_HELLO,
    PROTOCOL_HTTP,
    PROTOCOL_HTTP2, /* in the clear */
    PROTOCOL_TLS,
    PROTOCOL_OTHER,
};

struct hello {
    struct host_port server_name; /* its host is empty if there is none */
    struct tls_offer offer;
};

/* `hello` is filled in for PROTOCOL_TLS. */
enum protocol sniff(struct slice bytes, struct hello *hello);

/* How an HTTP/2 client begins (RFC 9113 3.4). To HTTP/1, the first part looks like a head. */
#define HTTP2_PREFACE_HEAD "PRI * HTTP/2.0\r\n\r\n"
#define HTTP2_PREFACE HTTP2_PREFACE_HEAD "SM\r\n\r\n"
/* Whether a server's first bytes are a SETTINGS frame, which may precede the client's preface. */
bool sniff_http2_server(struct slice bytes);
