/* A client's request head, checked and understood. No I/O. */
#pragma once

#include "retryd/http/body.h"
#include "retryd/http/target.h"

/* Zeroed, it is empty. */
struct request {
    struct head head;
    struct url url;
    struct framing framing;
    bool is_connect;
    bool keep_alive;
    bool expects_continue;
    int64_t max_forwards; /* of a TRACE or OPTIONS; -1 if there is none */
    int64_t max_retries;  /* from Retryd-Max-Retries; INT64_MAX if there is none */
    int64_t timeout_ms;   /* from Retryd-Timeout; FOREVER_MS if there is none */
};

/* Call request_fini() whatever the result. The host in `url` is empty unless it was understood. */
struct flaw request_parse(struct request *request, struct slice bytes);
void request_fini(struct request *request);

bool request_method_is(const struct request *request, const char *method);
/* Whether Via says that the request has passed the proxy called `pseudonym`. */
bool request_came_via(const struct request *request, const char *pseudonym);
/* Whether it authenticates the connection and not just itself, as NTLM and Negotiate do. */
bool request_authenticates_connection(const struct request *request);
