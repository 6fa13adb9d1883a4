/* Reads one entry of a HAR file, as browsers and test tools save it. */
#include "recording_private.h"

#include "retryd/base/file.h"
#include "retryd/base/units.h"
#include "retryd/classify/effects.h"
#include "retryd/http/fields.h"
#include "retryd/http/target.h"

#include <event2/http.h>
#include <iconv.h>
#include <openssl/evp.h>
#include <sys/stat.h>

enum { MAX_HEAD_BYTES = 256 * 1024 };

static struct slice text_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_string(value)
               ? (struct slice){json_string_value(value), json_string_length(value)}
               : SLICE("");
}

static struct slice header_at(const json_t *message, const char *name)
{
    const json_t *header = NULL;
    size_t at = 0;
    json_array_foreach (json_object_get(message, "headers"), at, header)
        if (slice_is_nocase(text_at(header, "name"), name))
            return text_at(header, "value");
    return SLICE("");
}

/* ---- Bodies ---- */

static const char *decode_base64(struct slice text, struct buffer *out)
{
    EVP_ENCODE_CTX *decoder = must(EVP_ENCODE_CTX_new());
    unsigned char *place = (unsigned char *)buffer_reserve(out, text.len + 3);
    int count = 0;
    int last = 0;
    EVP_DecodeInit(decoder);
    bool is_sound = EVP_DecodeUpdate(decoder, place, &count, (const unsigned char *)text.ptr,
                                     (int)text.len) >= 0 &&
                    EVP_DecodeFinal(decoder, place + count, &last) >= 0 &&
                    slice_find(text, "-") == text.len;
    EVP_ENCODE_CTX_free(decoder);
    out->len += is_sound ? (size_t)(count + last) : 0;
    return is_sound ? NULL : "its body is not valid base64";
}

const char *har_read_text(const json_t *content, struct buffer *out)
{
    if (slice_is(text_at(content, "encoding"), "base64") ||
        slice_is(text_at(content, "_encoding"), "base64"))
        return decode_base64(text_at(content, "text"), out);
    buffer_add(out, text_at(content, "text"));
    return NULL;
}

/* Playwright can put a body in a file of its own, beside the HAR. */
static const char *read_content(const json_t *content, const char *folder, struct buffer *out)
{
    struct slice file = text_at(content, "_file");
    const char *why = har_read_text(content, out);
    if (why || file.len == 0 || out->len)
        return why;
    char *path = xformat("%s/%s", folder, file.ptr);
    struct stat status;
    bool is_file = !strchr(file.ptr, '/') && stat(path, &status) == 0 && S_ISREG(status.st_mode);
    const char *error = is_file ? file_read(path, out) : NULL;
    free(path);
    if (error == file_too_costly)
        return file_too_costly;
    return is_file && !error
               ? NULL
               : "its _file cannot be read from beside the HAR, or is larger than 4MiB";
}

static void add_escaped(struct slice text, struct buffer *out)
{
    char *escaped = must(evhttp_uriencode(text.ptr, (ev_ssize_t)text.len, 0));
    buffer_add_text(out, escaped);
    free(escaped);
}

/* A form may be saved as its parameters alone. */
static void read_form(const json_t *post, struct buffer *out)
{
    const json_t *parameter = NULL;
    size_t at = 0;
    json_array_foreach (json_object_get(post, "params"), at, parameter) {
        buffer_add_text(out, at ? "&" : "");
        add_escaped(text_at(parameter, "name"), out);
        buffer_add_text(out, "=");
        add_escaped(text_at(parameter, "value"), out);
    }
}

/* Whether there was a body, and it was not saved. Nobody reads that of a redirect. */
static bool lacks_content(const json_t *response, int status)
{
    const json_t *content = json_object_get(response, "content");
    const json_t *size = json_object_get(content, "size");
    struct slice length = header_at(response, "content-length");
    if (status == 204 || status / 100 == 3 || text_at(content, "text").len ||
        text_at(content, "_file").len)
        return false;
    if (json_number_value(size) > 0)
        return true;
    if (length.len)
        return !slice_is(length, "0") &&
               (json_number_value(size) < 0 || !header_at(response, "content-encoding").len);
    return json_number_value(size) < 0 && !json_object_get(content, "text");
}

