/* How long apps wait for an answer, as far as that has been learnt. All workers share it. */
#pragma once

#include "retryd/base/thread.h"
#include "retryd/http/request.h"
#include "retryd/policy/patience.h"

struct apps {
    pthread_mutex_t lock;
    struct patience patience;
};

/* Tells apart the apps that send requests to each upstream. `listener` may be NULL. */
uint64_t app_of(const struct request *request, const char *listener, const struct address *client);

/* As the functions of patience.h. */
void apps_note_leaving(struct apps *apps, uint64_t app, int64_t age_ms);
void apps_note_waiting(struct apps *apps, uint64_t app, int64_t age_ms);
int64_t apps_answer_by_ms(struct apps *apps, uint64_t app);
