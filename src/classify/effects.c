#include "retryd/classify/effects.h"

#include "retryd/classify/safe_posts.h"

enum effect { APPENDS = 1, PRECONDITION = 2, NONCE = 4 };
enum { MAX_SIGN_BYTES = 96 }; /* of a name or a value, even with each byte escaped */

/* Names and values are matched in any case. A name may begin or end with a star. */
struct sign {
    struct slice name;
    enum effect effect;
    const char *value; /* NULL: any that is not empty */
};

#define SIGN(name, ...)                                                                            \
    {                                                                                              \
        {name, sizeof(name) - 1}, __VA_ARGS__                                                      \
    }

static const struct sign header_signs[] = {
    SIGN("x-goog-if-*", PRECONDITION),                /* Google Cloud Storage */
    SIGN("x-ms-blob-condition-*", PRECONDITION),      /* Azure's append blobs */
    SIGN("x-ms-if-*", PRECONDITION),                  /* Azure's tags and sequence numbers */
    SIGN("x-amz-if-match-*", PRECONDITION),           /* S3's conditional deletes */
    SIGN("x-amz-write-offset-bytes", PRECONDITION),   /* S3's appends */
    SIGN("*-forbid-overwrite", PRECONDITION, "true"), /* Alibaba, Tencent */
    SIGN("overwrite", PRECONDITION, "f"),             /* WebDAV, RFC 4918 10.6 */
    SIGN("if", PRECONDITION),                         /* WebDAV, RFC 4918 10.4 */
    SIGN("if-schedule-tag-match", PRECONDITION),      /* CalDAV, RFC 6638 8.3 */
    SIGN("x-wp-nonce", 0),                            /* WordPress's serves for hours */
    SIGN("*nonce-str", NONCE),                        /* WeChat's name, as a header */
    SIGN("*nonce", NONCE),                            /* Alibaba's x-acs-signature-nonce */
};

/* The signs among the parameters of a query or a form. */
static const struct sign parameter_signs[] = {
    SIGN("comp", APPENDS, "appendblock"),              /* Azure */
    SIGN("comp", APPENDS, "snapshot"),                 /* Azure */
    SIGN("comp", PRECONDITION, "lease"),               /* Azure */
    SIGN("x-goog-if-*", PRECONDITION),                 /* Google Cloud Storage's signed URLs */
    SIGN("ifSource*", PRECONDITION),                   /* Google Cloud Storage */
    SIGN("ifGeneration*", PRECONDITION),               /* Google Cloud Storage */
    SIGN("ifMetageneration*", PRECONDITION),           /* Google Cloud Storage */
    SIGN("if_seq_no", PRECONDITION),                   /* Elasticsearch */
    SIGN("op_type", PRECONDITION, "create"),           /* Elasticsearch */
    SIGN("version_type", PRECONDITION, "external"),    /* Elasticsearch */
    SIGN("version_type", PRECONDITION, "external_gt"), /* Elasticsearch */
    SIGN("cas", PRECONDITION),                         /* Consul */
    SIGN("*annonce", 0),                               /* French for a notice */
    SIGN("nonce_str", NONCE),                          /* WeChat Pay */
    SIGN("nonceStr", NONCE),                           /* WeChat's SDK for pages */
    SIGN("_wpnonce", 0),                               /* WordPress's serves for hours */
    SIGN("*nonce", NONCE), /* OAuth 1, RFC 5849 3.3; Alibaba's SignatureNonce */
};

/* A registry or a repository may lie under any prefix, so each path begins with a star. */
static const struct {
    const char *path;
    const char *media_type; /* NULL: any. Empty: it has no body. */
    enum protocol_post post;
} protocol_posts[] = {
    {"*/git-upload-pack", "application/x-git-upload-pack-request", POST_READ},
    {"*/objects/batch", "application/vnd.git-lfs+json", POST_READ_IF_DOWNLOAD},
    {"*/-/npm/v1/security/advisories/bulk", NULL, POST_READ},
    {"*/-/npm/v1/security/audits", NULL, POST_READ},
    {"*/-/npm/v1/security/audits/quick", NULL, POST_READ},
    {"*/v2/*/blobs/uploads/", "", POST_REPEATABLE},
};

ALWAYS_INLINE bool name_fits(struct slice pattern, struct slice name)
{
    size_t fixed = pattern.len - 1;
    if (pattern.ptr[0] == '*')
        return name.len >= fixed && (name.ptr[name.len - 1] | 0x20) == pattern.ptr[fixed] &&
               slice_equal_nocase(slice_skip(name, name.len - fixed), slice_skip(pattern, 1));
    if (name.len < fixed || (name.ptr[0] | 0x20) != (pattern.ptr[0] | 0x20))
        return false;
    return pattern.ptr[fixed] == '*'
               ? slice_equal_nocase(slice_first(name, fixed), slice_first(pattern, fixed))
               : slice_equal_nocase(name, pattern);
}