/* A HAR file has text in UTF-8, whatever it was sent in. Browsers read ISO-8859-1 as windows-1252.
 */
static const char *restore_charset(struct slice content_type, struct buffer *body)
{
    struct slice charset = media_type_parameter(content_type, "charset=");
    if (body->len == 0 || charset.len == 0 || slice_is_nocase(charset, "utf-8") ||
        slice_is_nocase(charset, "utf8"))
        return NULL;
    char *name =
        slice_dup(slice_is_nocase(charset, "iso-8859-1") ? SLICE("windows-1252") : charset);
    iconv_t converter = iconv_open(name, "UTF-8");
    free(name);
    /* A browser takes a charset that it does not know for UTF-8, too. */
    if ((intptr_t)converter == -1)
        return NULL;
    struct buffer restored = {0};
    size_t room = 4 * body->len + 4;
    char *from = (char *)buffer_slice(body).ptr;
    char *to = buffer_reserve(&restored, room);
    restored.len = room;
    bool is_done = iconv(converter, &from, &(size_t){body->len}, &to, &room) != (size_t)-1;
    iconv_close(converter);
    restored.len -= room;
    buffer_clear(body);
    *body = restored;
    return is_done ? NULL : "its text does not fit its charset";
}

/* ---- Heads ---- */

/* Some tools join all Set-Cookie values with newlines. Other control bytes become spaces. */
static size_t add_lines(struct slice name, struct slice rest, struct fields *fields)
{
    size_t count = 0;
    for (bool has_more = true; has_more; count++) {
        struct slice line;
        has_more = slice_cut(&rest, '\n', &line);
        char *value = slice_dup(line);
        for (size_t i = 0; i < line.len; i++)
            if (has_control_character((struct slice){&value[i], 1}))
                value[i] = ' ';
        fields_add(fields, name, slice_trim((struct slice){value, line.len}));
        free(value);
    }
    return count;
}

/* Content-Encoding is dropped, as a HAR has decoded bodies unless `_isEncoded` is set. */
static const char *read_fields(const json_t *message, bool keeps_length, struct fields *fields)
{
    bool is_encoded =
        json_is_true(json_object_get(json_object_get(message, "content"), "_isEncoded"));
    const json_t *header = NULL;
    size_t at = 0;
    size_t count = 0;
    json_array_foreach (json_object_get(message, "headers"), at, header) {
        struct slice name = text_at(header, "name");
        enum header known = header_named(name);
        if (is_token(name) && (known != HEADER_CONTENT_LENGTH || keeps_length) &&
            known != HEADER_TRAILER && !header_is_hop_by_hop(known) &&
            (known != HEADER_CONTENT_ENCODING || is_encoded))
            count += add_lines(name, text_at(header, "value"), fields);
    }
    return count >= MAX_FIELDS || fields_packed(fields).len > MAX_HEAD_BYTES
               ? "it has 1000 headers or more, or over 256KiB of them"
               : NULL;
}

static struct blob *trailers_of(const json_t *response)
{
    struct fields fields = {0};
    const json_t *field = NULL;
    size_t at = 0;
    json_array_foreach (json_object_get(response, "_trailers"), at, field)
        if (at < MAX_FIELDS && is_token(text_at(field, "name")) &&
            header_may_trail(header_named(text_at(field, "name"))))
            add_lines(text_at(field, "name"), text_at(field, "value"), &fields);
    struct blob *packed = blob_new(fields_packed(&fields));
    fields_clear(&fields);
    return packed;
}

static struct digests digests_at(const json_t *request)
{
    struct digests digests = {0};
    const json_t *digest = NULL;
    size_t at = 0;
    json_array_foreach (json_object_get(request, "_digests"), at, digest)
        digests_add(&digests, (uint32_t)json_integer_value(digest));
    return digests;
}

