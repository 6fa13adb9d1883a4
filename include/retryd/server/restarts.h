/* The servers that have lately ended a captured client's kept-alive connection. Such a server may
 * be restarting, so the client's next connect() is worth holding. Any thread may use the list. */
#pragma once

#include "retryd/base/address.h"
#include "retryd/base/thread.h"

enum { MAX_RESTARTS = 64 };

struct restarts {
    pthread_mutex_t lock;
    struct restart {
        struct address server;
        int64_t until_ms;
    } items[MAX_RESTARTS];
};

void restarts_expect(struct restarts *restarts, const struct address *server, int64_t until_ms);
/* Returns until when the server is worth waiting for, or 0. */
int64_t restarts_until_ms(struct restarts *restarts, const struct address *server);
