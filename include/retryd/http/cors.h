/* What lets a page read an answer that retryd has made up (Fetch, "CORS protocol"). No I/O. */
#pragma once

#include "retryd/http/request.h"

bool request_is_preflight(const struct request *request);
/* Adds header lines to those in `head`, unless it has its own, or the request has no Origin. */
void cors_write(const struct request *request, struct buffer *head);
