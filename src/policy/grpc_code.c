#include "retryd/policy/grpc_code.h"

#include <stddef.h>

const char *const grpc_code_names[GRPC_CODE_COUNT + 1] = {
    "ok",
    "cancelled",
    "unknown",
    "invalid_argument",
    "deadline_exceeded",
    "not_found",
    "already_exists",
    "permission_denied",
    "resource_exhausted",
    "failed_precondition",
    "aborted",
    "out_of_range",
    "unimplemented",
    "internal",
    "unavailable",
    "data_loss",
    "unauthenticated",
    NULL,
};

bool grpc_code_is_server_error(enum grpc_code code)
{
    return code == GRPC_UNKNOWN || code == GRPC_DEADLINE_EXCEEDED ||
           (code >= GRPC_UNIMPLEMENTED && code <= GRPC_DATA_LOSS);
}
