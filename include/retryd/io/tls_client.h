/* The client side of TLS on a stream: whom to trust, and sessions to resume. One loop has one. */
#pragma once

#include "retryd/certs/bundle.h"
#include "retryd/http/target.h"
#include "retryd/io/offload.h"
#include "retryd/io/relayed.h"
#include "retryd/io/stream.h"
#include "retryd/policy/failure.h"

#include <openssl/x509.h>

#define TRUST_ADVICE "; if its CA is to be trusted, put that in tls.trust"

struct tls_client;

/* `also_trusted` holds CAs besides the system's. It and `offload` must outlive the
 * client. */
struct tls_client *tls_client_new(const struct bundle *also_trusted, struct offload *offload);
/* The offload must have finished its jobs. */
void tls_client_free(struct tls_client *client);

struct tls_wishes {
    const struct host_port *host_port;    /* whose certificate is expected */
    struct slice protocols;               /* to offer by ALPN; may be empty */
    const char *client_cert, *client_key; /* or NULL */
    bool omits_server_name;
    /* A handshake that is going to fail for a certificate is finished first, since a test's server
     * may take a broken one for fatal. It must have no client certificate. */
    bool is_polite;
    /* If this is set, a server that asks for a client certificate is listed here, and the
     * connection fails. Otherwise it goes on without one. */
    struct relayed_hosts *relayed;

    /* The rest starts zeroed, and is the client's own. */
    struct tls_identity *identity; /* read from those two files */
    bool has_waited;               /* for a reading of the trust store */
    struct task *waiter;           /* while that goes on */
    LIST_ENTRY(tls_wishes) link;
};

void tls_wishes_fini(struct tls_wishes *wishes);

struct tls_failure {
    enum failure failure;
    struct rupture rupture; /* set if the server has hung up without a word of TLS */
    char why[200];
};

/* Has a thread read the files that a handshake needs; the trusted certificates take 100 ms, once.
 * Returns false until all is read, and wakes the owner to ask again, unless `failure` is set. */
bool tls_client_prepare(struct tls_client *client, struct tls_wishes *wishes, struct task *owner,
                        struct tls_failure *failure);
/* Returns the trusted certificates. tls_client_prepare() must have returned true. */
X509_STORE *tls_client_trust(const struct tls_client *client);

/* Starts TLS, so that the stream carries decrypted bytes. `wishes` must outlive the handshake. */
void stream_connect_tls(struct stream *stream, struct tls_client *client,
                        const struct tls_wishes *wishes);
/* Call this on each wake, until it returns true or sets `failure`. */
bool stream_finish_handshake(struct stream *stream, struct tls_failure *failure);
/* Whether a failed handshake was finished, so that the stream can be closed in good order. */
bool stream_owes_goodbye(const struct stream *stream);
/* Returns why the server refused our certificate, or NULL if the stream has not failed for that.
 * With TLS 1.3, the refusal comes only with the first read. */
const char *stream_why_we_were_refused(const struct stream *stream);
