#include "retryd/rig/frames.h"

#include "retryd/base/memory.h"

#include <arpa/inet.h>
#include <openssl/evp.h>

enum frame_form frame_form_of(struct slice content_type)
{
    if (slice_consume(&content_type, "application/grpc-web-text"))
        return FRAMED_IN_BASE64;
    return slice_consume(&content_type, "application/grpc") ||
                   slice_consume(&content_type, "application/connect+")
               ? FRAMED
               : NOT_FRAMED;
}

bool frame_take(struct slice *rest, struct frame *frame)
{
    uint32_t length = 0;
    if (rest->len < FRAME_HEAD_BYTES)
        return false;
    memcpy(&length, rest->ptr + 1, sizeof length);
    length = ntohl(length);
    if (length > rest->len - FRAME_HEAD_BYTES)
        return false;
    *frame = (struct frame){(unsigned char)rest->ptr[0], slice_first(*rest, FRAME_HEAD_BYTES),
                            slice_first(slice_skip(*rest, FRAME_HEAD_BYTES), length)};
    *rest = slice_skip(*rest, FRAME_HEAD_BYTES + (size_t)length);
    return true;
}

struct slice frame_write_head(unsigned char flags, size_t length, char room[FRAME_HEAD_BYTES])
{
    uint32_t number = htonl((uint32_t)length);
    room[0] = (char)flags;
    memcpy(room + 1, &number, sizeof number);
    return (struct slice){room, FRAME_HEAD_BYTES};
}

static struct blob *into_blob(unsigned char *bytes, size_t length)
{
    struct blob *blob = blob_new((struct slice){(char *)bytes, length});
    free(bytes);
    return blob;
}

/* A server encodes each piece that it sends, so there may be padding anywhere. */
struct blob *frames_from_base64(struct slice text)
{
    unsigned char *bytes = xmalloc(text.len + 1);
    size_t length = 0;
    for (; text.len >= 4; text = slice_skip(text, 4))
        if (EVP_DecodeBlock(bytes + length, (const unsigned char *)text.ptr, 4) == 3)
            length += 3U - (text.ptr[2] == '=') - (text.ptr[3] == '=');
    return into_blob(bytes, length);
}

struct blob *frames_to_base64(struct slice frames)
{
    unsigned char *text = xmalloc(frames.len / 3 * 4 + 5);
    return into_blob(
        text, (size_t)EVP_EncodeBlock(text, (const unsigned char *)frames.ptr, (int)frames.len));
}
