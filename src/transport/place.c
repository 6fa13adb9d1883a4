#include "place.h"

void place_init(struct place *place, const struct transfer_order *order,
                const struct address *address)
{
    struct slice host = slice_of(order->endpoint->host);
    place->identity =
        order->tls ? slice_hash(slice_of(order->client_cert ? order->client_cert : ""), 0) | 1 : 0;
    if (order->parent)
        place->identity ^= slice_hash(slice_of(endpoint_format(order->dial).text),
                                      slice_hash(slice_of(order->parent->text), 0))
                           << 1;
    place->address = *address;
    memcpy(place->host, host.ptr, host.len);
    place->size = (unsigned)(offsetof(struct place, host) + host.len);
    place->hash = (unsigned)slice_hash(host, (uint64_t)address_port(address));
}
