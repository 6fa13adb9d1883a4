#include "har_entry.h"

#include "retryd/classify/safe_posts.h"
#include "retryd/rig/content_coding.h"
#include "retryd/rig/frames.h"
#include "retryd/rig/redact.h"

#include <openssl/evp.h>

static json_t *json_from_slice(struct slice text)
{
    char *copy = slice_dup(text);
    json_t *json = json_from_text(copy);
    free(copy);
    return json;
}

/* Releases `text`. */
static json_t *json_from_blob(struct blob *text)
{
    json_t *json = json_from_slice(blob_slice(text));
    blob_release(text);
    return json;
}

static void add_digests(json_t *request, const struct digests *digests)
{
    if (digests->count && !json_object_get(request, "_digests"))
        json_object_set_new(request, "_digests", json_array());
    for (size_t i = 0; i < digests->count; i++)
        json_array_append_new(json_object_get(request, "_digests"),
                              json_integer(digests->items[i]));
}

/* ---- Heads ---- */

static void add_field(json_t *list, struct redaction how, const struct field *field)
{
    json_array_append_new(list,
                          json_pack("{so so}", "name", json_from_slice(field->name), "value",
                                    json_from_blob(redact_field(how, field->name, field->value))));
}

static json_t *headers_of(struct redaction how, const struct head *head)
{
    json_t *list = json_array();
    FOR_EACH_FIELD (field, head)
        add_field(list, how, field);
    return list;
}

static json_t *parameters_of(struct slice url)
{
    json_t *list = json_array();
    struct slice rest = path_query(url);
    for (struct slice value, name; slice_next_item(&rest, "&", &value);) {
        slice_cut(&value, '=', &name);
        json_array_append_new(list, json_pack("{so so}", "name", json_from_slice(name), "value",
                                              json_from_slice(value)));
    }
    return list;
}

static json_t *message_of(struct redaction how, const struct head *head, int64_t body_bytes)
{
    return json_pack("{so s[] so si sI}", "httpVersion",
                     json_sprintf("HTTP/%s", head_version(head)), "cookies", "headers",
                     headers_of(how, head), "headersSize", -1, "bodySize", (json_int_t)body_bytes);
}

/* A replay must tell apart two users whose answers vary by a header that is redacted. */
static void note_varying_secrets(struct redaction how, const struct head *request,
                                 const struct head *response, struct digests *digests)
{
    struct slice names = head_value_named(response, "vary");
    for (struct slice name; slice_next_item(&names, ",", &name);) {
        char *text = slice_dup(name);
        struct slice value = head_value_named(request, text);
        const char *space = slice_find_last(value, ' ');
        struct slice token = space ? slice_skip(value, (size_t)(space + 1 - value.ptr)) : value;
        if (header_is_secret(how.names, name) && value_is_unguessable(token) &&
            !slice_is_nocase(slice_first(value, strlen("basic ")), "basic "))
            digests_add(digests, digest_of(value));
        free(text);
    }
}

static json_t *request_of(struct redaction how, const struct request *request,
                          const struct response *response)
{
    struct framing framing = request->framing;
    json_t *json =
        message_of(how, &request->head, framing.kind == FRAMING_CHUNKED ? -1 : framing.length);
    struct buffer text = {0};
    struct slice authority = request->url.authority;
    bool is_host = !host_port_parse(authority, NO_PORT, &(struct host_port){0});
    buffer_add_text(&text, request->url.tls ? "https://" : "http://");
    if (is_host)
        buffer_add(&text, authority);
    else
        buffer_add_text(&text, host_port_format(&request->url.host_port).text);
    request_write_target(request, &text);
    struct digests digests = {0};
    struct blob *url =
        redact_url((struct redaction){how.names, .digests = &digests}, buffer_slice(&text));
    if (response)
        note_varying_secrets(how, &request->head, &response->head, &digests);
    add_digests(json, &digests);
    buffer_clear(&text);
    json_object_set_new(json, "method", json_from_slice(request->head.method));
    json_object_set_new(json, "queryString", parameters_of(blob_slice(url)));
    json_object_set_new(json, "url", json_from_blob(url));
    return json;
}

