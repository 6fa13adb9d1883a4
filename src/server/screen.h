/* Requests that retryd answers itself, before any attempt. */
#pragma once

#include "retryd/engine/reply.h"

struct problem problem_from_flaw(struct flaw flaw);

/* The status is 0 if the request is to be forwarded. */
struct problem screen_request(const struct request *request, const char *pseudonym);
