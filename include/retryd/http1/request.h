/* Reads and writes the head of an HTTP/1 request. No I/O. */
#pragma once

#include "retryd/http/request.h"
#include "retryd/http1/body.h"

/* Drops those that may stand before a request (RFC 9112 2.2). */
void request_skip_blank_lines(struct buffer *in);
/* Parses and interprets what head_measure() found. Call request_fini() whatever the result. */
struct flaw request_parse(struct request *request, struct slice bytes, const struct scope *scope);

/* Writes the request's header lines as an upstream gets them. */
void request_write_fields(const struct request *request, struct marks marks, struct buffer *out);
