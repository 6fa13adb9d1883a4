#include "retryd/server/roaming.h"

#include "retryd/server/shared.h"
#include "retryd/upstream/upstream.h"

enum { LOOK_EVERY_MS = 100, SHORTEST_SLEEP_MS = 1000 };

void roaming_init(struct roaming *roaming)
{
    *roaming = (struct roaming){.slept_ms = os_slept_ms()};
    pthread_mutex_init(&roaming->lock, NULL);
    os_network_watch_init(&roaming->watch);
}

void roaming_fini(struct roaming *roaming)
{
    os_network_watch_fini(&roaming->watch);
}

int64_t roaming_count_moves(struct shared *shared)
{
    struct roaming *roaming = &shared->roaming;
    if (clock_now_ms() < roaming->next_look_ms)
        return roaming->moves;
    HOLD(&roaming->lock);
    int64_t before_ms = roaming->slept_ms;
    roaming->slept_ms = os_slept_ms();
    bool has_slept = roaming->slept_ms - before_ms >= SHORTEST_SLEEP_MS;
    if (os_network_has_changed(&roaming->watch) || has_slept) {
        log_message(shared->log, LOG_LEVEL_INFO, "%s, so connections and names are made afresh",
                    has_slept ? "the machine has slept" : "the network has changed");
        upstreams_invite_probes(shared->upstreams);
        roaming->moves++;
    }
    roaming->next_look_ms = clock_now_ms() + LOOK_EVERY_MS;
    return roaming->moves;
}
