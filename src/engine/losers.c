/* Attempts whose answers are not taken: errors that are retried, and copies that have lost. */
#include "exchange.h"

#include "retryd/base/account.h"

enum { MAX_KEPT_BYTES = 64 * 1024 };

static int64_t most_kept_bytes(void)
{
    return (int64_t)memory_fit(MAX_KEPT_BYTES);
}

bool read_aside(struct attempt *attempt)
{
    attempt->stops_upload = true;
    if (attempt->state == ATTEMPT_RECEIVING)
        attempt_run(attempt, (struct demand){0}, most_kept_bytes());
    return attempt->state == ATTEMPT_RECEIVING && (int64_t)attempt->body.len <= most_kept_bytes() &&
           attempt->response->framing.length <= most_kept_bytes();
}

void keep_response(struct exchange *exchange, struct attempt *attempt)
{
    read_aside(attempt);
    if (attempt->state != ATTEMPT_WHOLE || (int64_t)attempt->body.len > most_kept_bytes())
        return;
    call_free(exchange->kept, DISPOSAL_KEEP);
    exchange->kept = attempt_take_answer(attempt);
}

bool is_hedging(const struct exchange *exchange)
{
    return is_hedged(&(struct situation){exchange->order->policy, exchange->order->traits,
                                         .committed = exchange->committed,
                                         .lacks_percentile = exchange->lacks_percentile});
}

void drop_loser(struct exchange *exchange, struct attempt **loser)
{
    if (is_hedging(exchange))
        keep_response(exchange, *loser);
    else
        (*loser)->disposal = DISPOSAL_REPLACE;
    end_attempt(exchange, loser);
}

void end_race(struct exchange *exchange)
{
    for (size_t i = 0; i < COUNT_OF(exchange->copies); i++)
        if (exchange->copies[i])
            drop_loser(exchange, &exchange->copies[i]);
}
