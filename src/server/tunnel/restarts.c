#include "retryd/server/restarts.h"

static struct restart *find(struct restarts *restarts, const struct address *server)
{
    for (struct restart *each = restarts->items; each < restarts->items + MAX_RESTARTS; each++)
        if (address_equal(&each->server, server))
            return each;
    return NULL;
}

void restarts_expect(struct restarts *restarts, const struct address *server, int64_t until_ms)
{
    HOLD(&restarts->lock);
    struct restart *place = find(restarts, server);
    struct restart *oldest = restarts->items;
    for (struct restart *each = oldest; each < restarts->items + MAX_RESTARTS; each++)
        oldest = each->until_ms < oldest->until_ms ? each : oldest;
    *(place ? place : oldest) = (struct restart){*server, until_ms};
}

int64_t restarts_until_ms(struct restarts *restarts, const struct address *server)
{
    HOLD(&restarts->lock);
    const struct restart *restart = find(restarts, server);
    return restart ? restart->until_ms : 0;
}
