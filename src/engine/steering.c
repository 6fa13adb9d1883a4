#include "exchange_private.h"

static enum freshness freshness_for(const struct exchange *exchange,
                                    const struct reputation *reputation)
{
    if (exchange->verdict.action == ACTION_RESEND || exchange->wants_new_connection)
        return CONNECTION_NEW;
    /* A connection that authenticated is the only one that will do, however long it was idle. */
    if (exchange->session->pool)
        return CONNECTION_ANY;
    if (traits_allow_repeat(&exchange->traits) &&
        !(exchange->body && spool_why_not_replayable(exchange->body)))
        return CONNECTION_ANY;
    return reputation->drops_connections ? CONNECTION_NEW : CONNECTION_YOUNG;
}

static bool is_unreachable(const struct avoided *avoided, const struct address *address)
{
    for (size_t i = 0; i < avoided->count; i++)
        if (avoided->items[i].unreachable && address_same_ip(&avoided->items[i].address, address))
            return true;
    return false;
}

void steer_attempt(struct exchange *exchange, struct attempt_order *order)
{
    struct reputation reputation;
    ticket_get_reputation(&exchange->ticket, &reputation);
    order->freshness = freshness_for(exchange, &reputation);
    order->avoided = reputation.avoided;
    exchange->wants_new_connection = false;
    for (size_t i = 0; exchange->tried && i < exchange->tried->count; i++) {
        const struct address *address = &exchange->tried->items[i].address;
        avoided_add(&order->avoided, address, is_unreachable(&order->avoided, address), 0);
    }
    /* Replicas may each have an ETag of their own for the same file. */
    bool is_first_resume = exchange->reply->committed && exchange->history.retries <= 1;
    order->takes_only_favourite = exchange->resume.by_date;
    if (is_first_resume || exchange->resume.by_date)
        order->favourite = &exchange->source;
}

void steering_follow(struct exchange *exchange, struct attempt *attempt)
{
    if (attempt->is_known_to_be_connected || !attempt_has_connected(attempt))
        return;
    attempt->is_known_to_be_connected = true;
    if (attempt->is_redial || !attempt->transfer || !attempt->transfer->reused)
        ticket_note_connected(&exchange->ticket, attempt->is_redial);
    attempt->result.probe = ticket_is_probe(&exchange->ticket);
    if (attempt_passed_over(attempt))
        ticket_note_unreachable(&exchange->ticket, attempt_passed_over(attempt));
}

void steer_away(struct exchange *exchange, struct attempt *attempt)
{
    const struct address *peer = attempt_peer(attempt);
    if (peer && attempt->lookup.addresses.count > 1) {
        exchange->tried = exchange->tried ? exchange->tried : xcalloc(sizeof *exchange->tried);
        avoided_add(exchange->tried, peer, false, 0);
    }
    if (!attempt->transfer || !attempt->result.sent || !result_blames_replica(&attempt->result) ||
        exchange->session->pool)
        return;
    exchange->wants_new_connection = ticket_may_replace_connection(&exchange->ticket);
    attempt->disposal = MAX(attempt->disposal,
                            exchange->wants_new_connection ? DISPOSAL_REPLACE : DISPOSAL_KEEP_LAST);
}
