#include "retryd/rig/shards.h"

void shards_init(struct shards *shards)
{
    pthread_mutex_init(&shards->lock, NULL);
    shards->names = must(json_object());
}

void shards_fini(struct shards *shards)
{
    json_decref(shards->names);
}

void shards_forget(struct shards *shards, const char *name)
{
    HOLD(&shards->lock);
    if (!name)
        json_object_clear(shards->names);
    else if (!json_is_true(json_object_get(shards->names, name)))
        json_object_del(shards->names, name);
}

bool shards_add(struct shards *shards, const char *name, bool is_named_by_rule)
{
    if (!name)
        return true;
    HOLD(&shards->lock);
    const json_t *known = json_object_get(shards->names, name);
    if (!known && !is_named_by_rule && json_object_size(shards->names) >= MAX_SHARDS)
        return false;
    json_object_set_new(shards->names, name, json_boolean(is_named_by_rule || json_is_true(known)));
    return true;
}

bool shards_has_named(struct shards *shards, const char *name)
{
    HOLD(&shards->lock);
    return json_is_true(json_object_get(shards->names, name));
}

json_t *shards_to_json(struct shards *shards)
{
    HOLD(&shards->lock);
    json_t *list = json_array();
    const char *name = NULL;
    const json_t *value = NULL;
    json_object_foreach (shards->names, name, value)
        json_array_append_new(list, json_string(name));
    return list;
}
