/* Poses as the hosts in tls.intercept, with certificates from the user's CA. Any thread may use it.
 */
#pragma once

#include "retryd/io/stream.h"
#include "retryd/observe/log.h"

struct interceptor;

/* Loads the CA, or makes it on first use. Returns NULL with the cause in `why`. */
struct interceptor *interceptor_new(const char *ca_dir, struct log *log, struct buffer *why);
void interceptor_free(struct interceptor *interceptor);
/* Logs which CA clients must trust. */
void interceptor_announce(const struct interceptor *interceptor);

/* Writes the CA's certificate as PEM. */
void interceptor_write_ca(const struct interceptor *interceptor, struct buffer *out);

/* Whether the RSA key for leaves is ready. The first call starts a thread that makes it. */
bool interceptor_has_rsa(struct interceptor *interceptor);
/* Starts TLS as `host` on a stream whose input holds a ClientHello. `protocols` is as for
 * stream_accept_tls(). */
void interceptor_accept(struct interceptor *interceptor, struct stream *stream, const char *host,
                        struct slice protocols, bool with_rsa);
/* Logs why a client may have left without sending a request, at most once a minute for a host. */
void interceptor_explain_leaving(struct interceptor *interceptor, const struct stream *stream,
                                 const char *host);
