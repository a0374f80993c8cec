/* Builds Ethernet frames from descriptions. They go to BPF_PROG_TEST_RUN, never to a network. */
#pragma once

#include "base/address.h"

#define PACKET_PORT 443
#define PACKET_EXTENSIONS_MAX 10
#define FRAME_BYTES_MAX 3000

enum { FLAG_FIN = 0x01, FLAG_SYN = 0x02, FLAG_RST = 0x04, FLAG_ACK = 0x10 };

enum fragment { WHOLE, FIRST_FRAGMENT, LATER_FRAGMENT };

struct extension {
    uint8_t type;
    uint16_t bytes; /* a multiple of 8; 0 ends a list */
};

/* But for the source, all zeros is a plain SYN to PACKET_PORT. Whatever the protocol, and in a
 * later fragment too, the payload looks like a TCP header. */
struct packet {
    struct address source;
    uint16_t port;
    uint8_t flags;
    uint8_t protocol;
    uint16_t ether_type;
    unsigned vlan_tags;
    unsigned option_bytes;                              /* IPv4 */
    struct extension extensions[PACKET_EXTENSIONS_MAX]; /* IPv6 */
    enum fragment fragment; /* for IPv6, what its fragment headers say */
    unsigned unclaimed;     /* bytes of the TCP header that the IP length leaves out */
    unsigned cut;           /* bytes missing from the end of the frame */
    unsigned segments;      /* merged into it, for TC */
};

struct frame {
    uint8_t bytes[FRAME_BYTES_MAX];
    size_t length;
    size_t ip_at, tcp_at;
};

void packet_build(const struct packet *packet, struct frame *frame);
