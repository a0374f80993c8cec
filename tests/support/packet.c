#include "support/packet.h"

#include <linux/if_ether.h>
#include <netinet/in.h>

enum { TCP_BYTES = 20 };

static void put_16(uint8_t *at, size_t value)
{
    at[0] = (uint8_t)(value >> 8);
    at[1] = (uint8_t)value;
}

static size_t build_ipv4(const struct packet *packet, uint8_t protocol, uint8_t *ip)
{
    size_t bytes = 20 + packet->option_bytes;

    ip[0] = (uint8_t)(0x40 | bytes / 4);
    put_16(ip + 2, bytes + TCP_BYTES - packet->unclaimed);
    put_16(ip + 6, packet->fragment == WHOLE            ? 0x4000
                   : packet->fragment == FIRST_FRAGMENT ? 0x2000
                                                        : 185);
    ip[8] = 64;
    ip[9] = protocol;
    memcpy(ip + 12, packet->source.bytes + 12, 4);
    memset(ip + 20, 1, packet->option_bytes);
    return bytes;
}

static size_t build_ipv6(const struct packet *packet, uint8_t protocol, uint8_t *ip)
{
    uint8_t *next_header = ip + 6;
    size_t bytes = 40;

    ip[0] = 0x60;
    ip[7] = 64;
    memcpy(ip + 8, packet->source.bytes, 16);
    for (size_t i = 0; i < PACKET_EXTENSIONS_MAX && packet->extensions[i].bytes; i++) {
        struct extension extension = packet->extensions[i];
        uint8_t *header = ip + bytes;

        *next_header = extension.type;
        next_header = header;
        header[1] = (uint8_t)((extension.bytes - 8) / (extension.type == IPPROTO_AH ? 4 : 8));
        if (extension.type == IPPROTO_FRAGMENT) {
            header[1] = 0xff; /* reserved here, and a length in the others */
            put_16(header + 2,
                   packet->fragment == LATER_FRAGMENT ? 1448 : packet->fragment == FIRST_FRAGMENT);
        }
        bytes += extension.bytes;
    }
    *next_header = protocol;
    put_16(ip + 4, bytes - 40 + TCP_BYTES - packet->unclaimed);
    return bytes;
}

void packet_build(const struct packet *packet, struct frame *frame)
{
    bool is_v4 = address_is_v4(&packet->source) && packet->ether_type != ETH_P_IPV6;
    uint8_t protocol = packet->protocol ? packet->protocol : IPPROTO_TCP;
    size_t type_at = 2 * ETH_ALEN;

    memset(frame, 0, sizeof *frame);
    for (unsigned i = 0; i < packet->vlan_tags; i++, type_at += 4)
        put_16(frame->bytes + type_at, i % 2 ? ETH_P_8021AD : ETH_P_8021Q);
    put_16(frame->bytes + type_at, packet->ether_type ? packet->ether_type
                                   : is_v4            ? ETH_P_IP
                                                      : ETH_P_IPV6);
    frame->ip_at = type_at + 2;
    frame->tcp_at = frame->ip_at + (is_v4 ? build_ipv4 : build_ipv6)(packet, protocol,
                                                                     frame->bytes + frame->ip_at);

    uint8_t *tcp = frame->bytes + frame->tcp_at;

    put_16(tcp, 50000);
    put_16(tcp + 2, packet->port ? packet->port : PACKET_PORT);
    tcp[12] = 0x50;
    tcp[13] = packet->flags ? packet->flags : FLAG_SYN;
    frame->length = frame->tcp_at + TCP_BYTES - packet->cut;
}
