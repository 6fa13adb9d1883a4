#include "retryd/http/resume.h"

#include <inttypes.h>
#include <string.h>

enum { OVERLAP_BYTES = 512 };

/* The part of the representation that a response carries. */
struct span {
    int64_t start;
    int64_t end;
    int64_t total;
};

static bool parse_offset(struct slice text, int64_t *offset)
{
    return slice_to_number(text, offset) && *offset < FOREVER_MS;
}

static bool parse_content_range(struct slice text, struct span *span)
{
    struct slice first;
    struct slice last;
    if (!slice_consume(&text, "bytes ") || !slice_cut(&text, '-', &first) ||
        !slice_cut(&text, '/', &last) || !parse_offset(first, &span->start) ||
        !parse_offset(last, &span->end) || span->end < span->start)
        return false;
    span->end++;
    span->total = LENGTH_UNKNOWN;
    return slice_is(text, "*") || (parse_offset(text, &span->total) && span->end <= span->total);
}

static bool read_span(const struct head *response, struct framing framing, struct span *span)
{
    int64_t length = framing.kind == FRAMING_LENGTH ? framing.length : LENGTH_UNKNOWN;
    *span = (struct span){0, length, length};
    if (response->status == 200)
        return true;
    /* A multipart answer has no Content-Range of its own, and so fails here. */
    return response->status == 206 && head_count(response, HEADER_CONTENT_RANGE) == 1 &&
           parse_content_range(head_value(response, HEADER_CONTENT_RANGE), span) &&
           (length == LENGTH_UNKNOWN || length == span->end - span->start);
}

/* Follows RFC 9110 8.8.3, but also accepts an ETag without quotes, as some servers send it. */
static bool is_strong_etag(struct slice etag)
{
    if (etag.len > 2 && etag.ptr[0] == '"')
        return etag.ptr[etag.len - 1] == '"';
    return slice_find(etag, "\" \t") == etag.len && !slice_consume(&etag, "W/");
}

/* Dates are read leniently, but in If-Range a quote or a `W/` would make one an entity tag. */
static bool is_plain_date(struct slice date)
{
    return slice_find(date, "\"/") == date.len;
}

/* The strong ETag, or with no ETag at all, Last-Modified. Empty unless there is exactly one. */
static struct slice validator_of(const struct head *response)
{
    enum header header = head_find(response, HEADER_ETAG) ? HEADER_ETAG : HEADER_LAST_MODIFIED;
    struct slice value = head_value(response, header);
    bool is_usable = head_count(response, header) == 1 &&
                     (header == HEADER_ETAG ? is_strong_etag(value) : is_plain_date(value));
    return is_usable ? value : SLICE("");
}

/* RFC 9110 8.8.2.2: a file that has just been written may change again within the same second. */
static bool date_is_strong(const struct head *response)
{
    int64_t modified_ms = head_date_ms(response, HEADER_LAST_MODIFIED);
    return modified_ms >= 0 && head_date_ms(response, HEADER_DATE) - modified_ms >= MINUTE_MS;
}

static char *list_encodings(const struct head *response)
{
    struct buffer list = {0};
    FOR_EACH_FIELD (field, response) {
        if (field->header != HEADER_CONTENT_ENCODING)
            continue;
        struct slice rest = field->value;
        struct slice coding;
        while (slice_next_item(&rest, ",", &coding))
            if (!slice_is_nocase(coding, "identity"))
                buffer_printf(&list, "%.*s,", SLICE_ARG(coding));
    }
    return buffer_take_text(&list);
}

static bool has_encodings(const struct head *response, const char *expected)
{
    char *list = list_encodings(response);
    bool is_same = strcasecmp(list, expected) == 0;
    free(list);
    return is_same;
}

/* Whether the field belongs to one version of a body, so that it must not stand before another. */
static bool describes_body(const struct field *field)
{
    static const char *const names[] = {"content-md5",        "digest",
                                        "content-digest",     "repr-digest",
                                        "content-location",   "docker-content-digest",
                                        "x-goog-hash",        "x-goog-generation",
                                        "x-amz-version-id",   "x-ms-version-id",
                                        "content-disposition"};
    struct slice name = field->name;
    for (size_t i = 0; i < COUNT_OF(names) && !field->header; i++)
        if (slice_is_nocase(name, names[i]))
            return true;
    return field->header == HEADER_CONTENT_TYPE || field->header == HEADER_CONTENT_RANGE ||
           field->header == HEADER_ETAG || field->header == HEADER_LAST_MODIFIED ||
           slice_consume(&name, "x-amz-checksum-") || slice_consume(&name, "x-checksum-");
}

