#include "exchange.h"

static enum freshness freshness_for(const struct exchange *exchange, bool drops_connections)
{
    const struct order *order = exchange->order;
    if ((exchange->verdict.action == ACTION_RESEND && exchange->last.dead_keepalive) ||
        exchange->wants_new_connection)
        return CONNECTION_NEW;
    if (traits_allow_repeat(&order->traits) &&
        !(order->body && spool_why_not_replayable(order->body)))
        return CONNECTION_ANY;
    return drops_connections ? CONNECTION_UNUSED : CONNECTION_YOUNG;
}

void steer(struct exchange *exchange, struct steering *steering)
{
    struct avoided avoided;
    steering->freshness = freshness_for(exchange, lease_get_reputation(&exchange->lease, &avoided));
    exchange->wants_new_connection = false;
    if (exchange->tried)
        avoided_add_all(&avoided, exchange->tried);
    free(steering->avoided);
    steering->avoided = avoided.count ? xmemdup(&avoided, sizeof avoided) : NULL;
    if (!exchange->committed)
        return;
    /* Replicas may each have an ETag of their own for the same file. */
    bool is_first_resume = exchange->retry_state.retries + exchange->retry_state.copies <= 1;
    steering->takes_only_favourite = exchange->relay->resume.way == RESUME_BY_DATE;
    if (is_first_resume || steering->takes_only_favourite)
        steering->favourite = &exchange->relay->source;
}

void steering_note_connected(struct exchange *exchange, const struct attempt *attempt)
{
    bool has_redialled = exchange->verdict.action == ACTION_REDIAL;
    if (has_redialled || !attempt->steering.reused)
        lease_note_connected(&exchange->lease, has_redialled);
    if (address_is_set(&attempt->steering.passed_over))
        lease_note_unreachable(&exchange->lease, &attempt->steering.passed_over);
}

void steering_note_tried(struct exchange *exchange, const struct attempt *attempt)
{
    const struct steering *steering = &attempt->steering;
    if (!address_is_set(&steering->peer) || !steering->has_other_addresses)
        return;
    exchange->tried = exchange->tried ? exchange->tried : xcalloc(sizeof *exchange->tried);
    avoided_add(exchange->tried, &steering->peer, false, 0);
}

void steer_away(struct exchange *exchange, struct attempt *attempt)
{
    steering_note_tried(exchange, attempt);
    if (!attempt->result.sent || !result_blames_replica(&attempt->result))
        return;
    exchange->wants_new_connection = lease_may_replace_connection(&exchange->lease);
    bool is_last =
        exchange->verdict.action == ACTION_PROCEED || exchange->verdict.action == ACTION_GIVE_UP;
    attempt->disposal = !exchange->wants_new_connection ? DISPOSAL_KEEP_LAST
                        : is_last                       ? DISPOSAL_SHUN
                                                        : DISPOSAL_REPLACE;
}
