/* Simulated networks, and the shapers that impose them on client connections. Networks may be
 * changed only on the loop given to networks_init(). A shaper may be on any loop. */
#pragma once

#include "retryd/io/loop.h"
#include "retryd/rig/faults.h"

enum { MAX_ACTIVE_NETWORKS = 256 };

struct active_network;
struct shaper;

struct networks {
    struct task task;     /* moves timelines on */
    pthread_mutex_t lock; /* guards the members below, and each shaper's view of them */
    struct random random;
    LIST_HEAD(, active_network) active; /* newest first */
    size_t count;
    LIST_HEAD(, shaper) shapers;
};

/* The traffic that a network covers. A NULL member matches everything. */
struct coverage {
    enum side side;
    const char *listener;
    const char *match; /* patterns, as in the file */
    const char *shard;
};

void networks_init(struct networks *networks, struct loop *loop);
void networks_fini(struct networks *networks);
void networks_seed(struct networks *networks, uint64_t seed);

/* Starts a network in place of any with the same coverage. False with the cause in `why`. */
bool networks_set(struct networks *networks, const struct config *config, const char *name,
                  const struct coverage *coverage, struct buffer *why);
/* Removes the networks that agree with what `coverage` names. SIDE_COUNT means both sides. */
void networks_clear(struct networks *networks, const struct coverage *coverage);
json_t *networks_to_json(const struct networks *networks);
bool networks_single_out(struct networks *networks, const char *listener);

/* Imposes networks on one client connection. Zeroed, it is not yet attached. */
struct shaper {
    struct networks *networks;
    struct task *owner;
    struct host_port host_port;
    char *path; /* NULL for a tunnel */
    const char *listener;
    char *shard;
    struct active_network *on[SIDE_COUNT];
    _Atomic bool torn[SIDE_COUNT]; /* that side has gone offline; the owner resets this */
    struct {
        size_t credit;  /* bytes reserved... */
        int64_t due_ms; /* ...and when they have crossed */
    } lanes[DIRECTION_COUNT];
    LIST_ENTRY(shaper) link;
};

/* The owner is woken whenever its networks change. */
void shaper_attach(struct shaper *shaper, struct networks *networks, const struct subject *subject,
                   struct task *owner);
void shaper_detach(struct shaper *shaper);

struct surroundings {
    enum reach reach;
    char network[MAX_NAME_LENGTH + 1]; /* empty if there is none */
};

struct surroundings shaper_surroundings(const struct shaper *shaper, enum side side);
/* One round trip, with its jitter drawn. */
int64_t shaper_latency_ms(struct shaper *shaper, enum side side);
/* How many of `wanted` bytes may pass now. If not all, the owner is woken when more may. Only the
 * slower side holds any back; SIDE_COUNT stands for whichever that is. */
size_t shaper_grant(struct shaper *shaper, enum side side, enum direction direction, size_t wanted);
