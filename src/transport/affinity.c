#include "native_pool.h"

#include <poll.h>

void affinity_fini(struct affinity *affinity)
{
    stream_free(affinity->spare, false);
    if (!affinity->pool)
        return;
    pool_group_free(affinity->pool->pool_group);
    multi_share_free(affinity->pool->curl_share);
    free(affinity->pool);
}

struct private_pool *affinity_pool_for(struct affinity *affinity, const struct request *request)
{
    if (request->is_grpc)
        return NULL;
    if (!affinity->pool && request_authenticates_connection(request)) {
        affinity->pool = xmalloc(sizeof *affinity->pool);
        *affinity->pool = (struct private_pool){pool_group_new(), multi_share_new()};
    }
    return affinity->pool;
}

void affinity_keep_spare(struct affinity *affinity, struct stream *stream)
{
    if (stream && !stream->layer)
        affinity->spare = stream;
    else
        stream_free(stream, false);
}

int affinity_take_spare(struct affinity *affinity)
{
    struct stream *spare = affinity->spare;
    affinity->spare = NULL;
    if (spare && clock_now_ms() - spare->written_ms < YOUNG_MS && spare->in.len == 0 &&
        poll(&(struct pollfd){.fd = spare->fd, .events = POLLIN}, 1, 0) == 0)
        return stream_take_socket(spare);
    stream_free(spare, false);
    return -1;
}
