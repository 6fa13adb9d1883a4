/* The client side of TLS: reads the trusted certificates, and verifies each server. */
#include "retryd/io/tls_client.h"

#include "identity.h"
#include "layer.h"
#include "retryd/io/idle.h"
#include "sessions.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

struct tls_client {
    const struct bundle *also_trusted;
    struct offload *offload;
    struct job job;
    enum { UNREAD, READING, READY } trust; /* a reading that finds no descriptor is repeated */
    LIST_HEAD(, tls_wishes) waiting;       /* for the reading */
    SSL_CTX *context;
    struct tls_sessions sessions;
};

/* The client's state for one connection. */
struct role {
    struct tls_client *client;
    const struct tls_wishes *wishes; /* valid only during the handshake */
    struct host_port host_port;
    bool resumes, lacks_identity;
    struct relayed_hosts *relayed; /* as in struct tls_wishes */
    bool is_polite, was_asked_for_certificate;
    long verdict;          /* the first that was bad, or X509_V_OK */
    int64_t until_unix_ms; /* of the session that it has offered */
};

/* ---- The server's certificate ---- */

/* Whether the certificate is for this host. As in curl, the common name counts only if there is no
 * other name or address at all. */
static bool names_host_port(X509 *certificate, const struct host_port *host_port)
{
    bool has_others = false;
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    for (int i = 0; i < sk_GENERAL_NAME_num(names); i++) {
        int type = sk_GENERAL_NAME_value(names, i)->type;
        has_others |= type == GEN_DNS || type == GEN_IPADD;
    }
    GENERAL_NAMES_free(names);
    struct address address;
    if (!host_port_address(host_port, &address))
        return X509_check_host(certificate, host_port->host, 0,
                               X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS |
                                   (has_others ? X509_CHECK_FLAG_NEVER_CHECK_SUBJECT : 0),
                               NULL) == 1;
    if (!has_others)
        return X509_check_host(certificate, host_port->host, 0, X509_CHECK_FLAG_NO_WILDCARDS,
                               NULL) == 1;
    return address.any.sa_family == AF_INET
               ? X509_check_ip(certificate, (const void *)&address.v4.sin_addr,
                               sizeof address.v4.sin_addr, 0) == 1
               : X509_check_ip(certificate, (const void *)&address.v6.sin6_addr,
                               sizeof address.v6.sin6_addr, 0) == 1;
}

static struct role *role_of(const SSL *ssl)
{
    return ((struct tls_layer *)SSL_get_app_data(ssl))->role;
}

/* Checks the name within the handshake, so that a wrong server sees no client certificate. */
static int on_verified(int is_good, X509_STORE_CTX *store)
{
    struct role *role =
        role_of(X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx()));
    if (is_good && (X509_STORE_CTX_get_error_depth(store) > 0 ||
                    names_host_port(X509_STORE_CTX_get0_cert(store), &role->host_port)))
        return 1;
    if (is_good)
        X509_STORE_CTX_set_error(store, X509_V_ERR_HOSTNAME_MISMATCH);
    if (role->verdict == X509_V_OK)
        role->verdict = MAX(X509_STORE_CTX_get_error(store), X509_V_ERR_UNSPECIFIED);
    return role->is_polite;
}

static int64_t chain_ends_unix_ms(const SSL *ssl)
{
    STACK_OF(X509) *chain = SSL_get0_verified_chain(ssl);
    int64_t least_ms = sk_X509_num(chain) > 0 ? FOREVER_MS : 0;
    for (int i = 0; i < sk_X509_num(chain); i++) {
        struct tm end = {0};
        ASN1_TIME_to_tm(X509_get0_notAfter(sk_X509_value(chain, i)), &end);
        least_ms = MIN(least_ms, (int64_t)timegm(&end) * SECOND_MS);
    }
    return least_ms;
}

static int on_session(SSL *ssl, SSL_SESSION *session)
{
    struct role *role = role_of(ssl);
    /* A server does not ask again on a resumed session, so its wish would go unnoticed. */
    if (role->resumes && !role->was_asked_for_certificate && role->verdict == X509_V_OK)
        tls_sessions_save(&role->client->sessions, host_port_format(&role->host_port).text, session,
                          SSL_session_reused(ssl) ? role->until_unix_ms : chain_ends_unix_ms(ssl));
    return 0;
}