/* ---- The entry ---- */

struct reading {
    const json_t *request, *response;
    int status;
    struct url url;
    struct fields asked, head;
    struct buffer sent, body;
};

static const char *read_parts(struct reading *reading, const struct har_source *source)
{
    const json_t *post = json_object_get(reading->request, "postData");
    const json_t *content = json_object_get(reading->response, "content");
    bool answers_head = slice_is(text_at(reading->request, "method"), "HEAD");
    if (!answers_head && lacks_content(reading->response, reading->status))
        return "it was saved without its content";
    const char *why = url_parse_target(text_at(reading->request, "url"), &reading->url);
    why = why ? why : read_fields(reading->request, false, &reading->asked);
    why = why ? why : read_fields(reading->response, answers_head, &reading->head);
    why = why ? why : read_content(post, source->folder, &reading->sent);
    why = why ? why : read_content(content, source->folder, &reading->body);
    if (reading->sent.len == 0)
        read_form(post, &reading->sent);
    if (reading->status == 304 && reading->body.len &&
        !fields_find(fields_packed(&reading->head), SLICE("content-type")).ptr)
        add_lines(SLICE("Content-Type"), text_at(content, "mimeType"), &reading->head);
    bool was_decoded =
        !source->is_ours && text_at(content, "text").len && !text_at(content, "encoding").len;
    struct slice type = fields_find(fields_packed(&reading->head), SLICE("content-type"));
    return why || !was_decoded ? why : restore_charset(type, &reading->body);
}

static void add_answer(struct recording *recording, const struct reading *reading, int status)
{
    const json_t *request = reading->request;
    struct slice phrase =
        status == reading->status ? text_at(reading->response, "statusText") : SLICE("OK");
    json_int_t open_ms = json_integer_value(json_object_get(reading->response, "_leftAfter"));
    struct content_format format = {text_at(json_object_get(request, "postData"), "mimeType"),
                                    header_at(request, "content-encoding"),
                                    header_at(request, GRPC_ENCODING),
                                    header_at(request, CONNECT_ENCODING)};
    recording_add(
        recording,
        &(struct recorded_request){text_at(request, "method"), &reading->url, format,
                                   buffer_slice(&reading->sent), status == 304},
        (struct recorded_answer){
            status, blob_new(has_control_character(phrase) ? SLICE("") : phrase),
            blob_new(fields_packed(&reading->head)),
            blob_new(status == 304 ? SLICE("") : buffer_slice(&reading->body)), digests_at(request),
            variant_of(fields_packed(&reading->asked), status, fields_packed(&reading->head)),
            MIN(MAX(open_ms, 0), HOUR_MS), trailers_of(reading->response)});
}

const char *har_read_entry(struct recording *recording, const json_t *entry,
                           const struct har_source *source)
{
    struct reading reading = {json_object_get(entry, "request"),
                              json_object_get(entry, "response")};
    const json_t *status = json_object_get(reading.response, "status");
    struct slice target = text_at(reading.request, "url");
    if (!is_token(text_at(reading.request, "method")) || target.len == 0)
        return "it has no request.method or no request.url";
    if (!json_is_integer(status) || json_integer_value(status) > 999)
        return "it has no response.status";
    /* Browsers also list data: URLs, WebSockets, and requests that got no answer. */
    if (json_integer_value(status) < 200 || !slice_glob(SLICE("http*://*"), target) ||
        json_is_true(json_object_get(reading.response, "_isFromRetryd")))
        return NULL;
    if (source->is_ours && text_at(reading.response, "_error").len)
        return "it was saved without its content";
    reading.status = (int)json_integer_value(status);
    const char *why = read_parts(&reading, source);
    if (!why)
        add_answer(recording, &reading, reading.status);
    /* A browser saves the body from its cache with a 304. */
    if (!why && reading.status == 304 && reading.body.len)
        add_answer(recording, &reading, 200);
    fields_clear(&reading.asked);
    fields_clear(&reading.head);
    buffer_clear(&reading.sent);
    buffer_clear(&reading.body);
    return why;
}
