#include "retryd/http/prefix.h"

#include "retryd/base/memory.h"

#include <xxhash.h>

enum { FIRST_MARK_BYTES = 4096 };

struct prefix {
    XXH3_state_t *state;
    uint64_t length;
    XXH128_hash_t *marks;
    size_t mark_count;
};

struct prefix *prefix_new(void)
{
    struct prefix *prefix = xmemdup(&(struct prefix){must(XXH3_createState())}, sizeof *prefix);
    XXH3_128bits_reset(prefix->state);
    return prefix;
}

void prefix_free(struct prefix *prefix)
{
    if (!prefix)
        return;
    XXH3_freeState(prefix->state);
    free(prefix->marks);
    free(prefix);
}

void prefix_add(struct prefix *prefix, struct slice bytes)
{
    while (bytes.len) {
        uint64_t next_mark = (uint64_t)FIRST_MARK_BYTES << prefix->mark_count;
        struct slice piece = slice_first(bytes, next_mark - prefix->length);
        XXH3_128bits_update(prefix->state, piece.ptr, piece.len);
        prefix->length += piece.len;
        bytes = slice_skip(bytes, piece.len);
        if (prefix->length < next_mark)
            return;
        prefix->marks = array_extend(prefix->marks, prefix->mark_count, sizeof *prefix->marks);
        prefix->marks[prefix->mark_count++] = XXH3_128bits_digest(prefix->state);
    }
}

bool prefix_differs(const struct prefix *copy, const struct prefix *whole)
{
    size_t count = copy->mark_count;
    if (copy->length == whole->length)
        return !XXH128_isEqual(XXH3_128bits_digest(copy->state), XXH3_128bits_digest(whole->state));
    return count && !XXH128_isEqual(copy->marks[count - 1], whole->marks[count - 1]);
}
