/* An affinity, as the rest of the transport sees it. */
#pragma once

#include "itinerary.h"

/* The part of a connection that says whose it is. Zeroed, it is one of the common ones. */
struct tie {
    const struct tie_protocol *protocol;
    struct affinity *affinity;
    uint64_t destination;
    struct address peer;
    LIST_ENTRY(tie) link;
};

/* What an affinity does with a connection of one protocol. */
struct tie_protocol {
    bool (*is_idle)(const struct tie *tie);
    void (*close)(struct tie *tie); /* of one that is idle */
    /* Asks the server for a sign of life, or returns false if there has just been one. HTTP/1 has
     * NULL here. */
    bool (*ping)(struct tie *tie);
};

/* Gives a new connection to the itinerary's affinity, if it has one. */
void tie_init(struct tie *tie, const struct tie_protocol *protocol,
              const struct itinerary *itinerary, const struct address *peer);
void tie_fini(struct tie *tie);
/* These pass on what the server has done: ended the connection outside a request, or sent a frame.
 */
void tie_note_ending(const struct tie *tie, struct rupture rupture);
void tie_note_life(const struct tie *tie);

/* Returns the affinity whose connections the order is to use, or NULL for the common ones. */
struct affinity *affinity_for(const struct order *order);
/* Gives the address of the connection that it has for `dial`, or returns false if it has none. */
bool affinity_find_peer(const struct affinity *affinity, const struct host_port *dial,
                        struct address *peer);
/* Returns the spare if it suits the itinerary, and otherwise closes it. */
struct stream *affinity_take_spare(const struct itinerary *itinerary);
/* Notes that a stream which this itinerary gives as a tunnel may come back as the spare. */
void affinity_expect_spare(const struct itinerary *itinerary);
/* Before a dial, closes the connections that the new one replaces. */
void affinity_make_way(const struct itinerary *itinerary);
