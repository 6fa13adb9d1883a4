/* Poses as the hosts in tls.intercept, with certificates from the user's CA. Any thread may use it.
 */
#pragma once

#include "retryd/io/stream.h"
#include "retryd/observe/log.h"

struct interceptor;

/* Makes the CA on first use. NULL with the cause in `why`. */
struct interceptor *interceptor_new(const char *ca_dir, struct log *log, struct buffer *why);
void interceptor_free(struct interceptor *interceptor);
/* Logs which CA clients must trust. */
void interceptor_announce(const struct interceptor *interceptor);

/* Its certificate, as PEM. */
void interceptor_write_ca(const struct interceptor *interceptor, struct buffer *out);

/* Has a thread make an RSA key at the first call, and says whether that is done. */
bool interceptor_has_rsa(struct interceptor *interceptor);
/* `stream` holds a ClientHello for `host`. */
void interceptor_accept(struct interceptor *interceptor, struct stream *stream, const char *host,
                        bool offers_http2, bool with_rsa);
/* The client has gone without sending a request. Says why, once a minute for a host. */
void interceptor_explain_leaving(struct interceptor *interceptor, const struct stream *stream,
                                 const char *host);
