#include "retryd/policy/failure.h"

#include <stddef.h>

static const struct failure_info failures[FAILURE_COUNT] = {
    // clang-format off
    /*                             name                  status and phrase                     Proxy-Status                         transient, network */
    [FAILURE_DNS]              = {"dns_error",           502, "DNS Lookup Failed",            "dns_error",                         true,  true},
    [FAILURE_NO_SUCH_HOST]     = {"no_such_host",        502, "No Such Host",                 "dns_error",                         true,  true},
    [FAILURE_DNS_TIMEOUT]      = {"dns_timeout",         504, "DNS Lookup Timed Out",         "dns_timeout",                       true,  true},
    [FAILURE_REFUSED]          = {"connection_refused",  502, "Connection Refused",           "connection_refused",                true,  true},
    [FAILURE_UNREACHABLE]      = {"unreachable",         502, "Upstream Unreachable",         "destination_ip_unroutable",         true,  true},
    [FAILURE_CONNECT_TIMEOUT]  = {"connect_timeout",     504, "Connect Timed Out",            "connection_timeout",                true,  true},
    [FAILURE_TLS]              = {"tls_error",           502, "TLS Handshake Failed",         "tls_protocol_error",                true,  true},
    [FAILURE_CERTIFICATE]      = {"bad_certificate",     502, "Bad Certificate",              "tls_certificate_error",             false, false},
    [FAILURE_RESET]            = {"connection_reset",    502, "Connection Reset",             "connection_terminated",             true,  true},
    [FAILURE_CLOSED]           = {"connection_closed",   502, "Closed Without A Response",    "connection_terminated",             true,  true},
    [FAILURE_RESPONSE_TIMEOUT] = {"response_timeout",    504, "Response Timed Out",           "http_response_timeout",             true,  true},
    [FAILURE_CUT]              = {"response_cut",        502, "Response Cut Short",           "http_response_incomplete",          true,  true},
    [FAILURE_STALLED]          = {"response_stalled",    504, "Response Stalled",             "connection_read_timeout",           true,  true},
    [FAILURE_MALFORMED]        = {"malformed_response",  502, "Malformed Response",           "http_protocol_error",               false, false},
    [FAILURE_HEAD_TOO_LARGE]   = {"head_too_large",      502, "Response Head Too Large",      "http_response_header_section_size", false, false},
    [FAILURE_NOT_RESUMED]      = {"not_resumed",         502, "Response Could Not Be Resumed", "http_response_incomplete",         false, false},
    [FAILURE_PARENT_FAILED]    = {"parent_failed",       502, "Parent Proxy Could Not Connect", "destination_unavailable",         true,  true},
    [FAILURE_PARENT_REFUSED]   = {"parent_refused",      502, "Parent Proxy Refused",         "http_request_denied",               false, false},
    [FAILURE_DENIED]           = {"denied",              403, "Target Denied",                "destination_ip_prohibited",         false, false},
    [FAILURE_BREAKER_OPEN]     = {"breaker_open",        503, "Circuit Breaker Open",         "destination_unavailable",           true,  false},
    [FAILURE_NOT_RECORDED]     = {"not_recorded",        502, "Not In The Recording",         "destination_not_found",             false, false},
    [FAILURE_PACED]            = {"paced",               429, "Too Many Requests",            "http_request_denied",               true,  false},
    [FAILURE_LOCAL]            = {"proxy_error",         503, "Proxy Out Of Resources",       "proxy_internal_error",              true,  false},
    // clang-format on
};

static const struct {
    const char *name;
    const char *words;
} reasons[REASON_COUNT] = {
    [REASON_EXHAUSTED] = {"exhausted", "retry.max_retries is used up"},
    [REASON_DEADLINE] = {"deadline", "no time is left for another try"},
    [REASON_BUDGET] = {"budget", "the upstream's retry budget is spent"},
    [REASON_BREAKER_OPEN] = {"breaker_open", "the upstream's circuit breaker is open"},
    [REASON_UNSAFE_METHOD] = {"unsafe_method", "the upstream may already have acted on it"},
    [REASON_BODY_TOO_LARGE] = {"body_too_large", "its body could not be kept for a replay"},
    [REASON_RETRY_AFTER_TOO_LONG] = {"retry_after_too_long",
                                     "Retry-After asks for too long a wait"},
    [REASON_PERMANENT_ERROR] = {"permanent_error", "another try would not help"},
};

const struct failure_info *failure_info(enum failure failure)
{
    return &failures[failure];
}

const char *delay_cause_name(enum delay_cause cause)
{
    return (const char *[]){NULL, "backoff", "retry_after", "breaker", "connect", "pace"}[cause];
}

const char *reason_name(enum reason reason)
{
    return reasons[reason].name;
}

const char *reason_in_words(enum reason reason)
{
    return reasons[reason].words;
}
