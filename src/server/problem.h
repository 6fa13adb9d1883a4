/* The responses that retryd makes itself. */
#pragma once

#include "retryd/call/call.h"

struct problem problem_from_flaw(struct flaw flaw);

/* What a gRPC client is told in place of its status. */
enum grpc_code problem_grpc_code(const struct problem *problem);

/* For a gRPC call it is a trailers-only 200, and has no body. */
struct response *problem_to_response(const struct problem *problem, const struct request *request,
                                     struct buffer *body);
