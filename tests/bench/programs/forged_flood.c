/* Sends a counted flood of TCP packets from sources in 10.0.0.0/8 down a test host's veth.
 *
 *     forged_flood INTERFACE TO_MAC TO_IP PORT syn|ack SOURCES FIRST COUNT
 *
 * The receiving side runs within the send call, so the nanoseconds a packet that it prints include
 * whatever filter is there. */
#include <arpa/inet.h>
#include <errno.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <netinet/ether.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"

enum { BATCH = 64, STALLS_MAX = 200000 };

struct headers {
    struct iphdr ip;
    struct tcphdr tcp;
};

static uint16_t checksum(const void *data, size_t bytes, uint32_t sum)
{
    for (size_t at = 0; at < bytes; at += 2) {
        uint16_t word;

        memcpy(&word, (const char *)data + at, sizeof word);
        sum += word;
    }
    sum = (sum & 0xffff) + (sum >> 16);
    return (uint16_t) ~(sum + (sum >> 16));
}

static struct headers from_source(struct headers headers, uint32_t number)
{
    /* The addresses lie just before the TCP header, as they do in its pseudo-header. */
    const char *summed = (const char *)&headers + offsetof(struct iphdr, saddr);

    headers.ip.saddr = htonl(10U << 24 | ((number + 1) * 2654435761U & 0xffffff));
    headers.ip.check = checksum(&headers.ip, sizeof headers.ip, 0);
    headers.tcp.check =
        checksum(summed, 8 + sizeof headers.tcp, htons(IPPROTO_TCP + sizeof headers.tcp));
    return headers;
}

int main(int count, char **words)
{
    const struct ether_addr *mac = count == 9 ? ether_aton(words[2]) : NULL;

    if (!mac) {
        fputs("usage: INTERFACE TO_MAC TO_IP PORT syn|ack SOURCES FIRST COUNT\n", stderr);
        return 2;
    }
    struct sockaddr_ll link = {.sll_family = AF_PACKET,
                               .sll_protocol = htons(ETH_P_IP),
                               .sll_ifindex = (int)if_nametoindex(words[1]),
                               .sll_halen = ETH_ALEN};
    struct headers pattern = {
        .ip = {.version = 4,
               .ihl = 5,
               .tot_len = htons(sizeof pattern),
               .ttl = 64,
               .protocol = IPPROTO_TCP,
               .daddr = inet_addr(words[3])},
        .tcp = {.th_sport = htons(50000),
                .th_dport = htons((uint16_t)strtoul(words[4], NULL, 10)),
                .th_off = 5,
                .th_flags = strcmp(words[5], "syn") == 0 ? TH_SYN : TH_ACK},
    };
    unsigned long sources = strtoul(words[6], NULL, 10), first = strtoul(words[7], NULL, 10);
    unsigned long packets = strtoul(words[8], NULL, 10), sent = 0, stalls = 0;
    int sender = socket(AF_PACKET, SOCK_DGRAM, 0);
    struct headers batch[BATCH];
    struct iovec parts[BATCH];
    struct mmsghdr messages[BATCH];

    memcpy(link.sll_addr, mac, ETH_ALEN);
    for (size_t i = 0; i < BATCH; i++) {
        parts[i] = (struct iovec){&batch[i], sizeof *batch};
        messages[i].msg_hdr = (struct msghdr){
            .msg_name = &link, .msg_namelen = sizeof link, .msg_iov = &parts[i], .msg_iovlen = 1};
    }
    int64_t began_us = clock_monotonic_us();

    while (sent < packets) {
        for (size_t i = 0; i < BATCH; i++)
            batch[i] = from_source(pattern, (uint32_t)((first + sent + i) % sources));

        int result = sendmmsg(sender, messages, BATCH, 0);

        /* With XDP a veth has a ring, which fills if the receiving side is put off. */
        if (result < 0 && errno == ENOBUFS && ++stalls < STALLS_MAX) {
            usleep(100);
            continue;
        }
        if (result < 0) {
            perror("forged_flood");
            return 1;
        }
        sent += (unsigned long)result;
    }
    printf("%.2f\n", (double)(clock_monotonic_us() - began_us) * 1000 / (double)sent);
    return 0;
}
