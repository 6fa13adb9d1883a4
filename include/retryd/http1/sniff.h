/* Tells from a tunnel's first bytes what the client speaks. No I/O. */
#pragma once

#include "retryd/http/target.h"

enum { MAX_SNIFFED_BYTES = 64 * 1024 };

enum protocol {
    PROTOCOL_UNDECIDED, /* so far it could be HTTP */
    PROTOCOL_PARTIAL_HELLO,
    PROTOCOL_HTTP,
    PROTOCOL_TLS,
    PROTOCOL_OTHER,
};

struct hello {
    struct endpoint server_name; /* its host is empty if there is none */
    bool takes_http_1_1;         /* it offers no ALPN list, or one with http/1.1 */
};

/* `hello` is filled in for PROTOCOL_TLS. */
enum protocol sniff(struct slice bytes, struct hello *hello);
