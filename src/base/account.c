#include "retryd/base/account.h"

static _Atomic int64_t limit = INT64_MAX, used, promised, copied;

void memory_set_limit(int64_t bytes)
{
    limit = bytes;
}

int64_t memory_limit(void)
{
    return limit;
}

int64_t memory_used(void)
{
    return used;
}

void memory_charge(size_t size)
{
    if (size > SMALL_BLOCK_BYTES)
        used += (int64_t)size;
}

void memory_refund(size_t size)
{
    if (size > SMALL_BLOCK_BYTES)
        used -= (int64_t)size;
}

bool memory_is_ample(void)
{
    return memory_used() < memory_limit() / 4;
}

bool memory_is_tight(void)
{
    return used >= limit / 2;
}

size_t memory_fit(size_t usual)
{
    return usual > PIECE_BYTES && memory_is_tight() ? PIECE_BYTES : usual;
}

bool memory_promise(int64_t bytes, bool is_needed)
{
    if (memory_is_tight() || promised + bytes > limit / (is_needed ? 4 : 8))
        return false;
    promised += bytes;
    return true;
}

void memory_end_promise(int64_t bytes)
{
    promised -= bytes;
}

bool memory_resize_copy(size_t from_bytes, size_t to_bytes)
{
    int64_t change = (int64_t)(to_bytes > SMALL_BLOCK_BYTES ? to_bytes : 0) -
                     (int64_t)(from_bytes > SMALL_BLOCK_BYTES ? from_bytes : 0);
    if (change > 0 && copied + change > limit / 4)
        return false;
    copied += change;
    return true;
}
