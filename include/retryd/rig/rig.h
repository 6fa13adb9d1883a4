/* The test rig. With rig.enabled off there is none, and nothing here is called. */
#pragma once

#include "retryd/observe/log.h"
#include "retryd/observe/metrics.h"
#include "retryd/rig/audit.h"
#include "retryd/rig/har.h"
#include "retryd/rig/networks.h"
#include "retryd/rig/shards.h"

struct rig {
    struct faults faults;
    struct networks networks;
    struct shards shards;
    struct audit *audit;
    struct har *har;
    pthread_mutex_t turns_lock;
    json_t *turns; /* for a replay: by shard, how often each list of answers has served */
    _Atomic bool forbids_retries;
    struct log *log;
    struct metrics *metrics;
};

struct rig *rig_new(struct loop *loop, struct config *config, struct log *log,
                    struct metrics *metrics);
/* Every shaper must be gone. */
void rig_free(struct rig *rig);

/* After a reload: the faults and networks of `config` take the place of the old file's. */
void rig_follow_config(struct rig *rig, struct config *config);
/* Clears the counts, the audit and the recording of a shard, or of all shards with NULL. Unless
 * `keeps_rules` is set, also goes back to the faults and networks of `config`. */
void rig_reset(struct rig *rig, struct config *config, const char *shard, bool keeps_rules);
