#include "retryd/rig/rig.h"

#include <event2/util.h>

struct rig *rig_new(struct loop *loop, struct config *config, struct log *log,
                    struct metrics *metrics)
{
    struct rig *rig = xcalloc(sizeof *rig);
    rig->log = log;
    rig->metrics = metrics;
    faults_init(&rig->faults);
    networks_init(&rig->networks, loop);
    rig->audit = audit_new();
    rig->har = har_new();
    shards_init(&rig->shards);
    pthread_mutex_init(&rig->turns_lock, NULL);
    rig->turns = must(json_object());
    rig_follow_config(rig, config);
    return rig;
}

void rig_free(struct rig *rig)
{
    if (!rig)
        return;
    faults_clear(&rig->faults, true);
    networks_fini(&rig->networks);
    audit_free(rig->audit);
    har_free(rig->har);
    shards_fini(&rig->shards);
    json_decref(rig->turns);
    free(rig);
}

static void start_network(struct rig *rig, const struct config *config, const char *name,
                          const char *listener, const char *shard)
{
    struct buffer ignored = {0}; /* the name was checked when the file was loaded */
    shards_add(&rig->shards, shard, true);
    if (name && !slice_is_nocase(slice_of(name), "none"))
        networks_set(&rig->networks, config, name,
                     &(struct coverage){config->rig.side, listener, .shard = shard}, &ignored);
    buffer_clear(&ignored);
}

static void restore_networks(struct rig *rig, const struct config *config, const char *shard)
{
    networks_clear(&rig->networks, &(struct coverage){SIDE_COUNT, .shard = shard});
    for (size_t i = 0; i < config->networks.count; i++) {
        const struct network *network = (const struct network *)config->networks.items[i];
        if (network->shard && shard_is_among(network->shard, shard))
            start_network(rig, config, network->named.name, NULL, network->shard);
    }
    for (size_t i = 0; !shard && i < config->listeners.count; i++) {
        const struct listener *listener = (const struct listener *)config->listeners.items[i];
        start_network(rig, config, listener->network, listener->named.name, NULL);
    }
    if (!shard)
        start_network(rig, config, config->rig.network, NULL, NULL);
}

void rig_follow_config(struct rig *rig, struct config *config)
{
    /* A drawn seed has 32 bits, so that it can be read out and typed in. */
    uint32_t drawn = 0;
    evutil_secure_rng_get_bytes(&drawn, sizeof drawn);
    uint64_t seed = config->rig.seed == SETTING_OFF ? drawn : (uint64_t)config->rig.seed;
    rig->faults.seed = seed;
    networks_seed(&rig->networks, seed);
    faults_clear(&rig->faults, false);
    for (size_t i = 0; i < config->faults.count; i++) {
        const struct fault *fault = (const struct fault *)config->faults.items[i];
        shards_add(&rig->shards, fault->shard, true);
        json_decref(faults_add(&rig->faults, config, fault, true, NULL));
    }
    restore_networks(rig, config, NULL);
}

void rig_reset(struct rig *rig, struct config *config, const char *shard, bool keeps_rules)
{
    faults_rewind(&rig->faults, shard, !keeps_rules);
    if (!keeps_rules)
        shards_forget(&rig->shards, shard);
    if (!keeps_rules && shard)
        restore_networks(rig, config, shard);
    else if (!keeps_rules)
        rig_follow_config(rig, config);
    audit_clear(rig->audit, shard);
    har_clear(rig->har, shard);
    HOLD(&rig->turns_lock);
    if (shard)
        json_object_del(rig->turns, shard);
    else
        json_object_clear(rig->turns);
}
