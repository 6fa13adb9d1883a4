#include "private.h"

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

struct call *http2_pool_share(struct http2_pool *pool, const struct itinerary *itinerary)
{
    struct http2_origin *origin = http2_origin_find(pool, itinerary, false);
    for (struct http2_session *session = origin ? LIST_FIRST(&origin->sessions) : NULL; session;
         session = LIST_NEXT(session, link))
        if (itinerary_prefers(itinerary, &session->peer) && http2_origin_has_quota(session) &&
            http2_session_has_room(session, itinerary))
            return http2_call_new(session, itinerary);
    return NULL;
}

struct call *http2_pool_adopt(struct http2_pool *pool, const struct itinerary *itinerary,
                              const struct address *peer, struct stream *stream,
                              struct pending_dial *dial)
{
    struct http2_origin *origin = http2_origin_find(pool, itinerary, true);
    struct http2_session *session = http2_session_new(pool->loop, itinerary, stream, peer);
    session->origin = origin;
    LIST_INSERT_HEAD(&origin->sessions, session, link);
    ++*pool->options->connections;
    http2_origin_note_idle(session, true);
    if (!origin->leader || origin->leader == dial)
        origin->leader = session;
    return http2_call_new(session, itinerary);
}
