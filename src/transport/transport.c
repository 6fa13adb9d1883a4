#include "native_pool.h"

#include "retryd/io/resolver.h"

struct service *transport_new(struct loop *loop, const struct dns_config *dns,
                              const struct transport_options *options, struct buffer *why)
{
    struct resolver *resolver = resolver_new(loop, dns, why);
    if (!resolver)
        return NULL;
    struct transport *transport = xmalloc(sizeof *transport);
    *transport = (struct transport){
        .service = {dispatch_start},
        .options = *options,
        .resolver = resolver,
        .native = pool_new(loop, options->max_idle, options->connections),
        .curl = multi_new(loop, options),
    };
    return &transport->service;
}

void transport_free(struct service *service)
{
    if (!service)
        return;
    struct transport *transport = CONTAINER_OF(service, struct transport, service);
    pool_free(transport->native);
    multi_free(transport->curl);
    resolver_free(transport->resolver);
    free(transport);
}
