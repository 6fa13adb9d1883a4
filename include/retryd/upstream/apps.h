/* How long apps wait for an answer, as far as that has been learnt. All workers share it. */
#pragma once

#include "retryd/base/thread.h"
#include "retryd/http/request.h"
#include "retryd/policy/patience.h"

struct apps {
    pthread_mutex_t lock;
    struct patience patience;
};

/* Returns a hash that identifies an app together with its endpoint. `listener` may be NULL. */
uint64_t app_of(const struct request *request, const char *listener, const struct address *client);

/* These call their namesakes in policy/patience.h, under the lock and with the current time. */
void apps_note_leaving(struct apps *apps, uint64_t app, int64_t age_ms);
void apps_note_waiting(struct apps *apps, uint64_t app, int64_t age_ms);
int64_t apps_answer_by_ms(struct apps *apps, uint64_t app);
