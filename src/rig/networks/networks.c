#include "private.h"

#include "retryd/classify/shown_urls.h"

#include <stdio.h>

static void update_shapers(struct networks *networks)
{
    for (struct shaper *shaper = LIST_FIRST(&networks->shapers); shaper;
         shaper = LIST_NEXT(shaper, link)) {
        shaper_update(shaper);
        task_wake_from_afar(shaper->owner);
    }
}

static void enter_phase(struct active_network *network, size_t index, int64_t at_ms)
{
    bool is_last = index + 1 == network->phase_count && !network->repeats;
    network->current = index;
    network->phase_ends_ms = is_last ? FOREVER_MS : at_ms + network->phases[index].ms;
    network->busy_until_ms[DOWN] = network->busy_until_ms[UP] = 0;
}

static void run_timelines(struct task *task)
{
    struct networks *networks = CONTAINER_OF(task, struct networks, task);
    HOLD(&networks->lock);
    for (struct active_network *network = LIST_FIRST(&networks->active); network;
         network = LIST_NEXT(network, link)) {
        while (task_due(task, network->phase_ends_ms)) {
            /* After a suspend, the timeline goes on from now and does not replay every step. */
            enter_phase(network, (network->current + 1) % network->phase_count,
                        MAX(network->phase_ends_ms, clock_now_ms() - SECOND_MS));
            update_shapers(networks);
        }
    }
}

void networks_init(struct networks *networks, struct loop *loop)
{
    *networks = (struct networks){0};
    pthread_mutex_init(&networks->lock, NULL);
    task_init(&networks->task, loop, run_timelines);
}

void networks_seed(struct networks *networks, uint64_t seed)
{
    HOLD(&networks->lock);
    networks->random.state = seed;
}

void networks_fini(struct networks *networks)
{
    networks_clear(networks, &(struct coverage){SIDE_COUNT});
    task_fini(&networks->task);
}

static void network_free(struct active_network *network)
{
    pattern_list_clear(&network->match);
    free(network->name);
    free(network->listener);
    free(network->shard);
    free(network->match_text);
    free(network->shown_match);
    free(network->phases);
    free(network);
}

/* With `exactly`, NULL is a value like any other. Without, it agrees with everything. */
static bool agrees(const char *own, const char *given, bool exactly)
{
    return same_text(own, given) || (!given && !exactly);
}

static void remove_where(struct networks *networks, const struct coverage *coverage, bool exactly)
{
    for (struct active_network *network = LIST_FIRST(&networks->active), *next = NULL; network;
         network = next) {
        next = LIST_NEXT(network, link);
        if ((coverage->side != SIDE_COUNT && coverage->side != network->side) ||
            !agrees(network->listener, coverage->listener, exactly) ||
            !agrees(network->shard, coverage->shard, exactly) ||
            !(agrees(network->match_text, coverage->match, exactly) ||
              agrees(network->shown_match, coverage->match, exactly)))
            continue;
        LIST_REMOVE(network, link);
        networks->count--;
        network_free(network);
    }
}

void networks_clear(struct networks *networks, const struct coverage *coverage)
{
    HOLD(&networks->lock);
    remove_where(networks, coverage, false);
    update_shapers(networks);
}

static void copy_phases(struct active_network *network, const struct config *config,
                        const struct network *profile)
{
    const struct timeline *timeline = &profile->timeline;
    network->phase_count = MAX(timeline->count, 1);
    network->phases = xcalloc(network->phase_count * sizeof *network->phases);
    network->repeats = timeline->repeats;
    for (size_t i = 0; i < network->phase_count; i++) {
        const struct network *step =
            timeline->count ? config_network(config, timeline->steps[i].network) : profile;
        struct phase *phase = &network->phases[i];
        snprintf(phase->name, sizeof phase->name, "%s", step->named.name);
        phase->conditions = step->conditions;
        phase->ms = timeline->count ? timeline->steps[i].ms : FOREVER_MS;
    }
}

bool networks_set(struct networks *networks, const struct config *config, const char *name,
                  const struct coverage *coverage, struct buffer *why)
{
    if (config_lacks_network(config, name, why))
        return false;
    struct active_network *network = xcalloc(sizeof *network);
    struct slice rest = slice_of(coverage->match ? coverage->match : "");
    for (struct slice item; pattern_next_pasted(&rest, &item);) {
        const char *flaw = pattern_list_add_pasted(&network->match, item);
        if (flaw) {
            network_free(network);
            return complain(why, "match: %s", flaw);
        }
    }
    network->name = xstrdup(config_network(config, name)->named.name);
    network->side = coverage->side;
    network->listener = coverage->listener ? xstrdup(coverage->listener) : NULL;
    network->shard = coverage->shard ? xstrdup(coverage->shard) : NULL;
    network->match_text = coverage->match ? xstrdup(coverage->match) : NULL;
    network->shown_match = urls_without_credentials(&config->proxy.secret_names, coverage->match);
    copy_phases(network, config, config_network(config, name));
    enter_phase(network, 0, clock_now_ms());

    HOLD(&networks->lock);
    remove_where(networks, coverage, true);
    if (networks->count == MAX_ACTIVE_NETWORKS) {
        network_free(network);
        return complain(why, "%d networks are active already", MAX_ACTIVE_NETWORKS);
    }
    LIST_INSERT_HEAD(&networks->active, network, link);
    networks->count++;
    update_shapers(networks);
    task_wake(&networks->task);
    return true;
}

json_t *networks_to_json(const struct networks *networks)
{
    json_t *list = must(json_array());
    for (const struct active_network *network = LIST_FIRST(&networks->active); network;
         network = LIST_NEXT(network, link)) {
        int64_t left_ms = MAX(0, network->phase_ends_ms - clock_now_ms());
        json_array_append_new(
            list,
            json_pack("{ss ss? ss ss? ss? ss so}", "profile", network->name, "shard",
                      network->shard, "side", side_names[network->side], "listener",
                      network->listener, "match", network->shown_match, "phase",
                      network->phases[network->current].name, "next_in_ms",
                      network->phase_ends_ms == FOREVER_MS ? json_null() : json_integer(left_ms)));
    }
    return list;
}

bool networks_single_out(struct networks *networks, const char *listener)
{
    HOLD(&networks->lock);
    for (const struct active_network *network = LIST_FIRST(&networks->active); network;
         network = LIST_NEXT(network, link))
        if (same_text(network->listener, listener))
            return true;
    return false;
}
