/* A client's request head, checked and understood. No I/O. */
#pragma once

#include "retryd/http/head.h"
#include "retryd/http/target.h"

/* What a client's ClientHello asks for. */
struct tls_offer {
    uint64_t shape; /* a hash that is the same for each hello of one TLS library and its settings */
    char protocols[64]; /* its ALPN list, as on the wire */
    uint8_t protocols_length;
    bool names_server;
    bool takes_http_1_1; /* it offers no ALPN list, or one with http/1.1 */
    bool takes_http2;
    bool needs_rsa; /* it could not use a P-256 certificate */
};

/* The destination of requests that name only a path. */
struct scope {
    enum { SCOPE_BASE_URL, SCOPE_TUNNEL } kind;
    struct url url;        /* for a tunnel: the name that routes, breakers and certificates go by */
    struct host_port dial; /* a tunnel's CONNECT target */
    uint64_t credentials;  /* a hash of the Proxy-Authorization of a tunnel's CONNECT */
    struct tls_offer offer; /* of an intercepted tunnel */
    bool may_relay; /* it is better relayed than failed, if retryd cannot stand in for both ends */
    bool keeps_host, rewrites_cookies; /* for a base URL only */
};

/* Zeroed, it is empty. */
struct request {
    const struct scope *scope; /* NULL if it named its own destination */
    char *made;                /* text that `url` points into, if it is not all in the head */
    struct head head;
    struct url url;
    struct framing framing;
    bool is_connect;
    bool is_implied; /* a CONNECT that the client has not sent */
    bool
        is_greeting; /* such a CONNECT that shakes hands with the server, before the client's TLS */
    bool is_upgrade;
    bool is_grpc;
    bool keep_alive;
    bool expects_continue;
    int64_t max_forwards; /* of a TRACE or OPTIONS; -1 if there is none */
    int64_t max_retries;  /* from Retryd-Max-Retries; INT64_MAX if there is none */
    int64_t timeout_ms;   /* from Retryd-Timeout or grpc-timeout; FOREVER_MS if there is none */
};

/* Fills in the request from its head and framing. `scope` may be NULL. The host in `url` is left
 * empty if the target was not understood. */
struct flaw request_interpret(struct request *request, const struct scope *scope);
void request_fini(struct request *request);

ALWAYS_INLINE bool request_method_is(const struct request *request, const char *method)
{
    return slice_is(request->head.method, method);
}

/* Which pass through the proxy called `pseudonym` this is, by Via and CDN-Loop: 1 for the first. */
int request_count_passes(const struct request *request, const char *pseudonym);
/* Hashes its Proxy-Authorization, or gives 0 if it has none. */
uint64_t request_proxy_credentials(const struct request *request);
/* Whether the request authenticates its whole connection, as NTLM and Negotiate do. */
bool request_authenticates_connection(const struct request *request);

/* ---- Passing a request on ---- */

/* What this proxy adds to a request or changes in it. */
struct marks {
    const char *pseudonym;
    bool via, cdn_loop;
    bool keeps_host;       /* the client's Host goes on, though it may differ from the target */
    bool keeps_connection; /* its Connection: close or keep-alive goes on */
};

/* What the upstream gets as Host. */
struct slice request_host(const struct request *request, struct marks marks);
void request_write_target(const struct request *request, struct buffer *out);
/* Whether request_write_mark() takes the field's place. */
bool marks_extend(struct marks marks, const struct field *field);
/* Writes the value of Via or CDN-Loop with this proxy at its end. All passes stand in one line,
 * since a service that passes headers on may keep only one line of each name. */
void request_write_mark(const struct request *request, enum header header, const char *pseudonym,
                        struct buffer *out);
/* Whether the upstream is to get this field. Host is written afresh. */
bool request_passes_on(const struct request *request, const struct field *field);