/* The fields' hashes are added up, since their order and the case of their names may differ. */
static char *likeness_of(const struct head *response)
{
    uint64_t sum = 0;
    FOR_EACH_FIELD (field, response)
        if (describes_body(field))
            sum += slice_hash(field->value, field->header + (field->name.len << 8));
    return xformat("%d %" PRIx64, response->status, sum);
}

static enum resume_way way_by_validator(const struct response *response, struct span *span)
{
    const struct head *head = &response->head;
    /* Announced trailers, such as a checksum, belong to one whole answer. */
    if (validator_of(head).len == 0 || head_find(head, HEADER_TRAILER) ||
        !read_span(head, response->framing, span))
        return RESUME_NEVER;
    if (head_find(head, HEADER_ETAG))
        return RESUME_BY_ETAG;
    /* A date does not tell one encoding of a file from another. */
    char *encoding = list_encodings(head);
    bool is_plain = !*encoding;
    free(encoding);
    return is_plain && response->framing.kind == FRAMING_LENGTH && span->total != LENGTH_UNKNOWN &&
                   date_is_strong(head)
               ? RESUME_BY_DATE
               : RESUME_NEVER;
}

void resume_init(struct resume *resume, const struct response *response, unsigned ways)
{
    const struct head *head = &response->head;
    struct span span;
    enum resume_way way = way_by_validator(response, &span);
    int64_t length =
        response->framing.kind == FRAMING_LENGTH ? response->framing.length : LENGTH_UNKNOWN;
    bool is_by_date = way == RESUME_BY_DATE;
    if (way && (ways >> way & 1))
        *resume = (struct resume){way,
                                  slice_dup(validator_of(head)),
                                  list_encodings(head),
                                  span.start,
                                  span.end,
                                  span.total,
                                  .wants_overlap = is_by_date,
                                  .prefix = is_by_date && span.start == 0 ? prefix_new() : NULL};
    else if ((ways >> RESUME_BY_PREFIX & 1) && head->status / 100 == 2)
        *resume = (struct resume){RESUME_BY_PREFIX,
                                  likeness_of(head),
                                  list_encodings(head),
                                  0,
                                  length,
                                  length,
                                  .without_range = true,
                                  .prefix = prefix_new(),
                                  .ends_with_connection = response->framing.kind == FRAMING_CLOSE};
    else
        *resume = (struct resume){RESUME_NEVER};
}

void resume_fini(struct resume *resume)
{
    recycle(resume->validator);
    recycle(resume->encoding);
    buffer_clear(&resume->tail);
    prefix_free(resume->prefix);
    *resume = (struct resume){0};
}

static int64_t first_wanted(const struct resume *resume)
{
    return resume->next - (resume->wants_overlap ? (int64_t)resume->tail.len : 0);
}

struct short_text resume_range(const struct resume *resume)
{
    struct short_text range;
    char *end = stpcpy(digits_write(stpcpy(range.text, "bytes="), first_wanted(resume)), "-");
    /* After the last byte there is no range left to name, and one that ends before it starts is
     * invalid (RFC 9110 14.1.1). */
    if (resume->end != resume->total && resume->next < resume->end)
        digits_write(end, resume->end - 1);
    return range;
}

/* A 206 may omit Content-Encoding (RFC 9110 15.3.7), but its bytes may also be unencoded. */
static bool omits_encoding(const struct resume *resume, const struct head *response)
{
    return response->status == 206 && *resume->encoding &&
           !head_find(response, HEADER_CONTENT_ENCODING);
}

static const char *find_misfit(const struct resume *resume, const struct head *response,
                               struct framing framing, struct span *span)
{
    bool by_date = resume->way == RESUME_BY_DATE;
    if (!read_span(response, framing, span))
        return "the upstream did not send the rest";
    if (!slice_is(validator_of(response), resume->validator) ||
        by_date == (head_find(response, HEADER_ETAG) != NULL))
        return by_date ? "Last-Modified has changed" : "the ETag has changed";
    if (!has_encodings(response, resume->encoding) &&
        (!omits_encoding(resume, response) || resume->without_range))
        return "the Content-Encoding has changed";
    if (response->status == 206 && span->start != first_wanted(resume))
        return "the upstream sent another range than was asked for";
    if (span->total != LENGTH_UNKNOWN &&
        (resume->total == LENGTH_UNKNOWN ? span->total < MAX(resume->next, resume->end)
                                         : span->total != resume->total))
        return "the total length has changed";
    bool ends_visibly = response->status == 200 && framing.kind == FRAMING_CHUNKED;
    if (resume->end == LENGTH_UNKNOWN && span->total == LENGTH_UNKNOWN && !ends_visibly)
        return "the upstream does not say where the body ends";
    if (by_date && span->total == LENGTH_UNKNOWN)
        return "the upstream does not say how long the whole is";
    if (by_date && response->status == 200 && !resume->prefix)
        return "the upstream sent a whole body for a part, and has no ETag";
    return NULL;
}

