#include "http2_pool.h"
#include "native_pool.h"

#include "retryd/io/resolver.h"
#include "retryd/io/tls_client.h"

#include <curl/curl.h>

struct service *transport_new(struct loop *loop, struct offload *offload,
                              const struct dns_config *dns, const struct transport_options *options,
                              struct buffer *why)
{
    struct resolver *resolver = resolver_new(loop, dns, why);
    if (!resolver)
        return NULL;
    struct transport *transport = xmalloc(sizeof *transport);
    *transport = (struct transport){
        .service = {dispatch_start},
        .options = *options,
        .resolver = resolver,
        .native = pool_new(loop, &transport->options),
        .http2 = http2_pool_new(loop, &transport->options),
        .tls = tls_client_new(options->trust_path, offload),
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
    http2_pool_free(transport->http2);
    tls_client_free(transport->tls);
    multi_free(transport->curl);
    resolver_free(transport->resolver);
    free(transport);
}

void transport_start_afresh(struct service *service)
{
    struct transport *transport = CONTAINER_OF(service, struct transport, service);
    resolver_forget_all(transport->resolver);
    pool_retire_all(transport->native);
    http2_pool_retire_all(transport->http2);
    multi_retire_all(transport->curl);
}

const char *transport_warning(const struct config *config)
{
    return config_uses_libcurl(config) &&
                   curl_version_info(CURLVERSION_NOW)->version_num == CURL_VERSION_BITS(8, 5, 0)
               ? "libcurl 8.5.0 can cut a large HTTPS download to a slow client; use another "
                 "version with "
                 "parent.url or proxy.transport = curl"
               : NULL;
}
