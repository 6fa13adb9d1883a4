#pragma once

#include "retryd/http/request.h"
#include "retryd/http1/body.h"

/* Parses what head_measure() has found, and interprets it. Call request_fini() whatever the result.
 */
struct flaw request_parse(struct request *request, struct slice bytes, const struct scope *scope);
