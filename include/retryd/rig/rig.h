/* The test rig. With rig.enabled off there is none, and nothing here is called. */
#pragma once

#include "retryd/observe/log.h"
#include "retryd/observe/metrics.h"
#include "retryd/rig/audit.h"
#include "retryd/rig/networks.h"

struct rig {
    struct faults faults;
    struct networks networks;
    struct audit *audit;
    struct log *log;
    struct metrics *metrics;
};

struct rig *rig_new(struct loop *loop, struct config *config, struct log *log,
                    struct metrics *metrics);
/* Every shaper must be gone. */
void rig_free(struct rig *rig);

/* Back to the faults and networks of `config`. With `wholly`, faults that were added since and the
 * audit's findings go too. */
void rig_restore(struct rig *rig, struct config *config, bool wholly);
/* Whether a listener has a fault or a network of its own, and so needs breakers of its own. */
bool rig_singles_out(struct rig *rig, const char *listener);
