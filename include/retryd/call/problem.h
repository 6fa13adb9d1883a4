/* The responses that retryd makes itself. */
#pragma once

#include "retryd/call/call.h"

#define SILENT_BODY ((struct flaw){408, "the body was silent for timeouts.idle"})

struct problem problem_from_flaw(struct flaw flaw);
/* A 503 with Retry-After invites a repeat. This is for a request that could not bear one. */
struct problem problem_without_invitation(struct problem problem);

/* Returns the code that a gRPC client gets in place of the problem's status. */
enum grpc_code problem_grpc_code(const struct problem *problem);

/* Builds the response. For a gRPC call that is a trailers-only 200 with no body. */
struct response *problem_to_response(const struct problem *problem, const struct request *request,
                                     struct buffer *body);
