/* The request as an upstream gets it. */
#pragma once

#include "retryd/config/config.h"
#include "retryd/http/resume.h"

struct outbound {
    const struct request *request;
    const char *pseudonym;
    bool adds_via, adds_cdn_loop;
    const struct base_url *fallback; /* NULL: to the request's own upstream */
    bool drop_credentials;
    const char *added_key;       /* or NULL */
    const struct resume *resume; /* or NULL */
};

bool is_credential(struct slice name);

const struct url *outbound_url(const struct outbound *outbound);
void outbound_write_target(const struct outbound *outbound, struct buffer *out);
void outbound_write_fields(const struct outbound *outbound, struct buffer *out);
