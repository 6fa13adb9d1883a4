#include "retryd/io/overflow.h"

#include "retryd/base/account.h"

enum { MAX_OVERFLOW_BYTES = 64 * MIB };

struct overflow {
    struct spool *spool;
    struct config *config;
    struct claim claim;
};

struct overflow *overflow_new(struct spool_store *store, struct config *config,
                              const struct claim *claim, struct task *owner)
{
    struct overflow *overflow = xmalloc(sizeof *overflow);
    *overflow =
        (struct overflow){spool_new(store, &config->limits, -1, false, &overflow->claim, owner),
                          config_hold(config),
                          {claim->upstream, claim->client}};
    spool_start_reading(overflow->spool);
    spool_end_replays(overflow->spool);
    spool_allow_lead(overflow->spool, MAX_OVERFLOW_BYTES);
    return overflow;
}

void overflow_free(struct overflow *overflow)
{
    if (!overflow)
        return;
    spool_free(overflow->spool);
    claim_release(&overflow->claim);
    config_release(overflow->config);
    free(overflow);
}

bool overflow_has_room(struct overflow *overflow)
{
    return spool_has_room(overflow->spool);
}

void overflow_add(struct overflow *overflow, struct buffer *bytes)
{
    spool_append(overflow->spool, bytes, bytes->len);
}

enum spool_reading overflow_take(struct overflow *overflow, struct buffer *out)
{
    struct slice piece = slice_first(spool_peek(overflow->spool), memory_fit(SCRATCH_BYTES));
    buffer_add(out, piece);
    if (piece.len)
        spool_advance(overflow->spool, piece.len);
    return spool_reading(overflow->spool);
}
