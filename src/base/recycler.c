/* A cache of freed blocks for each thread, so that steady traffic never goes to malloc(). glibc's
 * own cache holds seven blocks of a size, and a batch of requests frees hundreds. */
#include "retryd/base/memory.h"
#include "retryd/os/memory.h"

#include <stdbool.h>

enum {
    /* glibc's blocks hold 24, 40, 56... bytes, and asking for just those wastes nothing. */
    BASE_BYTES = 8,
    STEP_BYTES = 16,
    SMALL_RANKS = 128, /* one for each step; above them, one for each doubling */
    LARGEST_SMALL_BYTES = BASE_BYTES + STEP_BYTES * SMALL_RANKS,
    RANKS = SMALL_RANKS + 6,
    LARGEST_STOCKED_BYTES = 256,
    STOCK_BYTES = 8192,
};

/* A sanitizer can see a use after free only if blocks really are freed. */
#ifdef RETRYD_SANITIZED
static const size_t max_kept_bytes = 0;
#else
static const size_t max_kept_bytes = (size_t)4 * 1024 * 1024;
#endif

struct block {
    struct block *next;
};

static _Thread_local struct {
    struct block *lists[RANKS];
    size_t bytes;
} kept;

static size_t size_of_rank(size_t rank)
{
    return rank <= SMALL_RANKS ? BASE_BYTES + rank * STEP_BYTES
                               : (size_t)LARGEST_SMALL_BYTES << (rank - SMALL_RANKS);
}

/* Returns the smallest rank whose blocks hold `size`, or RANKS if there is none. */
static size_t rank_for(size_t size)
{
    if (size <= LARGEST_SMALL_BYTES)
        return MAX(1, (size + STEP_BYTES - 1 - BASE_BYTES) / STEP_BYTES);
    size_t rank = SMALL_RANKS;
    while (rank < RANKS && size_of_rank(rank) < size)
        rank++;
    return rank;
}

size_t recycler_round_up(size_t size)
{
    size_t rank = rank_for(size);
    return rank == RANKS ? 0 : size_of_rank(rank);
}

static bool has_room(void)
{
    return kept.bytes + LARGEST_SMALL_BYTES <= max_kept_bytes;
}

static void keep(struct block *block, size_t rank)
{
    block->next = kept.lists[rank];
    kept.lists[rank] = block;
    kept.bytes += size_of_rank(rank);
}

/* Allocates small blocks in a batch, so that they lie together. A long-lived small block between
 * large ones would keep a whole page from going back to the system. */
static void stock_up(size_t rank)
{
    for (size_t bytes = 0; bytes < STOCK_BYTES; bytes += size_of_rank(rank))
        keep(must(malloc(size_of_rank(rank))), rank);
}

static void *take(size_t rank)
{
    struct block *block = kept.lists[rank];
    kept.lists[rank] = block->next;
    kept.bytes -= size_of_rank(rank);
    return block;
}

NEVER_INLINE static void *allocate(size_t size)
{
    size_t rank = rank_for(size);
    if (rank == RANKS || max_kept_bytes == 0)
        return must(malloc(MAX(size, 1)));
    if (!kept.lists[rank] && size > LARGEST_STOCKED_BYTES)
        return must(malloc(size_of_rank(rank)));
    if (!kept.lists[rank])
        stock_up(rank);
    return take(rank);
}

void *xmalloc(size_t size)
{
    return size <= LARGEST_SMALL_BYTES && kept.lists[rank_for(size)] ? take(rank_for(size))
                                                                     : allocate(size);
}

void recycle(void *memory)
{
    if (!memory)
        return;
    /* Keep only a block of a rank's own size, or a step more, which glibc may give. Other sizes
     * would pile up, since xmalloc() looks in another rank when that size is next wanted. */
    size_t size = os_block_size(memory);
    bool is_small = size >= size_of_rank(1) && size <= LARGEST_SMALL_BYTES;
    size_t rank = is_small ? (size - BASE_BYTES) / STEP_BYTES : rank_for(size + 1) - 1;
    if (has_room() && (is_small || (rank && size <= size_of_rank(rank) + STEP_BYTES)))
        keep(memory, rank);
    else
        free(memory);
}

void recycle_sized(void *memory, size_t size)
{
    if (size <= LARGEST_SMALL_BYTES && has_room())
        keep(memory, rank_for(size));
    else
        recycle(memory);
}

void recycler_empty(void)
{
    for (size_t rank = 0; rank < RANKS; rank++)
        while (kept.lists[rank])
            free(xmalloc(size_of_rank(rank)));
}
