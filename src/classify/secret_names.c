#include "retryd/classify/secret_names.h"

#include "retryd/http/credential.h"

#include <ctype.h>

enum { MAX_NAME_BYTES = 128 };

/* INSIDE is anywhere, unless the name is that of something public, such as `token_id`. */
enum place { WHOLE, LAST_WORD, AT_END, INSIDE, ANYWHERE };

struct row {
    const char *stem;
    size_t length;
    enum place place;
    enum secrecy in_data, in_header;
};

#define ROW(stem, place, in_data, in_header)                                                       \
    {                                                                                              \
        stem, sizeof(stem) - 1, place, SECRECY_##in_data, SECRECY_##in_header                      \
    }
#define SECRET(stem, place) ROW(stem, place, ALWAYS, ALWAYS)
#define PASSWORD(stem, place) ROW(stem, place, PASSWORD, ALWAYS)
#define WITHIN(stem) ROW(stem, INSIDE, DOUBTFUL, UNKNOWN)
#define DETAIL(stem, place) ROW(stem, place, DETAIL, UNKNOWN)
#define PACKAGES(stem, place) ROW(stem, place, PACKAGES, UNKNOWN)
#define COMMON(stem, place) ROW(stem, place, DOUBTFUL, ALWAYS)
#define IN_HEADER(stem) ROW(stem, ANYWHERE, UNKNOWN, ALWAYS)
#define CURSOR(stem) ROW(stem, AT_END, CURSOR, CURSOR)
#define HARMLESS(stem, place) ROW(stem, place, NEVER, NEVER)

/* The first row that matches decides. No list can be complete, so for headers the table errs on the
 * side of withholding. Data needs care: an app reads `author` and `max_tokens` in a replay. */
