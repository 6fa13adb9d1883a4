#include "private.h"

#include <math.h>
#include <stdio.h>

enum {
    /* Connections take turns on a link, each for this long. */
    TURN_MS = 20,
    /* Time that a link may make up for, since timers run a little late. */
    SLACK_MS = 15,
};

static const struct conditions *conditions_of(const struct active_network *network)
{
    return &network->phases[network->current].conditions;
}

/* Scores how closely a network fits the shaper, or 0 if it does not cover it. A shard's network
 * beats a listener's, which beats one for some hosts, which beats one for all traffic. */
static int closeness(const struct active_network *network, const struct shaper *shaper)
{
    struct slice path = slice_of(shaper->path ? shaper->path : "");
    if ((network->shard && !same_text(network->shard, shaper->shard)) ||
        (network->listener && !same_text(network->listener, shaper->listener)) ||
        (network->match.count &&
         !pattern_list_matches(&network->match, &shaper->host_port, shaper->path ? &path : NULL)))
        return 0;
    return 1 + (network->match.count > 0) + 2 * (network->listener != NULL) +
           4 * (network->shard != NULL);
}

void shaper_update(struct shaper *shaper)
{
    int best[SIDE_COUNT] = {0};
    memset(shaper->on, 0, sizeof shaper->on);
    memset(shaper->lanes, 0, sizeof shaper->lanes);
    for (struct active_network *network = LIST_FIRST(&shaper->networks->active); network;
         network = LIST_NEXT(network, link)) {
        int score = closeness(network, shaper);
        if (score > best[network->side]) {
            best[network->side] = score;
            shaper->on[network->side] = network;
        }
    }
    for (int side = 0; side < SIDE_COUNT; side++)
        if (shaper->on[side] && conditions_of(shaper->on[side])->reach == REACH_OFFLINE)
            shaper->torn[side] = true;
}

void shaper_detach(struct shaper *shaper)
{
    if (!shaper->networks)
        return;
    HOLD(&shaper->networks->lock);
    LIST_REMOVE(shaper, link);
    free(shaper->path);
    free(shaper->shard);
    *shaper = (struct shaper){0};
}

void shaper_attach(struct shaper *shaper, struct networks *networks, const struct subject *subject,
                   struct task *owner)
{
    shaper_detach(shaper);
    shaper->networks = networks;
    shaper->owner = owner;
    shaper->host_port = subject->request->url.host_port;
    shaper->path = subject_path(subject) ? slice_dup(*subject_path(subject)) : NULL;
    shaper->shard = subject->shard ? xstrdup(subject->shard) : NULL;
    shaper->listener = subject->listener;
    HOLD(&networks->lock);
    LIST_INSERT_HEAD(&networks->shapers, shaper, link);
    shaper_update(shaper);
}

struct surroundings shaper_surroundings(const struct shaper *shaper, enum side side)
{
    struct surroundings found = {REACH_OPEN};
    HOLD(&shaper->networks->lock);
    if (shaper->on[side]) {
        found.reach = conditions_of(shaper->on[side])->reach;
        snprintf(found.network, sizeof found.network, "%s", shaper->on[side]->name);
    }
    return found;
}

int64_t shaper_latency_ms(struct shaper *shaper, enum side side)
{
    HOLD(&shaper->networks->lock);
    if (!shaper->on[side])
        return 0;
    const struct conditions *conditions = conditions_of(shaper->on[side]);
    int64_t jitter_ms = random_below(&shaper->networks->random, 2 * conditions->jitter_ms + 1) -
                        conditions->jitter_ms;
    return MAX(0, conditions->latency_ms + jitter_ms);
}

static struct active_network *bottleneck(const struct shaper *shaper, enum direction direction)
{
    struct active_network *slowest = NULL;
    int64_t least = INT64_MAX;
    for (int side = 0; side < SIDE_COUNT; side++) {
        int64_t rate = shaper->on[side]
                           ? conditions_of(shaper->on[side])->bits_per_second[direction]
                           : SETTING_OFF;
        if (rate != SETTING_OFF && rate < least) {
            least = rate;
            slowest = shaper->on[side];
        }
    }
    return slowest;
}

size_t shaper_grant(struct shaper *shaper, enum side side, enum direction direction, size_t wanted)
{
    if (wanted == 0)
        return wanted;
    HOLD(&shaper->networks->lock);
    struct active_network *network = bottleneck(shaper, direction);
    if (!network || (side != SIDE_COUNT && side != network->side))
        return wanted;
    size_t *credit = &shaper->lanes[direction].credit;
    if (*credit == 0) {
        /* Each connection reserves the link's next free stretch, so that they take turns. */
        double bytes_per_ms = (double)conditions_of(network)->bits_per_second[direction] / 8000;
        double *busy_until_ms = &network->busy_until_ms[direction];
        *credit = MIN(wanted, (size_t)ceil(bytes_per_ms * TURN_MS));
        *busy_until_ms = fmax(*busy_until_ms, (double)(clock_now_ms() - SLACK_MS)) +
                         (double)*credit / bytes_per_ms;
        shaper->lanes[direction].due_ms = (int64_t)*busy_until_ms;
    }
    if (!task_due(shaper->owner, shaper->lanes[direction].due_ms))
        return 0;
    size_t granted = MIN(wanted, *credit);
    *credit -= granted;
    task_wake(shaper->owner);
    return granted;
}
