#include "base/address.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "base/buffer.h"

static struct address from_v4(const struct in_addr *v4)
{
    struct address address = {.bytes = {[10] = 0xff, [11] = 0xff}};

    memcpy(address.bytes + 12, v4, sizeof *v4);
    return address;
}

bool address_is_loopback(const struct address *address)
{
    return address_is_v4(address) ? address->bytes[12] == 127
                                  : memcmp(address, &in6addr_loopback, sizeof *address) == 0;
}

bool address_parse(struct slice text, struct address *address)
{
    char string[INET6_ADDRSTRLEN];
    struct in_addr v4;

    if (!slice_to_string(text, string, sizeof string))
        return false;
    if (inet_pton(AF_INET, string, &v4) != 1)
        return inet_pton(AF_INET6, string, address->bytes) == 1;
    *address = from_v4(&v4);
    return true;
}

bool address_from_socket(const struct sockaddr *socket_address, struct address *address)
{
    const void *any = socket_address;

    if (socket_address->sa_family == AF_INET)
        *address = from_v4(&((const struct sockaddr_in *)any)->sin_addr);
    else if (socket_address->sa_family == AF_INET6)
        memcpy(address, &((const struct sockaddr_in6 *)any)->sin6_addr, sizeof *address);
    else
        return false;
    return true;
}

const char *address_format(const struct address *address, char text[static ADDRESS_TEXT_MAX])
{
    if (!address_is_v4(address))
        return inet_ntop(AF_INET6, address->bytes, text, ADDRESS_TEXT_MAX);

    /* Every forwarded request needs this, and inet_ntop's sprintf costs more than the decision. */
    char *end = text;
    for (size_t i = 12; i < 16; i++) {
        char digits[NUMBER_TEXT_MAX];
        struct slice part = number_format(address->bytes[i], digits);

        for (size_t j = 0; j < part.length; j++)
            *end++ = part.data[j];
        *end++ = i < 15 ? '.' : '\0';
    }
    return text;
}

struct prefix prefix_of(const struct address *address, unsigned bits)
{
    struct prefix prefix = {.address = *address, .bits = (uint8_t)bits};

    if (bits < 128) {
        prefix.address.bytes[bits / 8] &= (uint8_t)(0xff00U >> (bits % 8));
        memset(prefix.address.bytes + bits / 8 + 1, 0, 15 - bits / 8);
    }
    return prefix;
}

struct prefix prefix_of_client(const struct address *address, unsigned ipv6_bits)
{
    return prefix_of(address, address_is_v4(address) ? 128 : ipv6_bits);
}

bool prefix_contains(const struct prefix *prefix, const struct address *address)
{
    struct prefix cut = prefix_of(address, prefix->bits);

    return address_equal(&cut.address, &prefix->address) &&
           address_is_v4(address) == address_is_v4(&prefix->address);
}

int prefix_parse(struct slice text, struct prefix *prefix, struct error *error)
{
    struct slice length = slice_trim(text);
    bool has_length = length.length && memchr(length.data, '/', length.length);
    struct slice host = slice_cut(&length, '/');
    struct address address;

    if (!address_parse(host, &address))
        return error_set(error, EINVAL,
                         "\"%.*s\" is not an address or prefix; write it like \"192.0.2.7\", "
                         "\"192.0.2.0/24\" or \"2001:db8::/32\"",
                         SLICE_PRINT(text));

    unsigned offset = memchr(host.data, ':', host.length) ? 0 : ADDRESS_V4_OFFSET_BITS;
    uint64_t bits = 128 - offset;

    if (has_length && !slice_to_number(length, 128 - offset, &bits))
        return error_set(error, EINVAL, "\"%.*s\" needs a prefix length from 0 to %u",
                         SLICE_PRINT(text), 128 - offset);

    struct prefix network = prefix_of(&address, (unsigned)bits + offset);
    char meant[ADDRESS_TEXT_MAX];

    /* Such as /2 for /24, or /6 for /64. No one writes so wide a network from a host's address. */
    if (bits < (offset ? 8 : 16) && !address_equal(&network.address, &address))
        return error_set(error, EINVAL,
                         "\"%.*s\" covers all of %s, so its length may lack a digit; if not, "
                         "write it that way",
                         SLICE_PRINT(text), prefix_format(&network, meant));
    *prefix = network;
    return 0;
}

const char *prefix_format(const struct prefix *prefix, char text[static ADDRESS_TEXT_MAX])
{
    size_t used = strlen(address_format(&prefix->address, text));
    int offset = address_is_v4(&prefix->address) ? ADDRESS_V4_OFFSET_BITS : 0;

    snprintf(text + used, ADDRESS_TEXT_MAX - used, "/%d", prefix->bits - offset);
    return text;
}
