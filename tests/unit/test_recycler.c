/* Sanitized builds turn the recycler off, so this program has a copy that is on. */
#undef RETRYD_SANITIZED
#include "../../src/base/recycler.c" // NOLINT(bugprone-suspicious-include)

#include "unit.h"

TEST(a_block_is_big_enough_wherever_it_came_from)
{
    struct random random = {1};
    for (int i = 0; i < 50000; i++) {
        size_t size = (size_t)random_below(&random, INT64_C(1) << (1 + random_below(&random, 19)));
        void *block = i % 4 ? xmalloc(size) : must(malloc(size + 1));
        assert_true(os_block_size(block) >= size);
        recycle(block);
        assert_true(kept.bytes <= max_kept_bytes);
    }
    recycler_empty();
    assert_int_equal(kept.bytes, 0);
}

TEST(a_block_that_is_given_back_serves_the_next_need_of_its_size)
{
    for (size_t size = 0; size <= 65536; size += 1 + size / 16) {
        void *block = xmalloc(size);
        uintptr_t place = (uintptr_t)block;
        /* glibc may have given a step more, and a small block is kept by what it really holds. */
        size_t held = MAX(size, MIN(os_block_size(block), (size_t)LARGEST_SMALL_BYTES));
        recycle(block);
        assert_true(kept.bytes >= MAX(size, 1));
        block = xmalloc(held);
        assert_int_equal((uintptr_t)block, place);
        free(block);
        recycler_empty();
    }
}

TEST(blocks_too_large_to_be_offered_again_are_not_kept)
{
    for (size_t size = 66000; size < 2000000; size += size / 16)
        recycle(xmalloc(size));
    assert_int_equal(kept.bytes, 0);
}

RUN_TESTS(T(a_block_is_big_enough_wherever_it_came_from),
          T(blocks_too_large_to_be_offered_again_are_not_kept),
          T(a_block_that_is_given_back_serves_the_next_need_of_its_size))
