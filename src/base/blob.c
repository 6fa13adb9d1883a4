#include "retryd/base/blob.h"

#include "retryd/base/memory.h"

struct blob {
    _Atomic int references;
    size_t size;
    char bytes[];
};

struct blob *blob_new(struct slice bytes)
{
    struct blob *blob = xmalloc(sizeof *blob + bytes.len);
    *blob = (struct blob){1, bytes.len};
    if (bytes.len)
        memcpy(blob->bytes, bytes.ptr, bytes.len);
    return blob;
}

struct blob *blob_hold(struct blob *blob)
{
    if (blob)
        blob->references++;
    return blob;
}

void blob_release(struct blob *blob)
{
    if (blob && --blob->references == 0)
        free(blob);
}

struct slice blob_slice(const struct blob *blob)
{
    return blob ? (struct slice){blob->bytes, blob->size} : SLICE("");
}