static int on_certificate_wanted(SSL *ssl, void *context)
{
    (void)context;
    struct role *role = role_of(ssl);
    role->was_asked_for_certificate = true;
    if (role->relayed)
        relayed_hosts_add(role->relayed, &role->host_port, "it asks for a client certificate",
                          (struct relay_rule){RELAY_ALL});
    return !role->relayed || role->is_polite;
}

/* ---- The context ---- */

/* Reads every file now. Given a folder, OpenSSL would read it during handshakes, on the loop.
 * Returns false if descriptors have run out. */
static bool load_trust(SSL_CTX *context, const struct bundle *also_trusted)
{
    struct bundle bundle = {0};
    bundle_add_all(&bundle, also_trusted);
    bool is_whole = bundle_add_system(&bundle);
    for (size_t i = 0; i < bundle.count; i++) {
        X509 *certificate = bundle_parse(&bundle, i);
        if (certificate)
            X509_STORE_add_cert(SSL_CTX_get_cert_store(context), certificate);
        X509_free(certificate);
    }
    bundle_clear(&bundle);
    return is_whole;
}

static void work_read_trust(struct job *job)
{
    struct tls_client *client = CONTAINER_OF(job, struct tls_client, job);
    SSL_CTX *context = client->context = tls_context_new(TLS_client_method());
    bool is_read = load_trust(context, client->also_trusted);
    ERR_clear_error();
    if (!is_read) {
        SSL_CTX_free(context);
        client->context = NULL;
        return;
    }
    /* Whatever is trusted may end a chain, as with curl. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, on_verified);
    SSL_CTX_set_post_handshake_auth(context, 1);
    SSL_CTX_set_cert_cb(context, on_certificate_wanted, NULL);
    SSL_CTX_set_default_passwd_cb_userdata(context, ""); /* or it would ask on the terminal */
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(context, on_session);
}

static void stop_waiting(struct tls_wishes *wishes)
{
    if (wishes->waiter)
        LIST_REMOVE(wishes, link);
    wishes->waiter = NULL;
}

void tls_wishes_fini(struct tls_wishes *wishes)
{
    stop_waiting(wishes);
    tls_identity_free(wishes->identity);
}

static void on_trust_read(struct job *job)
{
    struct tls_client *client = CONTAINER_OF(job, struct tls_client, job);
    client->trust = client->context ? READY : UNREAD;
    while (!LIST_EMPTY(&client->waiting)) {
        task_wake(LIST_FIRST(&client->waiting)->waiter);
        stop_waiting(LIST_FIRST(&client->waiting));
    }
}

struct tls_client *tls_client_new(const struct bundle *also_trusted, struct offload *offload)
{
    struct tls_client *client = xmalloc(sizeof *client);
    *client = (struct tls_client){also_trusted, offload, {work_read_trust, on_trust_read}};
    return client;
}

void tls_client_free(struct tls_client *client)
{
    SSL_CTX_free(client->context);
    tls_sessions_clear(&client->sessions);
    free(client);
}

static bool fail(struct tls_failure *out, enum failure failure, const char *what, const char *more)
{
    out->failure = failure;
    snprintf(out->why, sizeof out->why, "%s%s", what, more ? more : "");
    return false;
}

bool tls_client_prepare(struct tls_client *client, struct tls_wishes *wishes, struct task *owner,
                        struct tls_failure *failure)
{
    /* The reading that it has waited for is over, and has failed. */
    if (wishes->has_waited && !wishes->waiter && client->trust != READY)
        return fail(failure, FAILURE_LOCAL, OUT_OF_DESCRIPTORS, NULL);
    if (client->trust == UNREAD) {
        client->trust = READING;
        offload_submit(client->offload, &client->job);
    }
    if (client->trust == READING && !wishes->waiter) {
        wishes->has_waited = true;
        wishes->waiter = owner;
        LIST_INSERT_HEAD(&client->waiting, wishes, link);
    }
    if (client->trust == READY && wishes->client_cert && !wishes->identity)
        wishes->identity = tls_identity_read(client->context, client->offload, wishes->client_cert,
                                             wishes->client_key, owner);
    return client->trust == READY && (!wishes->identity || tls_identity_is_read(wishes->identity));
}

X509_STORE *tls_client_trust(const struct tls_client *client)
{
    return SSL_CTX_get_cert_store(client->context);
}

/* ---- A handshake ---- */

/* This waits for the handshake's turn. So a crowd takes no time or memory for it all at once, and
 * later ones can resume the session of the first. */
