#include "native_pool.h"

#include <uthash.h>

struct bay_key {
    uint64_t name;
    struct address address;
    uint32_t zero; /* in place of padding, since the bytes are compared */
};

/* The connections to one place. It lives as long as any of them. */
struct bay {
    struct bay_key key;
    struct shelf *shelf;
    TAILQ_HEAD(, connection) idle; /* the one used last first */
    size_t connections;
    UT_hash_handle hh;
};

struct shelf {
    struct bay *bays;
};

struct connection {
    struct task task; /* owns the stream while it is idle */
    struct stream *stream;
    struct pool *pool;
    struct bay *bay;
    bool is_idle;
    int64_t idle_since_ms;
    TAILQ_ENTRY(connection) in_bay;
    TAILQ_ENTRY(connection) by_age;
};

struct pool {
    struct loop *loop;
    struct shelf *common;
    TAILQ_HEAD(, connection) idle; /* oldest first */
    int64_t idle_count, max_idle;
    _Atomic int64_t *count;
};

static void leave_idle(struct connection *connection)
{
    connection->is_idle = false;
    TAILQ_REMOVE(&connection->bay->idle, connection, in_bay);
    TAILQ_REMOVE(&connection->pool->idle, connection, by_age);
    connection->pool->idle_count--;
}

static void close_connection(struct connection *connection)
{
    struct bay *bay = connection->bay;
    if (connection->is_idle)
        leave_idle(connection);
    if (--bay->connections == 0) {
        HASH_DEL(bay->shelf->bays, bay);
        free(bay);
    }
    --*connection->pool->count;
    stream_free(connection->stream, false);
    task_fini(&connection->task);
    free(connection);
}

/* Between responses an upstream has nothing to say. Whatever it sends would pass for the next. */
static bool is_quiet(struct stream *stream)
{
    if (!stream->drained)
        stream_read(stream, 1);
    return stream->in.len == 0 && !stream->at_end && !stream->hung_up && !stream->error;
}

static void run_idle(struct task *task)
{
    struct connection *connection = CONTAINER_OF(task, struct connection, task);
    if (!connection->is_idle)
        return;
    /* A reset that came right behind the last response has brought no event of its own. */
    if (task_due(task, connection->idle_since_ms + YOUNG_MS))
        stream_suspect_input(connection->stream);
    if (!is_quiet(connection->stream) ||
        task_due(task, connection->idle_since_ms + MAX_IDLE_SECONDS * SECOND_MS))
        close_connection(connection);
}

struct shelf *shelf_new(void)
{
    return xcalloc(sizeof(struct shelf));
}

void shelf_free(struct shelf *shelf)
{
    while (shelf->bays)
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow HASH_DEL's new head
        close_connection(TAILQ_FIRST(&shelf->bays->idle));
    free(shelf);
}

struct pool *pool_new(struct loop *loop, int64_t max_idle, _Atomic int64_t *count)
{
    struct pool *pool = xcalloc(sizeof *pool);
    *pool = (struct pool){loop, shelf_new(), .max_idle = max_idle, .count = count};
    TAILQ_INIT(&pool->idle);
    return pool;
}

void pool_free(struct pool *pool)
{
    shelf_free(pool->common);
    free(pool);
}

static struct bay *find_bay(struct pool *pool, const struct pool_place *place, bool may_create)
{
    struct shelf *shelf = place->shelf ? place->shelf : pool->common;
    struct bay_key key = {place->name, place->address, 0};
    struct bay *bay = NULL;
    struct slice address = {(const char *)&place->address, address_size(&place->address)};
    unsigned hash = (unsigned)slice_hash(address, place->name);
    HASH_FIND_BYHASHVALUE(hh, shelf->bays, &key, sizeof key, hash, bay);
    if (bay || !may_create)
        return bay;
    bay = xcalloc(sizeof *bay);
    *bay = (struct bay){key, shelf};
    TAILQ_INIT(&bay->idle);
    HASH_ADD_BYHASHVALUE(hh, shelf->bays, key, sizeof key, hash, bay);
    return bay;
}

struct connection *pool_take(struct pool *pool, const struct pool_place *place,
                             enum freshness freshness, struct task *owner)
{
    for (struct bay *bay; freshness != CONNECTION_NEW && (bay = find_bay(pool, place, false));) {
        struct connection *connection = TAILQ_FIRST(&bay->idle);
        if (!connection || (freshness == CONNECTION_YOUNG &&
                            clock_now_ms() - connection->idle_since_ms >= YOUNG_MS))
            return NULL;
        /* A request that has one chance is worth a system call, for news that the loop has not had.
         */
        if (freshness == CONNECTION_YOUNG)
            stream_suspect_input(connection->stream);
        if (is_quiet(connection->stream)) {
            leave_idle(connection);
            connection->stream->owner = owner;
            return connection;
        }
        close_connection(connection);
    }
    return NULL;
}

struct connection *pool_adopt(struct pool *pool, const struct pool_place *place,
                              struct stream *stream)
{
    struct connection *connection = xcalloc(sizeof *connection);
    task_init(&connection->task, pool->loop, run_idle);
    connection->stream = stream;
    connection->pool = pool;
    connection->bay = find_bay(pool, place, true);
    connection->bay->connections++;
    ++*pool->count;
    return connection;
}

struct stream *connection_stream(const struct connection *connection)
{
    return connection->stream;
}

void connection_release(struct connection *connection, enum disposal disposal)
{
    struct pool *pool = connection->pool;
    struct stream *stream = connection->stream;
    stream->owner = &connection->task;
    if (disposal >= DISPOSAL_CLOSE || stream->write_failed || !is_quiet(stream)) {
        close_connection(connection);
        return;
    }
    connection->is_idle = true;
    connection->idle_since_ms = clock_now_ms();
    if (disposal == DISPOSAL_KEEP_LAST)
        TAILQ_INSERT_TAIL(&connection->bay->idle, connection, in_bay);
    else
        TAILQ_INSERT_HEAD(&connection->bay->idle, connection, in_bay);
    TAILQ_INSERT_TAIL(&pool->idle, connection, by_age);
    task_wake_at(&connection->task, connection->idle_since_ms + YOUNG_MS);
    if (++pool->idle_count > pool->max_idle)
        close_connection(TAILQ_FIRST(&pool->idle));
}
