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
    rig_restore(rig, config, true);
    return rig;
}

void rig_free(struct rig *rig)
{
    if (!rig)
        return;
    faults_clear(&rig->faults, true);
    networks_fini(&rig->networks);
    audit_free(rig->audit);
    free(rig);
}

static void start_network(struct rig *rig, const struct config *config, const char *name,
                          const char *listener)
{
    struct buffer ignored = {0}; /* the name was checked when the file was loaded */
    if (name && !slice_is_nocase(slice_of(name), "none"))
        networks_set(&rig->networks, config, name, &(struct coverage){config->rig.side, listener},
                     &ignored);
    buffer_clear(&ignored);
}

void rig_restore(struct rig *rig, struct config *config, bool wholly)
{
    uint64_t seed = (uint64_t)config->rig.seed;
    if (config->rig.seed == SETTING_OFF)
        evutil_secure_rng_get_bytes(&seed, sizeof seed);
    rig->faults.seed = seed;
    networks_seed(&rig->networks, seed);
    faults_clear(&rig->faults, wholly);
    for (size_t i = 0; i < config->faults.count; i++)
        json_decref(
            faults_add(&rig->faults, config, (const struct fault *)config->faults.items[i], true));

    networks_clear(&rig->networks, &(struct coverage){SIDE_COUNT});
    for (size_t i = 0; i < config->listeners.count; i++) {
        const struct listener *listener = (const struct listener *)config->listeners.items[i];
        start_network(rig, config, listener->network, listener->named.name);
    }
    start_network(rig, config, config->rig.network, NULL);
    if (wholly)
        audit_clear(rig->audit);
}

bool rig_singles_out(struct rig *rig, const char *listener)
{
    return listener && (faults_single_out(&rig->faults, listener) ||
                        networks_single_out(&rig->networks, listener));
}
