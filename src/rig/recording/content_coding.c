#include "retryd/rig/content_coding.h"

#include "retryd/base/memory.h"
#include "retryd/http/head.h"
#include "retryd/rig/frames.h"

#include <brotli/decode.h>
#include <zstd.h>
#define ZLIB_CONST
#include <zlib.h>

enum { MAX_CODINGS = 3, GZIP_OR_ZLIB = MAX_WBITS + 32, BARE_DEFLATE = -MAX_WBITS };

struct content_format content_format_of(const struct head *head)
{
    return (struct content_format){
        head_value(head, HEADER_CONTENT_TYPE), head_value(head, HEADER_CONTENT_ENCODING),
        head_value_named(head, GRPC_ENCODING), head_value_named(head, CONNECT_ENCODING)};
}

static struct slice message_coding(struct content_format format)
{
    struct slice coding = format.grpc_coding.len ? format.grpc_coding : format.connect_coding;
    return slice_is_nocase(coding, "identity") ? SLICE("") : coding;
}

bool content_may_be_compressed(struct content_format format)
{
    return format.codings.len || message_coding(format).len;
}

/* In the functions below, `size` is the room at `out`, and becomes the length of the result. A body
 * that decodes to more than that counts as unreadable. */
enum decoded { UNREADABLE, CUT, WHOLE };

/* A gzip body may have several members. */
static enum decoded inflate_all(int format, struct slice body, char *out, size_t *size)
{
    z_stream stream = {(const Bytef *)body.ptr, (uInt)body.len, .next_out = (Bytef *)out,
                       .avail_out = (uInt)*size};
    int result = inflateInit2(&stream, format);
    while (result == Z_OK && (result = inflate(&stream, Z_FINISH)) == Z_STREAM_END &&
           stream.avail_in)
        result = inflateReset(&stream);
    inflateEnd(&stream);
    enum decoded decoded = result == Z_STREAM_END                      ? WHOLE
                           : result == Z_BUF_ERROR && stream.avail_out ? CUT
                                                                       : UNREADABLE;
    *size -= decoded ? stream.avail_out : 0;
    return decoded;
}

static enum decoded decode_brotli(struct slice body, char *out, size_t *size)
{
    BrotliDecoderState *state = must(BrotliDecoderCreateInstance(NULL, NULL, NULL));
    size_t room = *size;
    BrotliDecoderResult result = BrotliDecoderDecompressStream(
        state, &body.len, &(const uint8_t *){(const uint8_t *)body.ptr}, &room,
        &(uint8_t *){(uint8_t *)out}, NULL);
    BrotliDecoderDestroyInstance(state);
    *size -= room;
    return result == BROTLI_DECODER_RESULT_SUCCESS                    ? WHOLE
           : result == BROTLI_DECODER_RESULT_NEEDS_MORE_INPUT && room ? CUT
                                                                      : UNREADABLE;
}

static enum decoded decode_zstd(struct slice body, void *out, size_t *size)
{
    ZSTD_DCtx *context = must(ZSTD_createDCtx());
    ZSTD_inBuffer input = {body.ptr, body.len};
    ZSTD_outBuffer output = {out, *size};
    size_t wanted = 0;
    do
        wanted = ZSTD_decompressStream(context, &output, &input);
    while (wanted == 0 && input.pos < input.size);
    ZSTD_freeDCtx(context);
    *size = output.pos;
    return wanted == 0                                         ? WHOLE
           : !ZSTD_isError(wanted) && output.pos < output.size ? CUT
                                                               : UNREADABLE;
}

static enum decoded decode(struct slice coding, struct slice body, char *out, size_t *size)
{
    bool is_deflate = slice_is_nocase(coding, "deflate");
    if (slice_is_nocase(coding, "br"))
        return decode_brotli(body, out, size);
    if (slice_is_nocase(coding, "zstd"))
        return decode_zstd(body, out, size);
    if (!is_deflate && !slice_is_nocase(coding, "gzip") && !slice_is_nocase(coding, "x-gzip"))
        return UNREADABLE;
    enum decoded decoded = inflate_all(GZIP_OR_ZLIB, body, out, size);
    /* Some servers leave zlib's wrapper off what they call deflate. */
    return decoded || !is_deflate ? decoded : inflate_all(BARE_DEFLATE, body, out, size);
}

static struct blob *decode_body(struct content_format format, struct slice body, size_t most)
{
    struct slice list[MAX_CODINGS];
    size_t count = 0;
    for (struct slice coding; body.len && slice_next_item(&format.codings, ",", &coding);) {
        if (count == MAX_CODINGS)
            return NULL;
        list[count] = coding;
        count += !slice_is_nocase(coding, "identity");
    }
    char *decoded = NULL;
    bool is_sound = true;
    while (count && is_sound) {
        char *out = xmalloc(most);
        size_t size = most;
        is_sound = decode(list[--count], body, out, &size) >= (format.may_be_cut ? CUT : WHOLE);
        free(decoded);
        body = (struct slice){decoded = out, size};
    }
    struct blob *result = is_sound ? blob_new(body) : NULL;
    free(decoded);
    return result;
}

/* ---- Messages in frames ---- */

static bool has_compressed_frame(struct slice rest)
{
    for (struct frame frame; frame_take(&rest, &frame);)
        if (frame.flags & FRAME_IS_COMPRESSED)
            return true;
    return false;
}

static bool copy(struct slice bytes, char *out, size_t *size)
{
    if (bytes.len > *size)
        return false;
    memcpy(out, bytes.ptr, *size = bytes.len);
    return true;
}

/* A last frame that is not whole is dropped. */
static struct blob *decode_frames(struct slice coding, struct slice rest, size_t most)
{
    char *out = xmalloc(most);
    size_t length = 0;
    bool is_sound = true;
    for (struct frame frame; is_sound && frame_take(&rest, &frame);) {
        char *head = out + length;
        length += FRAME_HEAD_BYTES;
        size_t size = most - length;
        is_sound =
            length <= most && (frame.flags & FRAME_IS_COMPRESSED && frame.message.len
                                   ? decode(coding, frame.message, out + length, &size) == WHOLE
                                   : copy(frame.message, out + length, &size));
        if (is_sound)
            frame_write_head((unsigned char)(frame.flags & ~FRAME_IS_COMPRESSED), size, head);
        length += size;
    }
    struct blob *result = is_sound ? blob_new((struct slice){out, length}) : NULL;
    free(out);
    return result;
}

static struct blob *decode_messages(struct content_format format, struct blob *body, size_t most)
{
    bool is_base64 = frame_form_of(format.type) == FRAMED_IN_BASE64;
    struct blob *frames = is_base64 ? frames_from_base64(blob_slice(body)) : blob_hold(body);
    bool is_plain = !has_compressed_frame(blob_slice(frames));
    struct blob *plain =
        is_plain ? NULL : decode_frames(message_coding(format), blob_slice(frames), most);
    struct blob *result = is_plain             ? blob_hold(body)
                          : plain && is_base64 ? frames_to_base64(blob_slice(plain))
                                               : blob_hold(plain);
    blob_release(plain);
    blob_release(frames);
    return result;
}

struct blob *content_decode(struct content_format format, struct slice body, size_t most)
{
    struct blob *whole = decode_body(format, body, most);
    if (!whole || frame_form_of(format.type) == NOT_FRAMED)
        return whole;
    struct blob *result = decode_messages(format, whole, most);
    blob_release(whole);
    return result;
}
