#include "http2_private.h"
#include "place.h"

#include <uthash.h>

enum { MAX_REFUSALS = 64, REFUSAL_MS = 60000, QUOTA_MS = 1000 };

/* The sessions for one name, port and client certificate. It lives as long as any of them, or a
 * claim. */
struct http2_origin {
    struct http2_pool *pool;
    LIST_HEAD(, http2_session) sessions; /* newest first */
    LIST_HEAD(, http2_claim) claims;
    const void *leader;     /* the claim that dials, and then its session until that has SETTINGS */
    bool has_disappointed;  /* such a dial has brought nothing to share */
    uint64_t digest;        /* of its key */
    size_t quota;           /* of streams in a connection's life, as nginx has one */
    int64_t quota_until_ms; /* brief, since a restart looks the same */
    UT_hash_handle hh;
    char key[];
};

struct http2_pool {
    struct loop *loop;
    const struct transport_options *options;
    struct http2_origin *origins;
    int64_t idle_count;
    struct {
        uint64_t digest;
        int64_t until_ms;
    } refusals[MAX_REFUSALS]; /* origins that want HTTP/1.1; a ring */
    size_t refusal_count;
};

struct http2_pool *http2_pool_new(struct loop *loop, const struct transport_options *options)
{
    return xmemdup(&(struct http2_pool){loop, options}, sizeof(struct http2_pool));
}

void http2_pool_free(struct http2_pool *pool)
{
    while (pool->origins)
        http2_session_free(LIST_FIRST(&pool->origins->sessions));
    free(pool);
}

void http2_pool_retire_all(struct http2_pool *pool)
{
    for (struct http2_origin *origin = pool->origins; origin; origin = origin->hh.next) {
        for (struct http2_session *session = LIST_FIRST(&origin->sessions); session;
             session = LIST_NEXT(session, link)) {
            session->is_retired = true;
            task_wake(&session->task);
        }
    }
}

static void place_of_origin(struct place *place, const struct transfer_order *order)
{
    struct address port = address_loopback(AF_INET);
    address_set_port(&port, order->dial->port);
    place_init(place, order, &port);
}

static uint64_t digest_of(const struct place *place)
{
    return slice_hash((struct slice){(const char *)place, place->size}, 0);
}

bool http2_pool_was_refused(const struct http2_pool *pool, const struct transfer_order *order)
{
    struct place place;
    if (pool->refusal_count == 0)
        return false;
    place_of_origin(&place, order);
    uint64_t digest = digest_of(&place);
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

static bool is_within_quota(const struct http2_session *session)
{
    const struct http2_origin *origin = session->origin;
    return session->calls_ever < origin->quota || clock_now_ms() >= origin->quota_until_ms;
}

static struct http2_origin *find_origin(struct http2_pool *pool, const struct transfer_order *order,
                                        bool may_create)
{
    struct place place;
    struct http2_origin *origin = NULL;
    place_of_origin(&place, order);
    HASH_FIND_BYHASHVALUE(hh, pool->origins, &place, place.size, place.hash, origin);
    if (origin || !may_create)
        return origin;
    origin = xmalloc(sizeof *origin + place.size);
    *origin = (struct http2_origin){pool, .digest = digest_of(&place)};
    memcpy(origin->key, &place, place.size);
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, pool->origins, origin->key, place.size, place.hash, origin);
    return origin;
}

static void forget_if_unused(struct http2_origin *origin)
{
    if (!LIST_EMPTY(&origin->sessions) || !LIST_EMPTY(&origin->claims))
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
    for (struct http2_claim *claim = LIST_FIRST(&origin->claims); claim;
         claim = LIST_NEXT(claim, link))
        task_wake(claim->owner);
}

static bool is_preferred(const struct transfer_order *order, const struct address *peer)
{
    for (size_t i = 0; i < order->preferred; i++)
        if (address_same_ip(&order->addresses->items[i], peer))
            return true;
    return false;
}

struct call *http2_pool_share(struct http2_pool *pool, const struct transfer_order *order)
{
    struct http2_origin *origin = find_origin(pool, order, false);
    for (struct http2_session *session = origin ? LIST_FIRST(&origin->sessions) : NULL; session;
         session = LIST_NEXT(session, link))
        if (is_preferred(order, &session->peer) && is_within_quota(session) &&
            http2_session_has_room(session, order))
            return http2_call_new(session, order);
    return NULL;
}

bool http2_claim_dial(struct http2_claim *claim, struct http2_pool *pool,
                      const struct transfer_order *order)
{
    if (!claim->origin) {
        *claim = (struct http2_claim){find_origin(pool, order, true), order->order->owner};
        LIST_INSERT_HEAD(&claim->origin->claims, claim, link);
    }
    struct http2_origin *origin = claim->origin;
    if (!origin->leader)
        origin->leader = claim;
    return origin->leader == claim || origin->has_disappointed;
}

void http2_claim_end(struct http2_claim *claim)
{
    if (!claim->origin)
        return;
    LIST_REMOVE(claim, link);
    end_lead(claim->origin, claim, false);
    forget_if_unused(claim->origin);
    claim->origin = NULL;
}

struct call *http2_pool_adopt(struct http2_pool *pool, const struct transfer_order *order,
                              const struct address *peer, struct stream *stream,
                              struct http2_claim *claim)
{
    struct http2_origin *origin = find_origin(pool, order, true);
    struct http2_session *session = http2_session_new(pool->loop, stream, peer);
    session->origin = origin;
    LIST_INSERT_HEAD(&origin->sessions, session, link);
    ++*pool->options->connections;
    pool->idle_count++;
    if (!origin->leader || origin->leader == claim)
        origin->leader = session;
    return http2_call_new(session, order);
}

void http2_origin_note_settings(struct http2_session *session)
{
    end_lead(session->origin, session, true);
}

bool http2_origin_note_idle(struct http2_session *session, bool is_idle)
{
    struct http2_pool *pool = session->origin->pool;
    pool->idle_count += is_idle ? 1 : -1;
    return !is_idle || pool->idle_count <= *pool->options->max_idle;
}

void http2_origin_remove(struct http2_session *session)
{
    struct http2_origin *origin = session->origin;
    LIST_REMOVE(session, link);
    --*origin->pool->options->connections;
    origin->pool->idle_count -= session->call_count == 0;
    end_lead(origin, session, false);
    forget_if_unused(origin);
}
