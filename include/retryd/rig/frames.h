/* The frames in which gRPC, gRPC-Web and Connect carry a body's messages. No I/O. */
#pragma once

#include "retryd/base/blob.h"

enum frame_form { NOT_FRAMED, FRAMED, FRAMED_IN_BASE64 };

enum frame_form frame_form_of(struct slice content_type);

enum { FRAME_HEAD_BYTES = 5, FRAME_IS_COMPRESSED = 1 };

struct frame {
    unsigned char flags;
    struct slice head, message;
};

/* Takes the first frame off `rest`. Returns false, and takes nothing, unless the frame is whole. */
bool frame_take(struct slice *rest, struct frame *frame);
struct slice frame_write_head(unsigned char flags, size_t length, char room[FRAME_HEAD_BYTES]);

/* The caller releases these results. */
struct blob *frames_from_base64(struct slice text);
struct blob *frames_to_base64(struct slice frames);
