#include "net/proxy_header.h"

#include "net/socket_address.h"

#define TEXT_SIGNATURE SLICE("PROXY ")
#define BINARY_SIGNATURE SLICE("\r\n\r\n\0\r\nQUIT\n")

enum {
    TEXT_MAX_BYTES = 107,
    BINARY_FIXED_BYTES = 16,
    COMMAND_LOCAL = 0x20,
    COMMAND_PROXY = 0x21,
    TCP_OVER_IPV4 = 0x11,
    TCP_OVER_IPV6 = 0x21,
    UNSPECIFIED = 0x00,
    UNIX_STREAM = 0x31,
};

static bool take_address(struct slice *line, bool is_v6, struct address *address)
{
    struct slice text = slice_cut(line, ' ');

    return address_parse(text, address) && is_v6 == (memchr(text.data, ':', text.length) != NULL);
}

static int parse_text(struct slice bytes, struct proxy_header *header)
{
    const char *end = memmem(bytes.data, MIN(bytes.length, TEXT_MAX_BYTES), "\r\n", 2);
    if (!end)
        return bytes.length < TEXT_MAX_BYTES ? -EAGAIN : -EPROTO;

    struct slice line = {bytes.data, (size_t)(end - bytes.data)};
    struct proxy_header parsed = {.length = line.length + 2};

    line = slice_after(line, TEXT_SIGNATURE.length);
    struct slice family = slice_cut(&line, ' ');
    bool is_v6 = slice_equal(family, SLICE("TCP6"));

    if (!slice_equal(family, SLICE("UNKNOWN"))) {
        struct address destination;
        uint64_t port;

        if ((!is_v6 && !slice_equal(family, SLICE("TCP4"))) ||
            !take_address(&line, is_v6, &parsed.source) ||
            !take_address(&line, is_v6, &destination) ||
            !slice_to_number(slice_cut(&line, ' '), UINT16_MAX, &port) ||
            !slice_to_number(line, UINT16_MAX, &port))
            return -EPROTO;
        parsed.has_source = true;
    }
    *header = parsed;
    return 0;
}

static int parse_binary(struct slice bytes, struct proxy_header *header)
{
    const uint8_t *raw = (const uint8_t *)bytes.data;
    if (bytes.length < BINARY_FIXED_BYTES)
        return -EAGAIN;

    uint8_t command = raw[12];
    uint8_t family = command == COMMAND_LOCAL ? UNSPECIFIED : raw[13];
    size_t payload = (size_t)raw[14] << 8 | raw[15];
    struct proxy_header parsed = {.length = BINARY_FIXED_BYTES + payload};
    union socket_address source = {.any.sa_family = AF_UNSPEC};

    if ((command != COMMAND_LOCAL && command != COMMAND_PROXY) ||
        parsed.length > PROXY_HEADER_MAX_BYTES)
        return -EPROTO;
    if (bytes.length < parsed.length)
        return -EAGAIN;

    /* The payload starts with two addresses and two ports. */
    if (family == TCP_OVER_IPV4 && payload >= 12) {
        source.v4.sin_family = AF_INET;
        memcpy(&source.v4.sin_addr, raw + BINARY_FIXED_BYTES, 4);
    } else if (family == TCP_OVER_IPV6 && payload >= 36) {
        source.v6.sin6_family = AF_INET6;
        memcpy(&source.v6.sin6_addr, raw + BINARY_FIXED_BYTES, 16);
    } else if (family != UNSPECIFIED && family != UNIX_STREAM) {
        return -EPROTO;
    }
    parsed.has_source = address_from_socket(&source.any, &parsed.source);
    *header = parsed;
    return 0;
}

int proxy_header_parse(struct slice bytes, struct proxy_header *header)
{
    if (slice_may_start_with(bytes, BINARY_SIGNATURE))
        return parse_binary(bytes, header);
    return slice_may_start_with(bytes, TEXT_SIGNATURE) ? parse_text(bytes, header) : -EPROTO;
}
