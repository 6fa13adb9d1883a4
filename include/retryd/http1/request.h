#pragma once

#include "retryd/http/request.h"
#include "retryd/http1/body.h"

/* Parses what head_measure() has found, and interprets it. Call request_fini() whatever the result.
 */
struct flaw request_parse(struct request *request, struct slice bytes, const struct scope *scope);

/* Its header lines, as an upstream gets them. */
void request_write_fields(const struct request *request, struct marks marks, struct buffer *out);
