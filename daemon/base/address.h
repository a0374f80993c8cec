/* IP addresses and prefixes.
 *
 * IPv4 is held in its mapped form, ::ffff:a.b.c.d, so both families have one shape and an IPv4
 * prefix has 96 more bits than its text says. The families stay apart all the same: no IPv6
 * prefix, not even ::/0, contains an IPv4 address. Neither struct has padding. */
#pragma once

#include <sys/socket.h>

#include "base/error.h"
#include "base/slice.h"

#define ADDRESS_TEXT_MAX 52
#define ADDRESS_V4_OFFSET_BITS 96

struct address {
    uint8_t bytes[16];
};

/* The bits past `bits` are zero. */
struct prefix {
    struct address address;
    uint8_t bits;
};

static inline bool address_is_v4(const struct address *address)
{
    return memcmp(address->bytes, "\0\0\0\0\0\0\0\0\0\0\xff\xff", 12) == 0;
}

static inline bool address_equal(const struct address *a, const struct address *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

bool address_is_loopback(const struct address *address);

/* A bare address, without brackets, port or zone. */
bool address_parse(struct slice text, struct address *address);

/* False for a family that has no IP address, such as a Unix socket. */
bool address_from_socket(const struct sockaddr *socket_address, struct address *address);

/* Returns `text`. */
const char *address_format(const struct address *address, char text[static ADDRESS_TEXT_MAX]);

struct prefix prefix_of(const struct address *address, unsigned bits);

/* What counts as one client: an IPv4 address, or the first `ipv6_bits` of an IPv6 address. */
struct prefix prefix_of_client(const struct address *address, unsigned ipv6_bits);

bool prefix_contains(const struct prefix *prefix, const struct address *address);

/* "192.0.2.0/24", "2001:db8::/32" or a bare address. Host bits are cleared, but are an error
 * in a prefix shorter than /8, or /16 for IPv6. */
int prefix_parse(struct slice text, struct prefix *prefix, struct error *error);

/* Always with its length, as in "192.0.2.7/32". Returns `text`. */
const char *prefix_format(const struct prefix *prefix, char text[static ADDRESS_TEXT_MAX]);