// clang-format off
static const struct row table[] = {
    HARMLESS("allowcredentials", AT_END), HARMLESS("wwwauthenticate", WHOLE),
    HARMLESS("tokentype", AT_END), ROW("foreignkey", AT_END, NEVER, UNKNOWN),
    HARMLESS("idempotencykey", AT_END), HARMLESS("idempotencytoken", AT_END),
    HARMLESS("websocketkey", AT_END), HARMLESS("publickey", AT_END), HARMLESS("cachekey", AT_END),
    HARMLESS("partitionkey", AT_END), HARMLESS("surrogatekey", AT_END),
    HARMLESS("limittokens", AT_END), HARMLESS("remainingtokens", AT_END),
    HARMLESS("resettokens", AT_END), HARMLESS("tokenslimit", AT_END),
    HARMLESS("tokensremaining", AT_END), HARMLESS("tokensreset", AT_END),
    HARMLESS("expiresin", AT_END), HARMLESS("expiresat", AT_END), HARMLESS("expiration", AT_END),

    CURSOR("cursor"), CURSOR("cursors"), CURSOR("paging"), CURSOR("pagination"),
    CURSOR("continuation"), CURSOR("pagetoken"), CURSOR("nexttoken"), CURSOR("pagingtoken"),
    CURSOR("paginationtoken"), CURSOR("continuationtoken"), CURSOR("cursortoken"),
    CURSOR("startingtoken"), CURSOR("forwardtoken"), CURSOR("backwardtoken"), CURSOR("synctoken"),
    CURSOR("skiptoken"), CURSOR("deltatoken"), CURSOR("resumptiontoken"), CURSOR("pagekey"),
    CURSOR("nextkey"), CURSOR("startkey"), CURSOR("paginationkey"), CURSOR("evaluatedkey"),

    PASSWORD("passw", ANYWHERE), PASSWORD("passphrase", ANYWHERE), PASSWORD("passcode", ANYWHERE),
    PASSWORD("pass", LAST_WORD), PASSWORD("userpass", AT_END), PASSWORD("pwd", AT_END),
    PASSWORD("secret", ANYWHERE), SECRET("privatekey", INSIDE),
    SECRET("token", AT_END), SECRET("jwt", AT_END), SECRET("otp", WHOLE), SECRET("totp", WHOLE),
    SECRET("signature", AT_END), SECRET("sig", WHOLE), SECRET("assertion", AT_END),
    SECRET("samlresponse", AT_END), SECRET("credential", AT_END), SECRET("credentials", AT_END),
    SECRET("authorization", AT_END), SECRET("cookie", AT_END), SECRET("sessionid", AT_END),
    SECRET("sessid", AT_END), SECRET("apikey", AT_END), SECRET("accesskey", AT_END),
    SECRET("masterkey", AT_END), SECRET("subscriptionkey", AT_END),
    SECRET("signingkey", AT_END), SECRET("encryptionkey", AT_END), SECRET("sessionkey", AT_END),
    SECRET("authcode", AT_END), SECRET("authorizationcode", AT_END), SECRET("devicecode", WHOLE),
    SECRET("codeverifier", AT_END), SECRET("oauthverifier", AT_END),

    COMMON("key", AT_END), COMMON("apikeys", AT_END), COMMON("session", AT_END),
    COMMON("auth", AT_END), COMMON("code", WHOLE), COMMON("sid", WHOLE), COMMON("tokens", AT_END),
    COMMON("cookies", AT_END), COMMON("bearer", AT_END), COMMON("csrf", AT_END),
    COMMON("key1", AT_END), COMMON("key2", AT_END),

    WITHIN("token"), WITHIN("jwt"), WITHIN("credential"), WITHIN("apikey"), WITHIN("accesskey"),
    WITHIN("masterkey"), WITHIN("subscriptionkey"), WITHIN("signingkey"), WITHIN("encryptionkey"),
    WITHIN("sessionkey"), WITHIN("authkey"), WITHIN("keyvalue"),

    DETAIL("length", LAST_WORD), DETAIL("decimals", WHOLE), DETAIL("symbol", WHOLE),
    DETAIL("status", WHOLE), DETAIL("type", WHOLE), DETAIL("expiry", WHOLE),
    DETAIL("expires", WHOLE), DETAIL("region", WHOLE), DETAIL("scope", WHOLE),
    DETAIL("version", WHOLE),

    PACKAGES("dependencies", AT_END), PACKAGES("dependenciesmeta", AT_END),
    PACKAGES("packages", WHOLE), PACKAGES("require", WHOLE), PACKAGES("requires", WHOLE),
    PACKAGES("requiredev", WHOLE), PACKAGES("overrides", WHOLE), PACKAGES("resolutions", WHOLE),
    PACKAGES("bin", WHOLE), PACKAGES("exports", WHOLE),
    PACKAGES("features", WHOLE), PACKAGES("features2", WHOLE),

    IN_HEADER("auth"), IN_HEADER("cookie"), IN_HEADER("token"), IN_HEADER("session"),
    IN_HEADER("credential"), IN_HEADER("signature"), IN_HEADER("apikey"), IN_HEADER("accesskey"),
    IN_HEADER("subscriptionkey"),
};
// clang-format on

/* A name reduced to its letters and digits, in lower case. */
struct plain_name {
    struct slice whole;
    struct slice last; /* without a leading X-, and without what nests it, as in user[pin] */
    bool starts_word[MAX_NAME_BYTES];
};

static struct plain_name plain_name_of(struct slice name, char room[MAX_NAME_BYTES])
{
    static const byte_set nests = {['['] = 1, ['.'] = 1, [':'] = 1, [';'] = 1, ['?'] = 1};
    struct slice text =
        url_unescape(slice_skip(name, name.len - MIN(name.len, MAX_NAME_BYTES)), room);
    bool is_extension = slice_is_nocase(slice_first(text, 2), "x-");
    struct plain_name plain = {0};
    size_t length = 0;
    size_t last = is_extension;
    unsigned char before = 0;
    for (size_t i = 0, part = last; i < text.len; i++) {
        unsigned char c = (unsigned char)text.ptr[i];
        part = nests[c] ? length : part;
        if (isalnum(c)) {
            plain.starts_word[length] = !isalnum(before) || (islower(before) && isupper(c));
            room[length++] = (char)tolower(c);
            last = part;
        }
        before = c;
    }
    plain.whole = (struct slice){room, length};
    plain.last = slice_skip(plain.whole, last);
    return plain;
}

static enum secrecy by_configuration(const struct secret_names *names, struct plain_name name)
{
    for (size_t i = names ? names->count : 0; i-- > 0;) {
        struct slice pattern = slice_of(names->items[i].pattern);
        if (slice_glob(pattern, name.whole) || slice_glob(pattern, name.last))
            return names->items[i].is_taken_out ? SECRECY_NEVER : SECRECY_PASSWORD;
    }
    return SECRECY_UNKNOWN;
}

