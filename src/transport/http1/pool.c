#include "http1/pool.h"

#include "retryd/io/idle.h"
#include "tie.h"

#include <uthash.h>

/* The connections that have one pool key. It lives as long as any of them. */
struct bucket {
    TAILQ_HEAD(queue, connection) idle, reserved; /* the one used last first */
    size_t connections;
    UT_hash_handle hh;
    char key[];
};

struct connection {
    struct task task; /* owns the stream while it is idle */
    struct stream *stream;
    struct pool *pool;
    struct bucket *bucket;
    bool is_idle;
    int64_t idle_since_ms, generation;
    struct idler idler;
    struct tie tie;
    const struct affinity *reserved_for; /* or NULL; it is only compared, and may be gone */
    TAILQ_ENTRY(connection) in_bucket;
    TAILQ_ENTRY(connection) by_age;
};

struct idle_list {
    TAILQ_HEAD(, connection) items; /* oldest first */
    int64_t count;
};

struct pool {
    struct loop *loop;
    struct bucket *buckets;
    struct idle_list common, tied;
    int64_t generation;
    const struct transport_options *options;
};

static struct idle_list *idle_list_of(struct connection *connection)
{
    return connection->tie.affinity ? &connection->pool->tied : &connection->pool->common;
}

static struct queue *queue_of(struct connection *connection)
{
    return connection->reserved_for ? &connection->bucket->reserved : &connection->bucket->idle;
}

static void leave_idle(struct connection *connection)
{
    struct idle_list *list = idle_list_of(connection);
    connection->is_idle = false;
    idler_rise(&connection->idler, connection->pool->loop);
    TAILQ_REMOVE(queue_of(connection), connection, in_bucket);
    TAILQ_REMOVE(&list->items, connection, by_age);
    list->count--;
}

struct stream *connection_detach(struct connection *connection)
{
    struct bucket *bucket = connection->bucket;
    struct stream *stream = connection->stream;
    if (--bucket->connections == 0) {
        HASH_DEL(connection->pool->buckets, bucket);
        free(bucket);
    }
    --*connection->pool->options->connections;
    tie_fini(&connection->tie);
    task_fini(&connection->task);
    free(connection);
    return stream;
}

static void close_connection(struct connection *connection)
{
    struct stream *stream = connection->stream;
    if (connection->is_idle)
        leave_idle(connection);
    if (stream->layer && stream->out.len == 0)
        stream_shut(stream); /* or the server may drop the session */
    stream_free(connection_detach(connection), false);
}

/* For a connection on which the server has closed, or has spoken out of turn. */
static void close_after_server(struct connection *connection)
{
    tie_note_ending(&connection->tie,
                    (struct rupture){connection->stream->error ? RUPTURE_RESET : RUPTURE_CLOSE});
    close_connection(connection);
}

static bool is_idle(const struct tie *tie)
{
    return CONTAINER_OF(tie, struct connection, tie)->is_idle;
}

static void close_tied(struct tie *tie)
{
    close_connection(CONTAINER_OF(tie, struct connection, tie));
}

static bool evict(struct idler *idler)
{
    close_connection(CONTAINER_OF(idler, struct connection, idler));
    return true;
}

/* Between responses an upstream has nothing to say. Whatever it sends would pass for the next. */
static bool is_quiet(struct stream *stream)
{
    if (!stream->drained)
        stream_read(stream, 1);
    return stream->in.len == 0 && !stream->at_end && !stream->hung_up && !stream->error &&
           !(stream->layer && stream->layer->holds_input);
}

static void run_idle(struct task *task)
{
    struct connection *connection = CONTAINER_OF(task, struct connection, task);
    if (!connection->is_idle)
        return;
    /* A reset that came right behind the last response has brought no event of its own. */
    if (task_due(task, connection->idle_since_ms + YOUNG_MS))
        stream_suspect_input(connection->stream);
    /* A reserved one goes soon, since its server may take only one connection at a time. */
    int64_t life_ms = connection->reserved_for ? YOUNG_MS : MAX_IDLE_SECONDS * SECOND_MS;
    if (!is_quiet(connection->stream))
        close_after_server(connection);
    else if (!connection->tie.affinity && task_due(task, connection->idle_since_ms + life_ms))
        close_connection(connection);
}

struct pool *pool_new(struct loop *loop, const struct transport_options *options)
{
    struct pool *pool = xcalloc(sizeof *pool);
    *pool = (struct pool){loop, .options = options};
    TAILQ_INIT(&pool->common.items);
    TAILQ_INIT(&pool->tied.items);
    return pool;
}

