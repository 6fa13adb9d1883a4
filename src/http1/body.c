#include "retryd/http1/body.h"

#include <ctype.h>

enum {
    MAX_LINE_BYTES = 16 * 1024,
    MAX_OVERHEAD_BYTES = 64 * 1024,
    /* Room for a signature on every chunk, however small the chunk. */
    FREE_OVERHEAD_PER_CHUNK = 256,
};

#define MAX_BODY_BYTES (INT64_C(1) << 56)

static struct flaw read_length(const struct head *head, struct framing *framing)
{
    FOR_EACH_FIELD (field, head) {
        if (field->header != HEADER_CONTENT_LENGTH)
            continue;
        int64_t length = 0;
        if (!slice_to_number(field->value, &length) || length > MAX_BODY_BYTES)
            return BAD_MESSAGE("Content-Length is not a plain number of sensible size");
        if (framing->kind == FRAMING_LENGTH && length != framing->length)
            return BAD_MESSAGE("two Content-Length headers disagree");
        *framing = (struct framing){FRAMING_LENGTH, length};
    }
    return NO_FLAW;
}

static struct flaw read_framing(const struct head *head, struct framing *framing)
{
    size_t codings = head_count(head, HEADER_TRANSFER_ENCODING);
    if (codings == 0)
        return read_length(head, framing);
    if (head_find(head, HEADER_CONTENT_LENGTH))
        return BAD_MESSAGE("there is both Content-Length and Transfer-Encoding");
    if (head->minor_version == 0)
        return BAD_MESSAGE("HTTP/1.0 has no Transfer-Encoding");
    if (codings > 1 || !slice_is_nocase(head_value(head, HEADER_TRANSFER_ENCODING), "chunked"))
        return BAD_MESSAGE("Transfer-Encoding is something other than just chunked");
    framing->kind = FRAMING_CHUNKED;
    return NO_FLAW;
}

struct flaw framing_of_request(const struct head *head, struct framing *framing)
{
    *framing = (struct framing){.kind = FRAMING_NONE};
    return read_framing(head, framing);
}

struct flaw framing_of_response(const struct head *head, bool answers_head, struct framing *framing)
{
    *framing = (struct framing){.kind = FRAMING_NONE};
    if (head->status < 200 || head->status == 204)
        return NO_FLAW;
    /* Here a length frames nothing, but it is passed on, and so must be valid (RFC 9110 8.6). */
    if (answers_head || head->status == 304)
        return read_length(head, &(struct framing){.kind = FRAMING_NONE});
    framing->kind = FRAMING_CLOSE;
    return read_framing(head, framing);
}

void body_decoder_init(struct body_decoder *decoder, const struct head *head,
                       struct framing framing)
{
    *decoder = (struct body_decoder){
        .head = head,
        .kind = framing.kind,
        .state = framing.kind == FRAMING_CHUNKED ? BODY_CHUNK_SIZE : BODY_DATA,
        .remaining = framing.kind == FRAMING_CLOSE ? INT64_MAX : framing.length,
    };
    if (!framing_has_content(framing))
        decoder->state = BODY_WHOLE;
}

void body_decoder_fini(struct body_decoder *decoder)
{
    fields_clear(&decoder->trailers);
}

static void reject(struct body_decoder *decoder, const char *why)
{
    decoder->state = BODY_BAD;
    decoder->why = why;
}

static void forgive_a_response(struct body_decoder *decoder, const char *why)
{
    decoder->is_untidy = true;
    if (!decoder->head->status)
        reject(decoder, why);
}

static bool is_chunk_extension(struct slice text)
{
    return text.len == 0 || (text.ptr[0] == ';' && !has_control_character(text));
}

static void read_chunk_size(struct body_decoder *decoder, struct slice line)
{
    int64_t size = 0;
    size_t digits = 0;
    for (; digits < line.len && isxdigit((unsigned char)line.ptr[digits]); digits++) {
        int c = tolower((unsigned char)line.ptr[digits]);
        size = MIN(size * 16 + (isdigit(c) ? c - '0' : c - 'a' + 10), MAX_BODY_BYTES + 1);
    }
    decoder->overhead =
        MAX(0, decoder->overhead + (int64_t)line.len - FREE_OVERHEAD_PER_CHUNK - size);
    if (digits == 0 || size > MAX_BODY_BYTES ||
        !is_chunk_extension(slice_trim(slice_skip(line, digits)))) {
        reject(decoder, "a chunk size is not a hexadecimal number of sensible size");
    } else if (decoder->overhead > MAX_OVERHEAD_BYTES) {
        reject(decoder, "chunk extensions outweigh the data");
    } else {
        decoder->remaining = size;
        decoder->state = size ? BODY_DATA : BODY_TRAILERS;
    }
}