static json_t *response_of(struct redaction how, const struct response *response)
{
    const struct head *head = response ? &response->head : &(struct head){.minor_version = 1};
    json_t *json = message_of(how, head, 0);
    json_object_update_new(
        json, json_pack("{si so s{so ss si} so}", "status", head->status, "statusText",
                        json_from_slice(head->phrase), "content", "mimeType",
                        json_from_slice(head_value(head, HEADER_CONTENT_TYPE)), "text", "", "size",
                        0, "redirectURL",
                        json_from_blob(redact_url(how, head_value(head, HEADER_LOCATION)))));
    return json;
}

json_t *har_entry_begin(const struct order *order, const struct response *response, int64_t head_ms)
{
    struct redaction how = {&order->config->proxy.secret_names};
    json_int_t whole_ms = clock_now_ms() - order->started_ms;
    json_int_t wait_ms = response ? head_ms - order->started_ms : whole_ms;
    return must(json_pack("{ss sI so so s{} s{si sI sI} ss* ss*}", "startedDateTime",
                          clock_format(order->record->unix_ms).text, "time", whole_ms, "request",
                          request_of(how, order->request, response), "response",
                          response_of(how, response), "cache", "timings", "send", 0, "wait",
                          wait_ms, "receive", whole_ms - wait_ms, "_shard", order->shard,
                          "_injected", order->record->injected));
}

void har_entry_add_trailers(json_t *entry, const struct secret_names *names, struct slice packed)
{
    json_t *list = json_array();
    for (struct field field; fields_next(&packed, &field);)
        add_field(list, (struct redaction){names}, &field);
    json_object_set_new(json_object_get(entry, "response"), "_trailers", list);
}

/* ---- Bodies ---- */

/* The values of all headers of that name, between commas. The caller frees it. */
static char *header_of(const json_t *message, const char *name)
{
    struct buffer values = {0};
    const json_t *header = NULL;
    size_t at = 0;
    json_array_foreach (json_object_get(message, "headers"), at, header)
        if (slice_is_nocase(slice_of(json_text_or_empty(header, "name")), name))
            buffer_printf(&values, "%s%s", values.len ? ", " : "",
                          json_text_or_empty(header, "value"));
    return buffer_take_text(&values);
}

/* Stores text as it is. Other bytes go in base64, and the member named `marker` says so. */
static json_t *content_of(const char *type, struct slice bytes, const char *marker)
{
    json_t *content = json_pack("{ss}", "mimeType", type);
    json_t *text = memchr(bytes.ptr, '\0', bytes.len) ? NULL : json_stringn(bytes.ptr, bytes.len);
    if (!text) {
        char *encoded = xmalloc(bytes.len / 3 * 4 + 5);
        EVP_EncodeBlock((unsigned char *)encoded, (const unsigned char *)bytes.ptr, (int)bytes.len);
        text = json_string_nocheck(encoded);
        free(encoded);
        json_object_set_new(content, marker, json_string("base64"));
    }
    json_object_set_new(content, "text", text);
    return content;
}

/* Whether the body is UTF-16 or UTF-32, in which the redactor would find no secrets. */
static bool is_wide_text(const char *type, struct slice bytes)
{
    bool is_marked = slice_consume(&bytes, "\xFF\xFE") || slice_consume(&bytes, "\xFE\xFF");
    return strcasestr(type, "utf-16") || strcasestr(type, "utf-32") ||
           (is_marked && (strcasestr(type, "json") || strcasestr(type, "xml")));
}

/* What is left of a credential that was cut may no longer look like one. */
static struct slice without_cut_word(struct slice body)
{
    enum { LONGEST_HARMLESS = 8 };
    static const byte_set in_token = {
        ['a' ... 'z'] = 1, ['A' ... 'Z'] = 1, ['0' ... '9'] = 1, ['-'] = 1,
        ['_'] = 1,         ['.'] = 1,         ['+'] = 1,         ['/'] = 1};
    size_t kept = body.len;
    while (kept && in_token[(unsigned char)body.ptr[kept - 1]])
        kept--;
    return body.len - kept > LONGEST_HARMLESS ? slice_first(body, kept) : body;
}

