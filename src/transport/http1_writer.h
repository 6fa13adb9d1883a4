/* A request as an HTTP/1 upstream gets it. */
#pragma once

#include "retryd/http/request.h"

/* How this proxy signs it. */
struct marks {
    const char *pseudonym;
    bool via, cdn_loop;
};

void http1_write_target(const struct request *request, struct buffer *out);
void http1_write_fields(const struct request *request, struct marks marks, struct buffer *out);
