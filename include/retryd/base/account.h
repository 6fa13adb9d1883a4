/* The process's one account of memory, for limits.memory. Any thread may use it.
 *
 * Buffers and heads are charged to it. Small blocks are not: a connection has only so many, and
 * they are part of its fixed cost. Nothing here refuses memory. Whoever is about to read asks how
 * tight it is, and takes less. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    SMALL_BLOCK_BYTES = 4200,
    /* A request may hold this much of a body however tight memory is, so it can always go on. */
    PIECE_BYTES = 16 * 1024,
};

void memory_set_limit(int64_t bytes);
int64_t memory_limit(void);
int64_t memory_used(void);

/* Charging and refunding both take the size of one block, and ignore a small block. */
void memory_charge(size_t size);
void memory_refund(size_t size);

/* Memory is ample while less than a quarter of the limit is in use. */
bool memory_is_ample(void);
/* Memory is tight once half of the limit is in use. */
bool memory_is_tight(void);
/* Returns `usual`, but at most PIECE_BYTES while memory is tight. */
size_t memory_fit(size_t usual);

/* Reserves room for a flow control window, which a peer may fill without asking again. Returns
 * false if it cannot. Windows get a quarter of the limit, of which half is kept for streams that
 * would otherwise crawl (`is_needed`). */
bool memory_promise(int64_t bytes, bool is_needed);
void memory_end_promise(int64_t bytes);

/* Accounts for a change in the size of an inspected body's copy. Such copies cannot go to disk, so
 * together they get a quarter of the limit. Returns false if there is no room to grow. */
bool memory_resize_copy(size_t from_bytes, size_t to_bytes);