/* Returns NULL if the body cannot be read, and so may hide a secret. */
static struct blob *decoded_body(const json_t *message, const char *type, struct slice body,
                                 size_t most)
{
    char *codings = header_of(message, "content-encoding");
    char *grpc_coding = header_of(message, GRPC_ENCODING);
    char *connect_coding = header_of(message, CONNECT_ENCODING);
    struct content_format format = {slice_of(type), slice_of(codings), slice_of(grpc_coding),
                                    slice_of(connect_coding),
                                    json_object_get(message, "_leftAfter") != NULL};
    struct blob *decoded = content_decode(format, body, most);
    struct slice bytes = blob_slice(decoded);
    struct blob *result = !decoded || is_wide_text(type, bytes) ? NULL
                          : format.may_be_cut && frame_form_of(format.type) == NOT_FRAMED
                              ? blob_new(without_cut_word(bytes))
                              : blob_hold(decoded);
    blob_release(decoded);
    free(connect_coding);
    free(grpc_coding);
    free(codings);
    return result;
}

/* Adds the body, decoded and redacted. Returns false if it cannot be read. */
static bool add_body(json_t *entry, bool is_request, const struct secret_names *names,
                     struct slice body)
{
    json_t *message = json_object_get(entry, is_request ? "request" : "response");
    const char *url = json_string_value(json_object_get(json_object_get(entry, "request"), "url"));
    char *type = header_of(message, "content-type");
    struct blob *decoded = decoded_body(message, type, body,
                                        is_request ? MAX_INSPECTED_BYTES : MAX_RECORDED_BODY_BYTES);
    struct digests digests = {0};
    struct redaction how = {names, .digests = is_request ? &digests : NULL,
                            .is_of_secret_store = url_is_of_secret_store(names, slice_of(url))};
    struct blob *redacted = decoded ? redact_body(how, slice_of(type), blob_slice(decoded)) : NULL;
    bool is_readable = redacted != NULL;
    if (is_readable && !slice_equal(blob_slice(decoded), blob_slice(redacted)))
        json_object_set_new(message, "_isBodyRedacted", json_true());
    blob_release(decoded);
    add_digests(message, &digests);
    json_object_set_new(message, "bodySize", json_integer((json_int_t)body.len));
    if (is_readable) {
        json_t *content =
            content_of(type, blob_slice(redacted), is_request ? "_encoding" : "encoding");
        if (!is_request)
            json_object_set_new(content, "size",
                                json_integer((json_int_t)blob_slice(redacted).len));
        json_object_set_new(message, is_request ? "postData" : "content", content);
    }
    blob_release(redacted);
    free(type);
    return is_readable;
}

static const char unreadable[] =
    "the body could not be decoded, or decodes to too much, and so was not redacted";

void har_entry_add_request_body(json_t *entry, const struct secret_names *names, struct slice body)
{
    if (body.len && !add_body(entry, true, names, body))
        har_entry_omit_request_body(entry, unreadable);
}

void har_entry_note_leaving(json_t *entry, int64_t after_ms)
{
    json_object_update_new(json_object_get(entry, "response"),
                           json_pack("{sI ss}", "_leftAfter", (json_int_t)MAX(1, after_ms),
                                     "comment",
                                     "It is not whole: the app left while it was still open."));
}

void har_entry_add_response_body(json_t *entry, const struct secret_names *names, struct slice body)
{
    if (body.len && !add_body(entry, false, names, body))
        har_entry_omit_response_body(entry, unreadable);
}

void har_entry_omit_request_body(json_t *entry, const char *why)
{
    json_object_set_new(json_object_get(entry, "request"), "comment",
                        json_sprintf("It is not kept whole: %s.", why));
}

void har_entry_omit_response_body(json_t *entry, const char *why)
{
    json_t *response = json_object_get(entry, "response");
    json_object_set_new(response, "_error", json_string(why));
    json_object_del(json_object_get(response, "content"), "text");
    json_object_set_new(json_object_get(response, "content"), "size", json_integer(-1));
}

void har_entry_note_breaking(json_t *entry)
{
    json_object_update_new(json_object_get(entry, "response"),
                           json_pack("{si ss}", "status", 0, "statusText", ""));
}

void har_entry_note_own_answer(json_t *entry)
{
    json_object_set_new(json_object_get(entry, "response"), "_isFromRetryd", json_true());
}
