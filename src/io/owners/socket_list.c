#include "socket_list.h"

#include "retryd/base/memory.h"
#include "retryd/base/thread.h"

#include <errno.h>
#include <string.h>

struct row {
    struct socket_ends ends;
    struct socket_owner owner;
};

struct reading {
    struct row *rows; /* sorted by their ends */
    size_t count;
    int error;
};

struct socket_list {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t is_needed;
    uint64_t wanted, begun, finished; /* numbers of readings */
    struct reading latest;
    bool is_closing;
};

static int compare_ends(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct socket_ends));
}

static void add_row(void *context, const struct socket_ends *ends, const struct socket_owner *owner)
{
    struct reading *reading = context;
    reading->rows = array_extend(reading->rows, reading->count, sizeof *reading->rows);
    reading->rows[reading->count++] = (struct row){*ends, *owner};
}

static struct reading read_sockets(void)
{
    struct reading reading = {0};
    reading.error = os_list_sockets(add_row, &reading);
    if (reading.count)
        qsort(reading.rows, reading.count, sizeof *reading.rows, compare_ends);
    else if (!reading.error)
        reading.error = ENODATA; /* since our own listeners are missing */
    return reading;
}

/* Returns false when the thread is to end. */
static bool await_need(struct socket_list *list)
{
    HOLD(&list->lock);
    while (!list->is_closing && list->wanted == list->begun)
        pthread_cond_wait(&list->is_needed, &list->lock);
    list->begun = list->wanted;
    return !list->is_closing;
}

/* Returns the reading that it replaces. */
static struct reading publish(struct socket_list *list, struct reading reading)
{
    HOLD(&list->lock);
    struct reading old = list->latest;
    list->latest = reading;
    list->finished = list->begun;
    return old;
}

static void *keep_reading(void *list)
{
    while (await_need(list))
        free(publish(list, read_sockets()).rows);
    return NULL;
}

struct socket_list *socket_list_new(void)
{
    struct socket_list *list = xcalloc(sizeof *list);
    pthread_mutex_init(&list->lock, NULL);
    pthread_cond_init(&list->is_needed, NULL);
    if (thread_start(&list->thread, keep_reading, list))
        return list;
    free(list);
    return NULL;
}

void socket_list_free(struct socket_list *list)
{
    if (!list)
        return;
    pthread_mutex_lock(&list->lock);
    list->is_closing = true;
    pthread_cond_signal(&list->is_needed);
    pthread_mutex_unlock(&list->lock);
    pthread_join(list->thread, NULL);
    free(list->latest.rows);
    free(list);
}

uint64_t socket_list_renew(struct socket_list *list)
{
    HOLD(&list->lock);
    list->wanted = list->begun + 1;
    pthread_cond_signal(&list->is_needed);
    return list->wanted;
}

bool socket_list_has_read(struct socket_list *list, uint64_t number)
{
    HOLD(&list->lock);
    return list->finished >= number;
}

static const struct row *find_row(const struct reading *reading, const struct socket_ends *ends)
{
    return bsearch(ends, reading->rows, reading->count, sizeof *reading->rows, compare_ends);
}

/* The kernel takes a listener on the very address, then one on 0.0.0.0, and then one on ::. */
static const struct row *find_listener(const struct reading *reading, struct socket_ends ends)
{
    const struct row *row = find_row(reading, &ends);
    if (!row && IN6_IS_ADDR_V4MAPPED(&ends.local_ip)) {
        ends.local_ip = (struct in6_addr){.s6_addr = {[10] = 0xff, 0xff}};
        row = find_row(reading, &ends);
    }
    ends.local_ip = in6addr_any;
    return row ? row : find_row(reading, &ends);
}

int socket_list_find(struct socket_list *list, const struct socket_ends *ends,
                     struct socket_owner *owner)
{
    HOLD(&list->lock);
    if (list->latest.error)
        return list->latest.error == ENOENT ? ENODATA : list->latest.error;
    const struct row *row =
        ends->remote_port ? find_row(&list->latest, ends) : find_listener(&list->latest, *ends);
    *owner = row ? row->owner : (struct socket_owner){0};
    return row ? 0 : ENOENT;
}
