#include "route_index.h"

#include <string.h>
#include <uthash.h>

/* A set of numbers, in ascending order. */
struct numbers {
    size_t *items;
    size_t count;
};

/* In `hosts`, the hash of a host's ending leads to the lengths of the path starts that go with it.
 * In `paths`, the hash of both leads to the routes. Texts that share a hash just share a drawer. */
struct drawer {
    uint64_t hash;
    struct numbers numbers;
    UT_hash_handle hh;
};

struct route_index {
    struct numbers host_lengths;
    struct drawer *hosts, *paths;
};

static void add_number(struct numbers *numbers, size_t number)
{
    size_t at = numbers->count;
    while (at > 0 && numbers->items[at - 1] > number)
        at--;
    if (at > 0 && numbers->items[at - 1] == number)
        return;
    numbers->items = array_extend(numbers->items, numbers->count, sizeof number);
    memmove(&numbers->items[at + 1], &numbers->items[at], (numbers->count++ - at) * sizeof number);
    numbers->items[at] = number;
}

static struct drawer *find_drawer(struct drawer *table, uint64_t hash)
{
    struct drawer *drawer = NULL;
    HASH_FIND(hh, table, &hash, sizeof hash, drawer);
    return drawer;
}

static void file_under(struct drawer **table, uint64_t hash, size_t number)
{
    struct drawer *drawer = find_drawer(*table, hash);
    if (!drawer) {
        drawer = xcalloc(sizeof *drawer);
        drawer->hash = hash;
        HASH_ADD(hh, *table, hash, sizeof hash, drawer);
    }
    add_number(&drawer->numbers, number);
}

static void file_pattern(struct route_index *index, const struct pattern *pattern, size_t route)
{
    const char *star = strrchr(pattern->host, '*');
    struct slice ending = slice_of(star ? star + 1 : pattern->host);
    struct slice start = slice_of(pattern->path ? pattern->path + 1 : "");
    start.len = slice_find(start, "*");
    uint64_t hash = slice_hash(ending, 0);
    add_number(&index->host_lengths, ending.len);
    file_under(&index->hosts, hash, start.len);
    file_under(&index->paths, slice_hash(start, hash), route);
}

struct route_index *route_index_new(const struct named_list *routes)
{
    struct route_index *index = xcalloc(sizeof *index);
    for (size_t i = 0; i < routes->count; i++) {
        const struct pattern_list *match = &((const struct route *)routes->items[i])->match;
        for (size_t j = 0; j < match->count; j++)
            file_pattern(index, &match->items[j], i);
    }
    return index;
}

static void free_drawers(struct drawer *table)
{
    FOR_EACH_TAKEN (drawer, table) {
        free(drawer->numbers.items);
        free(drawer);
    }
}

void route_index_free(struct route_index *index)
{
    free_drawers(index->hosts);
    free_drawers(index->paths);
    free(index->host_lengths.items);
    free(index);
}

struct search {
    const struct config *config;
    const struct host_port *host_port;
    const struct slice *path;
    size_t best; /* the number of routes while none has matched */
};

static void try_routes(struct search *search, const struct numbers *routes)
{
    for (size_t i = 0; i < routes->count && routes->items[i] < search->best; i++) {
        const struct named *named = search->config->routes.items[routes->items[i]];
        if (pattern_list_matches(&((const struct route *)named)->match, search->host_port,
                                 search->path))
            search->best = routes->items[i];
    }
}

static void try_paths(struct search *search, const struct drawer *host)
{
    const struct numbers *lengths = &host->numbers;
    struct slice path = search->path ? *search->path : SLICE("");
    uint64_t hash = host->hash;
    size_t hashed = 0;
    slice_consume(&path, "/");
    for (size_t i = 0; i < lengths->count && lengths->items[i] <= path.len; i++) {
        hash = slice_hash(slice_skip(slice_first(path, lengths->items[i]), hashed), hash);
        hashed = lengths->items[i];
        const struct drawer *drawer = find_drawer(search->config->route_index->paths, hash);
        if (drawer)
            try_routes(search, &drawer->numbers);
    }
}

const struct route *config_route(const struct config *config, const struct host_port *host_port,
                                 const struct slice *path)
{
    const struct numbers *lengths = &config->route_index->host_lengths;
    struct search search = {config, host_port, path, config->routes.count};
    struct slice host = slice_of(host_port->host);
    for (size_t i = 0; i < lengths->count && lengths->items[i] <= host.len; i++) {
        uint64_t hash = slice_hash(slice_skip(host, host.len - lengths->items[i]), 0);
        const struct drawer *drawer = find_drawer(config->route_index->hosts, hash);
        if (drawer)
            try_paths(&search, drawer);
    }
    return search.best < config->routes.count
               ? (const struct route *)config->routes.items[search.best]
               : NULL;
}
