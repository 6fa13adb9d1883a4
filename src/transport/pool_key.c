#include "pool_key.h"

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return slice_hash(slice_of(text ? text : ""), seed);
}

void pool_key_init(struct pool_key *key, const struct itinerary *itinerary,
                   const struct address *address)
{
    const struct parent_url *parent = itinerary->parent;
    /* A parent that reads requests takes them for any host on one connection. */
    struct slice host = slice_of(itinerary->is_forwarded ? "" : itinerary->host_port->host);
    uint64_t identity = itinerary->tls ? hash_text(itinerary->client_cert, 0) : 0;
    if (parent)
        identity = hash_text(parent->authorization, hash_text(parent->text, identity));
    if (parent && !itinerary->is_forwarded)
        identity = hash_text(host_port_format(itinerary->dial).text, identity);
    /* A request that prefers HTTP/2 takes only an HTTP/1 connection on which that was declined. */
    key->identity = identity << 2 | (uint64_t)itinerary->http2 << 1 | itinerary->tls;
    key->affinity = itinerary->affinity;
    key->address = *address;
    memcpy(key->host, host.ptr, host.len);
    key->size = (unsigned)(offsetof(struct pool_key, host) + host.len);
    key->hash = (unsigned)slice_table_hash(host, (uint64_t)address_port(address) +
                                                     ((uintptr_t)itinerary->affinity >> 4) * 31);
}
