/* Fault rules at work: which requests they strike, and how often they have. Any thread may draw. */
#pragma once

#include "retryd/base/random.h"
#include "retryd/base/thread.h"
#include "retryd/call/order.h"
#include "retryd/observe/json.h"

#include <sys/queue.h>

enum { MAX_FAULTS = 1000 };

/* A request, as rules see it. */
struct subject {
    const struct request *request;
    const struct body_facts *facts; /* NULL unless its body was waited for */
    const char *listener, *shard;   /* or NULL */
};

/* The request's path as pattern_list_matches() takes it, which is NULL for a tunnel. */
const struct slice *subject_path(const struct subject *subject);

/* A fault that has struck. Zeroed, it is none. */
struct injection {
    struct fault_action action;
    const struct fault *fault;
    struct config *config; /* holds `fault`; the taker releases it */
};

struct faults {
    pthread_mutex_t lock;
    TAILQ_HEAD(, rule) rules; /* the first that strikes wins */
    size_t count;
    _Atomic uint64_t seed;
};

void faults_init(struct faults *faults);
/* Removes the faults that came from the configuration file, or with `all` every fault. */
void faults_clear(struct faults *faults, bool all);
/* Restarts the counts of a shard, or of all shards with NULL. With `removes`, also removes the
 * faults that were added for the shard at run time. */
void faults_rewind(struct faults *faults, const char *shard, bool removes);

/* Adds a fault in place of any with the same name and shard, and returns it as JSON. Holds a
 * reference to `config`, which contains `fault`. In the JSON here and below, a condition loses its
 * secrets, those in `names` too. */
json_t *faults_add(struct faults *faults, struct config *config, const struct fault *fault,
                   bool from_file, const struct secret_names *names);
/* Removes a fault, and returns it as JSON, or NULL if not found. A NULL shard matches any. */
json_t *faults_remove(struct faults *faults, const char *name, const char *shard,
                      const struct secret_names *names);
/* Lists the faults. Given a shard, lists only those that can strike it, with its counts. */
json_t *faults_to_json(struct faults *faults, const char *shard, const struct secret_names *names);
bool faults_single_out(struct faults *faults, const char *listener);
/* Whether some fault could strike a request to the subject's host, whatever its path. */
bool faults_cover_host(struct faults *faults, const struct subject *subject);

/* Returns an object whose keys are the texts that faults look for in the request's body, or NULL if
 * the body cannot decide whether a fault strikes. */
json_t *faults_wanted_texts(struct faults *faults, const struct subject *subject);

#define KIND(kind) (1U << (kind))

/* Draws the fault that strikes the request, if any. `kinds` is a mask of the kinds to consider. */
struct injection faults_draw(struct faults *faults, enum side side, const struct subject *subject,
                             unsigned kinds);
