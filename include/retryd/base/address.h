/* IPv4 and IPv6 socket addresses, and the one spelling of each that the rest of retryd compares. */
#pragma once

#include "retryd/base/slice.h"
#include "retryd/base/units.h"

#include <netinet/in.h>
#include <sys/socket.h>

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
};

enum { MAX_ADDRESSES = 16 };

struct address_list {
    size_t count;
    struct address items[MAX_ADDRESSES];
};

/* Parses an IP address without brackets, in any spelling that connect() would be led to: 127.1,
 * 2130706433 and ::ffff:127.0.0.1 all give 127.0.0.1. */
bool address_parse_ip(struct slice text, struct address *address);
struct address address_from(const struct sockaddr *socket_address);
/* Spells an address as a socket of `family` does: for IPv6, an IPv4 address is mapped. */
struct address address_in_family(const struct address *address, int family);
struct address address_loopback(int family);
/* Return the address of a socket's local end, and of its remote end. */
struct address address_of_socket(int fd);
struct address address_of_peer(int fd);

socklen_t address_size(const struct address *address);
int address_port(const struct address *address);
void address_set_port(struct address *address, int port);

/* Returns false for a zeroed address. */
bool address_is_set(const struct address *address);
bool address_same_ip(const struct address *a, const struct address *b);
/* Compares the ports too. */
bool address_equal(const struct address *a, const struct address *b);
uint64_t address_hash_ip(const struct address *address);
bool address_is_loopback(const struct address *address);
/* Whether the address is 0.0.0.0 or ::, both of which dial this machine. */
bool address_is_unspecified(const struct address *address);
/* Returns loopback for an unspecified address, and any other address unchanged. */
struct address address_to_dial(const struct address *address);
/* Whether the address is one of this machine's. Asks the routing table, and sends nothing. */
bool address_is_local(const struct address *address);
bool address_list_has_ip(const struct address_list *list, const struct address *address);

/* Formats the IP address alone, as in "127.0.0.1" or "[::1]". */
struct short_text address_format_host(const struct address *address);
/* Formats the IP address with its port, as in "127.0.0.1:80" or "[::1]:80". */
struct short_text address_format(const struct address *address);
