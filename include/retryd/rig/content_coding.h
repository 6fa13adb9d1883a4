/* Undoes the compression of a body, and of the messages in its frames: gzip, deflate, br or zstd.
 * No I/O. */
#pragma once

#include "retryd/base/blob.h"

/* The headers that name the coding of a message in a frame. */
#define GRPC_ENCODING "grpc-encoding"
#define CONNECT_ENCODING "connect-content-encoding"

/* The values of Content-Type, Content-Encoding and the two above. Any may be empty. */
struct content_format {
    struct slice type, codings, grpc_coding, connect_coding;
    bool may_be_cut; /* the body is a stream, which is decoded as far as it goes */
};

struct head;
struct content_format content_format_of(const struct head *head);
/* Whether a body of that format may be large however small it looks. */
bool content_may_be_compressed(struct content_format format);

/* The caller releases the result, whose frames say that they are not compressed. NULL if a coding
 * is unknown, if the body is damaged or wrongly cut, or if it decodes to over `most` bytes. */
struct blob *content_decode(struct content_format format, struct slice body, size_t most);
