/* Who may use the admin port. */
#include "api_call.h"

#include <openssl/crypto.h>
#include <string.h>

static bool has_token(const struct api_call *call)
{
    const char *token = call->config->secrets.admin_token;
    struct slice given = api_header(call, "Authorization");
    if (!token || !slice_consume(&given, "Bearer "))
        return false;
    given = slice_trim(given);
    return given.len == slice_of(token).len && CRYPTO_memcmp(given.ptr, token, given.len) == 0;
}

/* Any web page can make a browser send requests here, and can point its own name at this address. A
 * page cannot know the token, so a caller that has the token may use any Host. */
bool api_is_from_no_foreign_page(struct api_call *call)
{
    struct slice host = api_header(call, "Host");
    struct slice origin = api_header(call, "Origin");
    if (host.ptr && !host_header_is_local(host) && !has_token(call))
        return api_fail(call, 403, "Host must be an IP address or localhost");
    if (origin.ptr && !(slice_consume(&origin, "http://") && slice_equal_nocase(origin, host)))
        return api_fail(call, 403, "requests from other origins are refused");
    return true;
}

bool api_needs_no_other_token(const struct api_call *call)
{
    return !call->config->secrets.admin_token || has_token(call);
}

bool api_is_authorized(struct api_call *call)
{
    if (api_needs_no_other_token(call))
        return true;
    api_add_header(call, "WWW-Authenticate", "Bearer realm=\"retryd\"");
    return api_fail(call, 401, "%s; send Authorization: Bearer with what is in admin.token_file",
                    api_header(call, "Authorization").ptr ? "the token is wrong"
                                                          : "a token is needed");
}

bool api_is_trusted(const struct api_call *call)
{
    return call->config->secrets.admin_token || call->caller.kind == PEER_OUR_USER;
}

bool api_is_trusted_with(struct api_call *call, const char *what)
{
    bool is_untold = call->caller.kind == PEER_UNTOLD;
    return api_is_trusted(call) ||
           api_fail(call, 403, "%s are for retryd's own user, or need admin.token_file%s%s", what,
                    is_untold ? "; the system does not tell which user asks: " : "",
                    is_untold ? strerror(call->caller.error) : "");
}
