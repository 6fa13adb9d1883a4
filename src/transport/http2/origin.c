/* What is known of each upstream that is asked for HTTP/2, and who is dialling it. */
#include "private.h"

#include "pool_key.h"

enum { REFUSAL_MS = 60000, QUOTA_MS = 1000 };

static void key_of_origin(struct pool_key *key, const struct itinerary *itinerary)
{
    struct address port = address_loopback(AF_INET);
    address_set_port(&port, itinerary->dial->port);
    pool_key_init(key, itinerary, &port);
}

/* What a server has refused one client, it would refuse all. */
static uint64_t digest_of(struct pool_key key)
{
    key.affinity = NULL;
    return slice_hash((struct slice){(const char *)&key, key.size}, 0);
}

bool http2_pool_was_refused(const struct http2_pool *pool, const struct itinerary *itinerary)
{
    struct pool_key key;
    if (pool->refusal_count == 0)
        return false;
    key_of_origin(&key, itinerary);
    uint64_t digest = digest_of(key);
    for (size_t i = 0; i < MAX_REFUSALS; i++)
        if (pool->refusals[i].digest == digest && clock_now_ms() < pool->refusals[i].until_ms)
            return true;
    return false;
}

void http2_origin_note_refusal(struct http2_session *session)
{
    struct http2_pool *pool = session->origin->pool;
    size_t at = pool->refusal_count++ % MAX_REFUSALS;
    pool->refusals[at].digest = session->origin->digest;
    pool->refusals[at].until_ms = clock_now_ms() + REFUSAL_MS;
}

void http2_origin_note_quota(struct http2_session *session, size_t streams)
{
    session->origin->quota = streams;
    session->origin->quota_until_ms = clock_now_ms() + QUOTA_MS;
}

bool http2_origin_has_quota(const struct http2_session *session)
{
    const struct http2_origin *origin = session->origin;
    return session->calls_ever < origin->quota || clock_now_ms() >= origin->quota_until_ms;
}

struct http2_origin *http2_origin_find(struct http2_pool *pool, const struct itinerary *itinerary,
                                       bool may_create)
{
    struct pool_key key;
    struct http2_origin *origin = NULL;
    key_of_origin(&key, itinerary);
    HASH_FIND_BYHASHVALUE(hh, pool->origins, &key, key.size, key.hash, origin);
    if (origin || !may_create)
        return origin;
    origin = xmalloc(sizeof *origin + key.size);
    *origin = (struct http2_origin){pool, .digest = digest_of(key)};
    memcpy(origin->key, &key, key.size);
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, pool->origins, origin->key, key.size, key.hash, origin);
    return origin;
}

static void forget_if_unused(struct http2_origin *origin)
{
    if (!LIST_EMPTY(&origin->sessions) || !LIST_EMPTY(&origin->dials))
        return;
    HASH_DEL(origin->pool->origins, origin);
    free(origin);
}

static void end_lead(struct http2_origin *origin, const void *leader, bool has_succeeded)
{
    if (origin->leader != leader)
        return;
    origin->leader = NULL;
    origin->has_disappointed = !has_succeeded;
    for (struct pending_dial *dial = LIST_FIRST(&origin->dials); dial; dial = LIST_NEXT(dial, link))
        task_wake(dial->owner);
}

bool pending_dial_join(struct pending_dial *dial, struct http2_pool *pool,
                       const struct itinerary *itinerary)
{
    if (!dial->origin) {
        *dial = (struct pending_dial){http2_origin_find(pool, itinerary, true),
                                      itinerary->order->owner};
        LIST_INSERT_HEAD(&dial->origin->dials, dial, link);
    }
    struct http2_origin *origin = dial->origin;
    if (!origin->leader)
        origin->leader = dial;
    return origin->leader == dial || origin->has_disappointed;
}

void pending_dial_end(struct pending_dial *dial)
{
    if (!dial->origin)
        return;
    LIST_REMOVE(dial, link);
    end_lead(dial->origin, dial, false);
    forget_if_unused(dial->origin);
    dial->origin = NULL;
}

void http2_origin_note_settings(struct http2_session *session)
{
    end_lead(session->origin, session, true);
}

bool http2_origin_note_idle(struct http2_session *session, bool is_idle)
{
    struct http2_pool *pool = session->origin->pool;
    if (session->tie.affinity)
        return true;
    pool->idle_count += is_idle ? 1 : -1;
    return !is_idle || pool->idle_count <= *pool->options->max_idle;
}

void http2_origin_remove(struct http2_session *session)
{
    struct http2_origin *origin = session->origin;
    LIST_REMOVE(session, link);
    --*origin->pool->options->connections;
    if (session->call_count == 0)
        http2_origin_note_idle(session, false);
    end_lead(origin, session, false);
    forget_if_unused(origin);
}