static bool is_public(struct slice name)
{
    return slice_glob(SLICE("*id"), name) || slice_glob(SLICE("*ids"), name) ||
           slice_glob(SLICE("*address"), name) || slice_glob(SLICE("*tokenizer*"), name);
}

static bool matches(const struct row *row, const struct plain_name *name)
{
    if (row->length > name->whole.len)
        return false;
    const char *end = name->whole.ptr + name->whole.len - row->length;
    if (row->place >= INSIDE)
        return memmem(name->whole.ptr, name->whole.len, row->stem, row->length) &&
               (row->place == ANYWHERE || !is_public(name->whole));
    if (row->place == LAST_WORD && !name->starts_word[end - name->whole.ptr])
        return false;
    return (row->place != WHOLE || row->length == name->last.len) && *end == *row->stem &&
           memcmp(end, row->stem, row->length) == 0;
}

static enum secrecy look_up(const struct secret_names *names, struct slice name, bool is_header)
{
    char room[MAX_NAME_BYTES];
    struct plain_name plain = plain_name_of(name, room);
    enum secrecy secrecy = by_configuration(names, plain);
    /* A secretary is no secret, but the rest of the name may still say that it is one. */
    for (size_t at = 0; at + strlen("secretary") <= plain.whole.len; at++)
        if ((!memcmp(room + at, "secretary", 9) || !memcmp(room + at, "secretari", 9)) &&
            !plain.starts_word[at + strlen("secret")])
            room[at] = '-';
    for (const struct row *row = table; row < table + COUNT_OF(table) && !secrecy; row++) {
        enum secrecy answer = is_header ? row->in_header : row->in_data;
        secrecy = answer && matches(row, &plain) ? answer : SECRECY_UNKNOWN;
    }
    return secrecy;
}

enum secrecy secrecy_of_name(const struct secret_names *names, struct slice name)
{
    return look_up(names, name, false);
}

bool parameter_is_secret(const struct secret_names *names, struct slice name, struct slice value)
{
    enum secrecy secrecy = secrecy_of_name(names, name);
    return secrecy >= SECRECY_ALWAYS || (secrecy == SECRECY_DOUBTFUL && value_is_credential(value));
}

enum secrecy secrecy_of_header(const struct secret_names *names, struct slice name)
{
    enum secrecy secrecy = look_up(names, name, true);
    return MIN(secrecy, SECRECY_ALWAYS);
}

bool header_is_secret(const struct secret_names *names, struct slice name)
{
    return secrecy_of_header(names, name) == SECRECY_ALWAYS;
}

bool cookie_is_secret(const struct secret_names *names, struct slice name)
{
    char room[MAX_NAME_BYTES];
    return by_configuration(names, plain_name_of(name, room)) != SECRECY_NEVER;
}

/* A signature is new for each request, and so does not tell who sends it. */
static bool is_signature(struct slice name)
{
    return slice_is_nocase(name, "sig") || slice_glob(SLICE("*ignature*"), name);
}

/* A parameter called just `key` counts however short its value is: to take one account for two
 * costs only a 429, but to take two for one makes the second wait. */
static bool names_account(const struct secret_names *names, struct slice name, struct slice value)
{
    if (slice_is(name, "key"))
        return secrecy_of_name(names, name) >= SECRECY_DOUBTFUL;
    return !is_signature(name) && parameter_is_secret(names, name, value);
}

/* AWS signs each request afresh, and names the key before the first comma. */
uint64_t request_credentials_hash(const struct request *request, const struct secret_names *names)
{
    uint64_t hash = 0;
    FOR_EACH_FIELD (field, &request->head) {
        struct slice value = field->value;
        if (slice_consume(&value, "AWS4-"))
            value = slice_first(value, slice_find(value, ","));
        if (field->header != HEADER_COOKIE && header_is_secret(names, field->name) &&
            !is_signature(field->name))
            hash = slice_hash(value, hash);
    }
    struct slice query = path_query(request->url.path);
    for (struct slice value, name; slice_next_item(&query, "&", &value);) {
        slice_cut(&value, '=', &name);
        if (names_account(names, name, value))
            hash = slice_hash(value, hash);
    }
    return hash ? hash : slice_hash(head_value(&request->head, HEADER_COOKIE), 0);
}
