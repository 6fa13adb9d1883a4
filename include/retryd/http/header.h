/* The header names that retryd acts on. Each field is identified once, as it is parsed. */
#pragma once

#include "retryd/base/slice.h"

enum header {
    HEADER_OTHER,
    HEADER_AUTHORIZATION,
    HEADER_CDN_LOOP,
    HEADER_CONNECTION,
    HEADER_CONTENT_ENCODING,
    HEADER_CONTENT_LENGTH,
    HEADER_CONTENT_RANGE,
    HEADER_CONTENT_TYPE,
    HEADER_COOKIE,
    HEADER_DATE,
    HEADER_DPOP,
    HEADER_ETAG,
    HEADER_EXPECT,
    HEADER_GRPC_PREVIOUS_RPC_ATTEMPTS,
    HEADER_GRPC_RETRY_PUSHBACK_MS,
    HEADER_GRPC_STATUS,
    HEADER_GRPC_TIMEOUT,
    HEADER_HOST,
    HEADER_IDEMPOTENCY_KEY,
    HEADER_IF_MATCH,
    HEADER_IF_NONE_MATCH,
    HEADER_IF_RANGE,
    HEADER_IF_UNMODIFIED_SINCE,
    HEADER_KEEP_ALIVE,
    HEADER_LAST_MODIFIED,
    HEADER_LOCATION,
    HEADER_MAX_FORWARDS,
    HEADER_PROXY_AUTHENTICATE,
    HEADER_PROXY_AUTHORIZATION,
    HEADER_PROXY_CONNECTION,
    HEADER_RANGE,
    HEADER_RETRY_AFTER,
    HEADER_RETRYD_ATTEMPTS,
    HEADER_RETRYD_MAX_RETRIES,
    HEADER_RETRYD_REASON,
    HEADER_RETRYD_SHARD,
    HEADER_RETRYD_TIMEOUT,
    HEADER_SIGNATURE_INPUT,
    HEADER_TE,
    HEADER_TRACEPARENT,
    HEADER_TRAILER,
    HEADER_TRANSFER_ENCODING,
    HEADER_UPGRADE,
    HEADER_USER_AGENT,
    HEADER_VIA,
    HEADER_X_IDEMPOTENCY_KEY,
    HEADER_X_REQUEST_ID,
    HEADER_X_WSSE,
    HEADER_COUNT,
};

/* Takes a name with no control character, in any case. Returns HEADER_OTHER for a name that is not
 * listed. */
enum header header_named(struct slice name);
/* Whether the header is always hop-by-hop, whatever Connection lists (RFC 9110 7.6.1). */
bool header_is_hop_by_hop(enum header header);
/* Framing and routing fields may not be trailers: a recipient might merge them into the head. */
bool header_may_trail(enum header header);

/* The bytes of a token (RFC 9110 5.6.2). */
extern const byte_set token_bytes;
bool is_token(struct slice text);
/* Returns how many bytes at the start a field value may have (RFC 9110 5.5). */
size_t field_text_length(struct slice text);
bool has_control_character(struct slice text);