static bool begin_handshake(struct tls_layer *tls)
{
    struct role *role = tls->role;
    const struct tls_wishes *wishes = role->wishes;
    bool is_name = !host_port_address(wishes->host_port, &(struct address){0});
    tls_layer_make_ssl(tls, role->client->context);
    SSL_set_connect_state(tls->ssl);
    SSL_set_alpn_protos(tls->ssl, (const void *)wishes->protocols.ptr,
                        (unsigned)wishes->protocols.len);
    if (is_name && !wishes->omits_server_name)
        SSL_set_tlsext_host_name(tls->ssl, wishes->host_port->host);
    /* A session would outlast a replaced client certificate, and belongs to the name that was sent.
     */
    role->resumes = !wishes->client_cert && !(is_name && wishes->omits_server_name);
    if (role->resumes) {
        SSL_SESSION *session =
            tls_sessions_find(&role->client->sessions, host_port_format(wishes->host_port).text,
                              &role->until_unix_ms);
        SSL_set_session(tls->ssl, session);
        SSL_SESSION_free(session);
    }
    role->lacks_identity = wishes->client_cert && !tls_identity_give(wishes->identity, tls->ssl);
    return !role->lacks_identity;
}

void stream_connect_tls(struct stream *stream, struct tls_client *client,
                        const struct tls_wishes *wishes)
{
    struct tls_layer *tls = tls_layer_attach(stream, host_port_format(wishes->host_port).text);
    tls->begin = begin_handshake;
    tls->role = xmemdup(&(struct role){client, wishes, *wishes->host_port,
                                       .relayed = wishes->relayed, .is_polite = wishes->is_polite},
                        sizeof(struct role));
}

static bool explain_certificate(long verdict, struct tls_failure *failure)
{
    switch (verdict) {
    case X509_V_ERR_HOSTNAME_MISMATCH:
        return fail(failure, FAILURE_CERTIFICATE,
                    "the certificate is for another host name or address", NULL);
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
        return fail(failure, FAILURE_CERTIFICATE, X509_verify_cert_error_string(verdict),
                    TRUST_ADVICE);
    default:
        return fail(failure, FAILURE_CERTIFICATE, X509_verify_cert_error_string(verdict), NULL);
    }
}

bool stream_finish_handshake(struct stream *stream, struct tls_failure *failure)
{
    struct tls_layer *tls = tls_layer_of(stream);
    ssize_t result = tls_layer_handshake(tls);
    struct role *role = tls->role;
    if (result < 0 && errno == EAGAIN)
        return false;
    role->is_polite = false; /* to a renegotiation */
    if (role->lacks_identity && is_shortage(tls_identity_error(role->wishes->identity)))
        return fail(failure, FAILURE_LOCAL, OUT_OF_DESCRIPTORS, NULL);
    if (role->lacks_identity)
        return fail(failure, FAILURE_CERTIFICATE,
                    "the route's client_cert or client_key cannot be used", NULL);
    if (role->verdict != X509_V_OK)
        return explain_certificate(role->verdict, failure);
    if (SSL_get_verify_result(tls->ssl) != X509_V_OK)
        return explain_certificate(SSL_get_verify_result(tls->ssl), failure);
    if (stream_why_we_were_refused(stream))
        return fail(failure, FAILURE_CERTIFICATE, stream_why_we_were_refused(stream), NULL);
    if (result > 0)
        return true;
    if (!tls->error)
        failure->rupture.kind = tls->system_error ? RUPTURE_RESET : RUPTURE_CLOSE;
    return fail(failure, FAILURE_TLS, "the handshake failed: ",
                tls->error ? ERR_reason_error_string(tls->error)
                           : "the upstream closed the connection");
}

bool stream_owes_goodbye(const struct stream *stream)
{
    return tls_layer_of(stream) && tls_layer_of(stream)->state == ESTABLISHED;
}

const char *stream_why_we_were_refused(const struct stream *stream)
{
    const struct tls_layer *tls = tls_layer_of(stream);
    const struct role *role = tls ? tls->role : NULL;
    if (role && role->relayed && role->was_asked_for_certificate)
        return "the upstream asks for the app's client certificate, so later connections are "
               "relayed";
    switch (tls ? ERR_GET_REASON(tls->error) : 0) {
    case SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED:
        return "the upstream wants a client certificate; set a route's client_cert";
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA:
    case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED:
        return "the upstream does not accept the route's client_cert";
    default:
        return NULL;
    }
}