static void read_trailer(struct body_decoder *decoder, struct slice line)
{
    if (line.len == 0) {
        decoder->state = BODY_WHOLE;
        return;
    }
    struct field field;
    struct flaw flaw = field_parse(line, HEAD_REQUEST, &field);
    decoder->remaining += (int64_t)line.len + 2;
    if (decoder->remaining > MAX_TRAILER_BYTES)
        reject(decoder, "the trailers are larger than 32KiB");
    else if (flaw.status)
        forgive_a_response(decoder, flaw.why);
    else if (header_may_trail(field.header) && !head_names_hop(decoder->head, field.name))
        fields_add(&decoder->trailers, field.name, field.value);
}

/* Whether a bare LF may end this line. In a chunk extension, parsers disagree on that. After data
 * whose size line ended with CRLF, a bare LF means that the chunk is a byte short. */
static bool may_end_bare(const struct body_decoder *decoder, struct slice line)
{
    if (decoder->state == BODY_CHUNK_END)
        return decoder->line_was_bare;
    return decoder->state == BODY_TRAILERS || slice_find(line, ";") == line.len;
}

/* `line` lacks its LF. */
static void read_line(struct body_decoder *decoder, struct slice line)
{
    bool is_bare = line.len == 0 || line.ptr[line.len - 1] != '\r';
    if (is_bare)
        (may_end_bare(decoder, line) ? forgive_a_response : reject)(
            decoder, "a line of the chunked body ends with LF instead of CRLF");
    decoder->line_was_bare = is_bare;
    line.len -= !is_bare;
    if (decoder->state == BODY_CHUNK_SIZE)
        read_chunk_size(decoder, line);
    else if (decoder->state == BODY_TRAILERS)
        read_trailer(decoder, line);
    else if (decoder->state == BODY_CHUNK_END)
        decoder->state = BODY_CHUNK_SIZE;
}

/* False if the line is not all there yet. */
static bool decode_line(struct body_decoder *decoder, struct buffer *in)
{
    struct slice rest = slice_first(buffer_slice(in), MAX_LINE_BYTES);
    struct slice line;
    bool complete = slice_cut(&rest, '\n', &line);
    if (decoder->state == BODY_CHUNK_END &&
        !slice_equal(line, slice_first(SLICE("\r"), line.len))) {
        reject(decoder, "a chunk is longer than its size says");
    } else if (!complete) {
        if (line.len == MAX_LINE_BYTES)
            reject(decoder, "a chunk size or trailer line is longer than 16KiB");
    } else {
        read_line(decoder, line);
        buffer_drop(in, line.len + 1);
    }
    return complete;
}

void chunk_write(struct buffer *out, struct slice bytes)
{
    if (bytes.len == 0)
        return;
    buffer_printf(out, "%zx\r\n", bytes.len);
    buffer_add(out, bytes);
    buffer_add_text(out, "\r\n");
}

void chunk_write_last(struct buffer *out, const struct fields *trailers)
{
    buffer_add_text(out, "0\r\n");
    struct field field;
    for (struct slice rest = fields_packed(trailers); fields_next(&rest, &field);)
        field_write(out, field.name, field.value);
    buffer_add_text(out, "\r\n");
}

void body_decoder_skip(struct body_decoder *decoder, int64_t count)
{
    decoder->remaining -= count;
    if (decoder->remaining == 0)
        decoder->state = decoder->kind == FRAMING_CHUNKED ? BODY_CHUNK_END : BODY_WHOLE;
}

void body_decode(struct body_decoder *decoder, struct buffer *in, struct buffer *out)
{
    while (in->len && decoder->state != BODY_WHOLE && decoder->state != BODY_BAD) {
        if (decoder->state != BODY_DATA) {
            if (!decode_line(decoder, in))
                return;
            continue;
        }
        int64_t count = MIN((int64_t)in->len, decoder->remaining);
        buffer_move(out, in, (size_t)count);
        body_decoder_skip(decoder, count);
    }
}