static void close_oldest_until(struct idle_list *list, int64_t count)
{
    while (list->count > count)
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow TAILQ_REMOVE's new head
        close_connection(TAILQ_FIRST(&list->items));
}

void pool_free(struct pool *pool)
{
    close_oldest_until(&pool->common, 0);
    free(pool);
}

void pool_retire_all(struct pool *pool)
{
    pool->generation++;
    close_oldest_until(&pool->common, 0);
    close_oldest_until(&pool->tied, 0);
}

static struct bucket *find_bucket(struct pool *pool, const struct itinerary *itinerary,
                                  const struct address *address, bool may_create)
{
    struct pool_key key;
    struct bucket *bucket = NULL;
    pool_key_init(&key, itinerary, address);
    HASH_FIND_BYHASHVALUE(hh, pool->buckets, &key, key.size, key.hash, bucket);
    if (bucket || !may_create)
        return bucket;
    bucket = xmalloc(sizeof *bucket + key.size);
    *bucket = (struct bucket){0};
    memcpy(bucket->key, &key, key.size);
    TAILQ_INIT(&bucket->idle);
    TAILQ_INIT(&bucket->reserved);
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, pool->buckets, bucket->key, key.size, key.hash, bucket);
    return bucket;
}

static bool is_fresh_enough(const struct connection *connection, enum freshness freshness)
{
    return freshness == CONNECTION_ANY ||
           (freshness == CONNECTION_YOUNG && clock_now_ms() - connection->idle_since_ms < YOUNG_MS);
}

/* Returns the idle connection that is to be offered first, or NULL. */
static struct connection *first_choice(struct pool *pool, const struct itinerary *itinerary,
                                       const struct address *address)
{
    struct bucket *bucket = find_bucket(pool, itinerary, address, false);
    if (!bucket)
        return NULL;
    struct connection *own = TAILQ_FIRST(&bucket->reserved);
    while (own && own->reserved_for != itinerary->order->caller->affinity)
        own = TAILQ_NEXT(own, in_bucket);
    return own ? own : TAILQ_FIRST(&bucket->idle);
}

struct connection *pool_take(struct pool *pool, const struct itinerary *itinerary,
                             const struct address *address)
{
    for (struct connection *connection; (connection = first_choice(pool, itinerary, address));) {
        if (!is_fresh_enough(connection, itinerary->freshness)) {
            close_connection(connection);
            return NULL;
        }
        /* A request with only one chance is worth a read that may find the connection closed. */
        if (itinerary->order->steering->freshness != CONNECTION_ANY)
            stream_suspect_input(connection->stream);
        if (is_quiet(connection->stream)) {
            leave_idle(connection);
            connection->stream->owner = itinerary->order->owner;
            return connection;
        }
        close_connection(connection);
    }
    return NULL;
}

struct connection *pool_adopt(struct pool *pool, const struct itinerary *itinerary,
                              const struct address *address, struct stream *stream)
{
    static const struct tie_protocol http1 = {is_idle, close_tied};
    struct connection *connection = xcalloc(sizeof *connection);
    tie_init(&connection->tie, &http1, itinerary, address);
    task_init(&connection->task, pool->loop, run_idle);
    connection->stream = stream;
    connection->pool = pool;
    connection->generation = pool->generation;
    connection->bucket = find_bucket(pool, itinerary, address, true);
    connection->bucket->connections++;
    ++*pool->options->connections;
    return connection;
}

struct stream *connection_stream(const struct connection *connection)
{
    return connection->stream;
}

void connection_reserve(struct connection *connection, const struct affinity *client)
{
    connection->reserved_for = client;
}

void connection_release(struct connection *connection, enum disposal disposal)
{
    struct pool *pool = connection->pool;
    struct stream *stream = connection->stream;
    stream->owner = &connection->task;
    if (disposal >= DISPOSAL_SHUN || connection->generation != pool->generation) {
        close_connection(connection);
        return;
    }
    if (stream->write_failed || !is_quiet(stream)) {
        close_after_server(connection);
        return;
    }
    connection->is_idle = true;
    connection->idle_since_ms = clock_now_ms();
    idler_rest(&connection->idler, pool->loop, IDLER_UPSTREAM, evict);
    if (disposal == DISPOSAL_KEEP_LAST)
        TAILQ_INSERT_TAIL(queue_of(connection), connection, in_bucket);
    else
        TAILQ_INSERT_HEAD(queue_of(connection), connection, in_bucket);
    TAILQ_INSERT_TAIL(&idle_list_of(connection)->items, connection, by_age);
    idle_list_of(connection)->count++;
    task_wake_at(&connection->task, connection->idle_since_ms + YOUNG_MS);
    close_oldest_until(&pool->common, *pool->options->max_idle);
}
