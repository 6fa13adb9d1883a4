#include "census.h"

#include "retryd/base/units.h"

enum { MAX_HASHES = 4 * MAX_WATCHED_REQUESTS };

void census_init(struct census *census)
{
    *census = (struct census){must(json_object()), must(json_object())};
}

void census_fini(struct census *census)
{
    json_decref(census->kinds);
    json_decref(census->hashes);
}

static void add_to(json_t *kind, const char *count, int64_t more)
{
    json_object_set_new(kind, count, json_integer(json_number_at(kind, count) + more));
}

/* Remembers the hash, and returns whether it was known. */
static bool has_met(struct census *census, uint64_t hash)
{
    char name[MAX_DIGITS + 1];
    digits_write(name, hash);
    if (json_object_get(census->hashes, name))
        return true;
    if (json_object_size(census->hashes) == MAX_HASHES)
        json_object_del(census->hashes, json_object_iter_key(json_object_iter(census->hashes)));
    json_object_set_new(census->hashes, name, json_true());
    return false;
}

static void count_write(struct census *census, json_t *kind, const struct observation *seen)
{
    uint64_t key = seen->fingerprint.key;
    uint64_t anywhere = slice_hash(slice_of(seen->endpoint),
                                   slice_hash(slice_of(seen->operation ? seen->operation : ""), 0));
    if (key && has_met(census, slice_hash(slice_of(seen->upstream), anywhere ^ key)))
        return;
    bool has_shared_key = key && has_met(census, anywhere ^ key);
    add_to(kind, "writes", 1);
    add_to(kind, "shared_keys", has_shared_key);
    add_to(kind, "repeats", has_met(census, seen->fingerprint.hash));
    add_to(kind, "echoes", has_met(census, anywhere + seen->content) && !has_shared_key);
}

void census_add(struct census *census, const struct observation *seen)
{
    if (!json_object_get(census->kinds, seen->call) &&
        json_object_size(census->kinds) < MAX_LISTED_ENDPOINTS)
        json_object_set_new(census->kinds, seen->call,
                            json_pack("{ss ss ss ss ss ss* si si si sb}", "call", seen->call,
                                      "method", seen->method, "url", seen->url, "upstream",
                                      seen->upstream, "endpoint", seen->endpoint, "operation",
                                      seen->operation, "calls", 0, "writes", 0, "repeats", 0,
                                      "client_resends", seen->client_resends));
    json_t *kind = json_object_get(census->kinds, seen->call);
    if (!kind)
        return;
    add_to(kind, "calls", 1);
    if (!seen->is_write)
        add_to(kind, "repeats", has_met(census, seen->fingerprint.hash));
    else if (seen->has_arrived && seen->status / 100 != 4 &&
             !(seen->ignored_rules >> RULE_DUPLICATE_WRITE & 1))
        count_write(census, kind, seen);
}

void census_sum(const struct census *census, json_t *sums)
{
    static const char *const counts[] = {"calls", "writes", "repeats", "shared_keys", "echoes"};
    const char *call = NULL;
    json_t *kind = NULL;
    json_object_foreach (census->kinds, call, kind) {
        json_t *sum = json_object_get(sums, call);
        for (size_t i = 0; sum && i < COUNT_OF(counts); i++)
            add_to(sum, counts[i], json_number_at(kind, counts[i]));
        if (!sum)
            json_object_set_new(sums, call, json_deep_copy(kind));
    }
}