static enum resume_fit accept_range(struct resume *resume, struct rejoin *rejoin,
                                    const struct head *response, struct framing framing,
                                    const char **why)
{
    /* The server may take no ranges, or a body of unknown length may have been cut after its very
     * last byte. Only a whole answer with the same validator proves that. */
    if (response->status == 416 && !resume->without_range) {
        resume->without_range = true;
        *why = "the upstream refused the range";
        return RESUME_ASK_AGAIN;
    }
    struct span span;
    *why = find_misfit(resume, response, framing, &span);
    if (*why)
        return RESUME_MISFITS;
    if (omits_encoding(resume, response) && !resume->wants_overlap) {
        resume->wants_overlap = resume->tail.len == OVERLAP_BYTES;
        resume->without_range = !resume->wants_overlap;
        *why = "the upstream did not say how the rest is encoded";
        return RESUME_ASK_AGAIN;
    }
    *rejoin = (struct rejoin){true, resume->next - span.start,
                              resume->prefix && span.start == 0 ? prefix_new() : NULL};
    if (resume->end == LENGTH_UNKNOWN)
        resume->end = resume->total = span.total;
    return RESUME_FITS;
}

static const char *find_unlikeness(const struct resume *resume, const struct response *response)
{
    struct framing framing = response->framing;
    char *likeness = likeness_of(&response->head);
    bool is_alike = same_text(likeness, resume->validator);
    free(likeness);
    if (!is_alike || !has_encodings(&response->head, resume->encoding))
        return "a new copy had another status, type or version";
    if (resume->end != LENGTH_UNKNOWN &&
        (framing.kind != FRAMING_LENGTH || framing.length != resume->end))
        return "a new copy had another length";
    return framing.kind == FRAMING_CLOSE && !resume->ends_with_connection
               ? "a new copy does not say where it ends"
               : NULL;
}

enum resume_fit resume_accept(struct resume *resume, struct rejoin *rejoin,
                              const struct response *response, const char **why)
{
    if (resume->way != RESUME_BY_PREFIX)
        return accept_range(resume, rejoin, &response->head, response->framing, why);
    *why = find_unlikeness(resume, response);
    if (*why)
        return RESUME_MISFITS;
    *rejoin = (struct rejoin){true, resume->next, prefix_new()};
    return RESUME_FITS;
}

void rejoin_fini(struct rejoin *rejoin)
{
    prefix_free(rejoin->prefix);
    *rejoin = (struct rejoin){0};
}

/* Compares repeated bytes with the tail. They begin `skip` bytes before the tail's end. */
static bool matches_tail(const struct resume *resume, size_t skip, struct slice bytes)
{
    struct slice tail = buffer_slice(&resume->tail);
    bytes = slice_skip(bytes, skip - MIN(skip, tail.len));
    tail = slice_skip(tail, tail.len - MIN(skip, tail.len));
    return slice_equal(bytes, slice_first(tail, bytes.len));
}

bool resume_skip(const struct resume *resume, struct rejoin *rejoin, struct slice bytes)
{
    if (rejoin->prefix)
        prefix_add(rejoin->prefix, bytes);
    bool is_same = rejoin->prefix ? !prefix_differs(rejoin->prefix, resume->prefix)
                                  : matches_tail(resume, (size_t)rejoin->skip, bytes);
    rejoin->skip -= is_same ? (int64_t)bytes.len : 0;
    return is_same;
}

/* ---- What the client gets ---- */

bool resume_reads_body(const struct resume *resume)
{
    return resume->way && (resume->way != RESUME_BY_ETAG || *resume->encoding);
}

static void extend_tail(struct buffer *tail, struct slice bytes)
{
    buffer_add(tail, slice_skip(bytes, bytes.len - MIN(bytes.len, OVERLAP_BYTES)));
    buffer_drop(tail, tail->len - MIN(tail->len, OVERLAP_BYTES));
}

struct slice resume_deliver(struct resume *resume, struct slice bytes)
{
    if (!resume->way)
        return bytes;
    if (resume->end != LENGTH_UNKNOWN)
        bytes = slice_first(bytes, (size_t)(resume->end - resume->next));
    resume->next += (int64_t)bytes.len;
    if (resume->prefix)
        prefix_add(resume->prefix, bytes);
    if (resume->way != RESUME_BY_PREFIX && resume_reads_body(resume))
        extend_tail(&resume->tail, bytes);
    return bytes;
}

bool resume_is_short(const struct resume *resume)
{
    return resume->way && resume->next < resume->end;
}
