/* Finds a packet's source, and its TCP port and flags, in a bounded number of steps.
 *
 * The stack accepts more layers than any bound, so a packet that outruns ours, or whose headers
 * stop before they say where it is going, is reported as hidden and not let by as harmless. */
#pragma once

#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/in6.h>
#include <linux/ip.h>
#include <linux/ipv6.h>

#include <bpf/bpf_endian.h>

#include "maps.h"

#define VLAN_TAGS_MAX 8
#define EXTENSIONS_MAX 8
#define TCP_OFFSET_MAX 1024 /* from the start of the IP header */

#define VLAN_TAG_BYTES 4
#define TCP_PORTS_BYTES 4
#define TCP_FLAGS_AT 13
#define TCP_SYN 0x02
#define TCP_ACK 0x10
#define HEADER_BYTES_MAX                                                                           \
    (ETH_HLEN + VLAN_TAGS_MAX * VLAN_TAG_BYTES + TCP_OFFSET_MAX + TCP_FLAGS_AT + 1)

enum shape {
    SHAPE_OTHER,      /* not TCP to a protected port */
    SHAPE_CONNECTION, /* a SYN to one */
    SHAPE_SEGMENT,    /* any other TCP to one */
    SHAPE_ANONYMOUS,  /* goes on, but its source is out of our reach */
    /* The rest may turn out otherwise once more of the packet is in view. */
    SHAPE_RUNT,   /* ends before its source address */
    SHAPE_HIDDEN, /* may be for a protected port, and does not show enough to be judged */
};

struct view {
    const __u8 *at;
    const __u8 *end;
};

FILTER_INLINE bool view_has(struct view view, __u32 bytes)
{
    return USUALLY(view.at + bytes <= view.end);
}

/* The verifier ties a bounds check to one pointer, so the compiler must not compute it twice. */
FILTER_INLINE struct view view_after(struct view view, __u64 bytes)
{
    view.at += bytes;
    OPAQUE(view.at);
    return view;
}

/* Makes the verifier forget a value, as it does with any that is stored in the middle of a stack
 * slot. Otherwise it would check the rest of the program again for each sequence of headers. */
FILTER_INLINE __u16 blurred(__u16 value)
{
    volatile __u16 slot[4] __attribute__((aligned(8)));

    slot[1] = value;
    return slot[1];
}

FILTER_INLINE __u16 read_16(const __u8 *at)
{
    return bpf_ntohs(*(const __be16 *)at);
}

/* What the IP header says is its own. Bytes past that are padding, which the stack never reads, so
 * they must not pass for flags. Merged packets of over 64 KiB give their length as 0. */
FILTER_INLINE __s64 claimed_bytes(__u16 length)
{
    return USUALLY(length) ? length : 1 << 20;
}

FILTER_INLINE enum shape parse_tcp(struct view view, __s64 claimed,
                                   const struct filter_rules *rules)
{
    if (!view_has(view, TCP_PORTS_BYTES) || claimed < TCP_PORTS_BYTES)
        return SHAPE_HIDDEN;

    __u64 port = read_16(view.at + 2);

    if (!(rules->ports[port / 64 % 1024] >> port % 64 & 1))
        return SHAPE_OTHER;
    if (!view_has(view, TCP_FLAGS_AT + 1) || claimed <= TCP_FLAGS_AT)
        return SHAPE_HIDDEN;
    return (view.at[TCP_FLAGS_AT] & (TCP_SYN | TCP_ACK)) == TCP_SYN ? SHAPE_CONNECTION
                                                                    : SHAPE_SEGMENT;
}

/* A later fragment has no ports, and is of no use without the first, which is judged. */
FILTER_INLINE enum shape parse_ipv4(struct view view, const struct filter_rules *rules,
                                    struct filter_address *source)
{
    const struct iphdr *ip = (const void *)view.at;

    if (!view_has(view, sizeof *ip))
        return SHAPE_RUNT;

    __u32 header_bytes = ip->ihl * 4U;