/* The first sign that fits decides. */
ALWAYS_INLINE unsigned look_up(const struct sign *signs, size_t count, struct slice name,
                               struct slice value)
{
#pragma GCC unroll 16
    for (size_t i = 0; i < count; i++)
        if (name_fits(signs[i].name, name) &&
            (signs[i].value ? slice_is_nocase(value, signs[i].value) : value.len > 0))
            return signs[i].effect;
    return 0;
}

/* The server undoes the escapes, so they hide no sign. */
static unsigned effects_of_parameter(struct slice name, struct slice value)
{
    char name_room[MAX_SIGN_BYTES];
    char value_room[MAX_SIGN_BYTES];
    name = url_unescape(slice_skip(name, name.len - MIN(name.len, MAX_SIGN_BYTES)), name_room);
    value = url_unescape(slice_first(value, MAX_SIGN_BYTES), value_room);
    return look_up(parameter_signs, COUNT_OF(parameter_signs), name, value);
}

static unsigned effects_of_parameters(struct slice list, const char *separators)
{
    unsigned effects = 0;
    for (struct slice value, name; slice_next_item(&list, separators, &value);) {
        slice_cut(&value, '=', &name);
        effects |= effects_of_parameter(name, value);
    }
    return effects;
}

static unsigned effects_of_field(const struct field *field)
{
    switch (field->header) {
    case HEADER_IF_MATCH:
    case HEADER_IF_NONE_MATCH:
    case HEADER_IF_UNMODIFIED_SINCE:
        return PRECONDITION;
    case HEADER_DPOP: /* RFC 9449 11.1 */
        return NONCE;
    case HEADER_AUTHORIZATION:   /* OAuth 1, Digest (RFC 7616 3.4), Hawk, Akamai's EdgeGrid */
    case HEADER_SIGNATURE_INPUT: /* RFC 9421 2.3 */
    case HEADER_X_WSSE:
        return effects_of_parameters(field->value, ",; ") & NONCE;
    case HEADER_OTHER:
        return look_up(header_signs, COUNT_OF(header_signs), field->name, field->value);
    default:
        return 0;
    }
}

static enum protocol_post find_protocol_post(const struct request *request)
{
    struct slice path = slice_first(request->url.path, slice_find(request->url.path, "?"));
    for (size_t i = 0; i < COUNT_OF(protocol_posts); i++) {
        const char *type = protocol_posts[i].media_type;
        if (slice_glob(slice_of(protocol_posts[i].path), path) &&
            (!type || (*type ? request_has_media_type(request, type)
                             : !framing_has_content(request->framing))))
            return protocol_posts[i].post;
    }
    return POST_UNKNOWN;
}

/* Elasticsearch's path for `op_type=create`. */
static bool creates_document(const struct request *request)
{
    struct slice path = slice_first(request->url.path, slice_find(request->url.path, "?"));
    return slice_glob(SLICE("*/_create/*"), path) || slice_glob(SLICE("*/_create"), path);
}

struct effects effects_of(const struct request *request)
{
    struct slice query = path_query(request->url.path);
    unsigned effects = query.len ? effects_of_parameters(query, "&") : 0;
    FOR_EACH_FIELD (field, &request->head)
        effects |= effects_of_field(field);
    bool is_put = request_method_is(request, "PUT");
    return (struct effects){
        .appends = is_put && (effects & APPENDS),
        .has_precondition = (effects & PRECONDITION) || (is_put && creates_document(request)),
        .has_nonce = effects & NONCE,
        .post = request_method_is(request, "POST") ? find_protocol_post(request) : POST_UNKNOWN,
    };
}

bool request_has_media_type(const struct request *request, const char *type)
{
    struct slice value = head_value(&request->head, HEADER_CONTENT_TYPE);
    return slice_is_nocase(slice_trim(slice_first(value, slice_find(value, ";"))), type);
}

struct slice media_type_parameter(struct slice content_type, const char *prefix)
{
    for (struct slice item; slice_next_item(&content_type, ";", &item);)
        if (slice_consume(&item, prefix))
            return slice_consume(&item, "\"") ? slice_first(item, slice_find(item, "\"")) : item;
    return SLICE("");
}

bool body_may_hold_nonce(const struct request *request)
{
    return request->framing.length <= MAX_INSPECTED_BYTES &&
           request_has_media_type(request, "application/x-www-form-urlencoded");
}

void form_scan_add(struct form_scan *scan, struct slice bytes)
{
    for (size_t i = 0; i < bytes.len; i++) {
        if (bytes.ptr[i] == '&') {
            scan->is_in_value = false;
            scan->length = 0;
        } else if (scan->is_in_value) {
            /* A name counts at the first byte of its value. */
            scan->has_nonce |=
                scan->length && effects_of_parameter((struct slice){scan->name, scan->length},
                                                     slice_skip(bytes, i)) == NONCE;
            scan->length = 0;
        } else if (bytes.ptr[i] == '=') {
            scan->is_in_value = true;
        } else {
            if (scan->length == sizeof scan->name)
                memmove(scan->name, scan->name + 1, --scan->length);
            scan->name[scan->length++] = bytes.ptr[i];
        }
    }
}
