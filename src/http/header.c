#include "retryd/http/header.h"

#include "retryd/base/memory.h"

static const struct {
    const char *name;
    bool hop_by_hop;
} headers[HEADER_COUNT] = {
    [HEADER_AUTHORIZATION] = {"authorization"},
    [HEADER_CDN_LOOP] = {"cdn-loop"},
    [HEADER_CONNECTION] = {"connection", .hop_by_hop = true},
    [HEADER_CONTENT_ENCODING] = {"content-encoding"},
    [HEADER_CONTENT_LENGTH] = {"content-length"},
    [HEADER_CONTENT_RANGE] = {"content-range"},
    [HEADER_CONTENT_TYPE] = {"content-type"},
    [HEADER_COOKIE] = {"cookie"},
    [HEADER_DATE] = {"date"},
    [HEADER_DPOP] = {"dpop"},
    [HEADER_ETAG] = {"etag"},
    [HEADER_EXPECT] = {"expect"},
    [HEADER_GRPC_PREVIOUS_RPC_ATTEMPTS] = {"grpc-previous-rpc-attempts"},
    [HEADER_GRPC_RETRY_PUSHBACK_MS] = {"grpc-retry-pushback-ms"},
    [HEADER_GRPC_STATUS] = {"grpc-status"},
    [HEADER_GRPC_TIMEOUT] = {"grpc-timeout"},
    [HEADER_HOST] = {"host"},
    [HEADER_IDEMPOTENCY_KEY] = {"idempotency-key"},
    [HEADER_IF_MATCH] = {"if-match"},
    [HEADER_IF_NONE_MATCH] = {"if-none-match"},
    [HEADER_IF_RANGE] = {"if-range"},
    [HEADER_IF_UNMODIFIED_SINCE] = {"if-unmodified-since"},
    [HEADER_KEEP_ALIVE] = {"keep-alive", .hop_by_hop = true},
    [HEADER_LAST_MODIFIED] = {"last-modified"},
    [HEADER_LOCATION] = {"location"},
    [HEADER_MAX_FORWARDS] = {"max-forwards"},
    [HEADER_PROXY_AUTHENTICATE] = {"proxy-authenticate", .hop_by_hop = true},
    [HEADER_PROXY_AUTHORIZATION] = {"proxy-authorization", .hop_by_hop = true},
    [HEADER_PROXY_CONNECTION] = {"proxy-connection", .hop_by_hop = true},
    [HEADER_RANGE] = {"range"},
    [HEADER_RETRY_AFTER] = {"retry-after"},
    [HEADER_RETRYD_ATTEMPTS] = {"retryd-attempts"},
    [HEADER_RETRYD_MAX_RETRIES] = {"retryd-max-retries"},
    [HEADER_RETRYD_REASON] = {"retryd-reason"},
    [HEADER_RETRYD_SHARD] = {"retryd-shard"},
    [HEADER_RETRYD_TIMEOUT] = {"retryd-timeout"},
    [HEADER_SIGNATURE_INPUT] = {"signature-input"},
    [HEADER_TE] = {"te", .hop_by_hop = true},
    [HEADER_TRACEPARENT] = {"traceparent"},
    [HEADER_TRAILER] = {"trailer"},
    [HEADER_TRANSFER_ENCODING] = {"transfer-encoding", .hop_by_hop = true},
    [HEADER_UPGRADE] = {"upgrade", .hop_by_hop = true},
    [HEADER_USER_AGENT] = {"user-agent"},
    [HEADER_VIA] = {"via"},
    [HEADER_X_IDEMPOTENCY_KEY] = {"x-idempotency-key"},
    [HEADER_X_REQUEST_ID] = {"x-request-id"},
    [HEADER_X_WSSE] = {"x-wsse"},
};

/* `known` has only lower-case letters, digits and dashes. Setting one bit in each byte of a token
 * makes it equal to that only if the two differ in nothing but case. */
ALWAYS_INLINE bool token_is(struct slice token, struct slice known)
{
    enum { WORD = sizeof(uint64_t) };
    if (token.len != known.len)
        return false;
    if (known.len < WORD) {
#pragma GCC unroll 8
        for (size_t i = 0; i < known.len; i++)
            if ((token.ptr[i] | 0x20) != known.ptr[i])
                return false;
        return true;
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < known.len; i += WORD) {
        size_t at = MIN(i, known.len - WORD);
        if ((slice_word(token, at) | EACH_BYTE(0x20)) != slice_word(known, at))
            return false;
    }
    return true;
}

enum header header_named(struct slice name)
{
    /* Unrolled, this becomes a switch on the length. */
#pragma GCC unroll 64
    for (int header = HEADER_OTHER + 1; header < HEADER_COUNT; header++)
        if (token_is(name, slice_of(headers[header].name)))
            return header;
    return HEADER_OTHER;
}

bool header_is_hop_by_hop(enum header header)
{
    return headers[header].hop_by_hop;
}

bool header_may_trail(enum header header)
{
    return header != HEADER_CONTENT_LENGTH && header != HEADER_HOST && header != HEADER_TRAILER &&
           !header_is_hop_by_hop(header);
}

const byte_set token_bytes = {
    ['a' ... 'z'] = 1, ['A' ... 'Z'] = 1, ['0' ... '9'] = 1, ['#' ... '\''] = 1, ['!'] = 1,
    ['*'] = 1,         ['+'] = 1,         ['-'] = 1,         ['.'] = 1,          ['^'] = 1,
    ['_'] = 1,         ['`'] = 1,         ['|'] = 1,         ['~'] = 1,
};

bool is_token(struct slice text)
{
    return text.len > 0 && slice_span(text, token_bytes) == text.len;
}

static const byte_set text_bytes = {['\t'] = 1, [' ' ... '~'] = 1, [0x80 ... 0xff] = 1};

size_t field_text_length(struct slice text)
{
    size_t at = 0;
    /* Check eight bytes at a time: nearly always, none is below a space or above a tilde. */
    for (uint64_t odd = 0; !odd && at + sizeof odd <= text.len;) {
        uint64_t word = slice_word(text, at);
        odd = ((word - EACH_BYTE(' ')) | (word + EACH_BYTE(1)) | word) & EACH_BYTE(0x80);
        at += odd ? (size_t)__builtin_ctzll(odd) / 8 : sizeof odd;
    }
    while (at < text.len && text_bytes[(unsigned char)text.ptr[at]])
        at++;
    return at;
}

bool has_control_character(struct slice text)
{
    return field_text_length(text) < text.len;
}