    if (ip->protocol != IPPROTO_TCP || ip->frag_off & bpf_htons(0x1fff) ||
        header_bytes < sizeof *ip)
        return SHAPE_OTHER;
    *source = filter_address_v4(bpf_ntohl(ip->saddr));
    view = view_after(view, header_bytes);
    return parse_tcp(view, claimed_bytes(bpf_ntohs(ip->tot_len)) - header_bytes, rules);
}

FILTER_INLINE bool is_extension(__u8 protocol)
{
    return protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING ||
           protocol == IPPROTO_FRAGMENT || protocol == IPPROTO_AH || protocol == IPPROTO_DSTOPTS;
}

FILTER_INLINE enum shape parse_ipv6(struct view view, const struct filter_rules *rules,
                                    struct filter_address *source)
{
    const struct ipv6hdr *ip = (const void *)view.at;

    if (!view_has(view, sizeof *ip))
        return SHAPE_RUNT;

    const __be64 *halves = (const void *)&ip->saddr;
    struct filter_address address = {bpf_be64_to_cpu(halves[0]), bpf_be64_to_cpu(halves[1])};
    __s64 claimed = claimed_bytes(bpf_ntohs(ip->payload_len)) + (__s64)sizeof *ip;
    __u64 offset = sizeof *ip;
    __u8 protocol = ip->nexthdr;

    /* A mapped source would borrow an IPv4 client's standing, so it counts as "::". */
    *source = filter_address_is_v4(address) ? (struct filter_address){0, 0} : address;

    for (int count = 0; RARELY(protocol != IPPROTO_TCP); count++) {
        if (!is_extension(protocol))
            return SHAPE_OTHER;
        if (count == EXTENSIONS_MAX || offset > TCP_OFFSET_MAX)
            return SHAPE_HIDDEN;

        struct view extension = view_after(view, offset);

        if (!view_has(extension, 8) || (__s64)offset + 8 > claimed)
            return SHAPE_HIDDEN;
        if (protocol == IPPROTO_FRAGMENT && read_16(extension.at + 2) & 0xfff8)
            return SHAPE_OTHER;

        __u64 unit = protocol == IPPROTO_FRAGMENT ? 0 : protocol == IPPROTO_AH ? 4 : 8;

        offset = blurred((__u16)(offset + 8 + unit * extension.at[1]));
        protocol = extension.at[0];
    }
    OPAQUE(offset);
    if (offset > TCP_OFFSET_MAX)
        return SHAPE_HIDDEN;
    view = view_after(view, offset);
    return parse_tcp(view, claimed - (__s64)offset, rules);
}

/* `type` is an EtherType, in network order. */
FILTER_INLINE enum shape parse_ip(struct view view, __be16 type, const struct filter_rules *rules,
                                  struct filter_address *source)
{
    if (type == bpf_htons(ETH_P_IP))
        return parse_ipv4(view, rules, source);
    if (type == bpf_htons(ETH_P_IPV6))
        return parse_ipv6(view, rules, source);
    return SHAPE_OTHER;
}

FILTER_INLINE bool is_vlan_tag(__be16 type)
{
    return type == bpf_htons(ETH_P_8021Q) || type == bpf_htons(ETH_P_8021AD);
}

FILTER_INLINE enum shape parse_ethernet(struct view view, const struct filter_rules *rules,
                                        struct filter_address *source)
{
    if (!view_has(view, ETH_HLEN))
        return SHAPE_RUNT;

    __be16 type = *(const __be16 *)(view.at + 2L * ETH_ALEN);

    view = view_after(view, ETH_HLEN);
    if (RARELY(is_vlan_tag(type))) {
        __u16 bytes = 0;

        for (struct view tag = view; is_vlan_tag(type); tag = view_after(tag, VLAN_TAG_BYTES)) {
            if (bytes == VLAN_TAGS_MAX * VLAN_TAG_BYTES)
                return SHAPE_ANONYMOUS;
            if (!view_has(tag, VLAN_TAG_BYTES))
                return SHAPE_RUNT;
            type = *(const __be16 *)(tag.at + 2);
            bytes += VLAN_TAG_BYTES;
        }
        view = view_after(view, blurred(bytes) % 64);
    }
    return parse_ip(view, type, rules, source);
}
